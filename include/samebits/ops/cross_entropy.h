#ifndef SAMEBITS_OPS_CROSS_ENTROPY_H
#define SAMEBITS_OPS_CROSS_ENTROPY_H

#include "../context.h"
#include "../status.h"
#include "../tensor.h"

typedef enum { SB_LOSS_NONE = 0, SB_LOSS_MEAN = 1, SB_LOSS_SUM = 2 } sb_loss_reduction;

/* Softmax cross-entropy, as in torch.nn.functional.cross_entropy. The working dtype is float64 for float64
 * logits, and float32 for the others. A sample is a position in the logits' shape less its class axis.
 *
 *   logits           [classes] or [batch, classes, ...], with at least one class
 *   target           int32 or int64 class indices, one for each sample; or probabilities, shaped as the
 *                    logits, in their dtype or the working one
 *   class_weights    NULL, or contiguous [classes] in the working dtype
 *   loss             one for each sample under SB_LOSS_NONE, and else of no dimensions; in the logits' dtype
 *                    or the working one
 *   statistics       NULL, or contiguous [3 * samples + 1] in the working dtype, for the backward pass:
 *                    every sample's largest logit, then every log(sum(exp(logit - largest))), then every
 *                    sum of the weighted and smoothed target, and last the mean's divisor, or 1
 *   ignore_index     a sample with this class index counts for nothing, as does one that `policy` skips
 *   label_smoothing  from 0 to 1 */
SB_API sb_status sb_cross_entropy(sb_context *context, const sb_tensor *logits, const sb_tensor *target,
                                  const sb_tensor *class_weights, const sb_tensor *loss,
                                  const sb_tensor *statistics, sb_loss_reduction reduction,
                                  int64_t ignore_index, double label_smoothing, sb_index_policy policy);

/* Its gradients, given the same arguments and the statistics that it wrote.
 *
 *   grad_loss    as the loss
 *   grad_logits  the logits' shape and dtype; overwritten
 *   grad_target  NULL, or the probabilities' shape and dtype; overwritten */
SB_API sb_status sb_cross_entropy_backward(sb_context *context, const sb_tensor *logits,
                                           const sb_tensor *target, const sb_tensor *class_weights,
                                           const sb_tensor *grad_loss, const sb_tensor *statistics,
                                           const sb_tensor *grad_logits, const sb_tensor *grad_target,
                                           sb_loss_reduction reduction, int64_t ignore_index,
                                           double label_smoothing, sb_index_policy policy);

#endif
