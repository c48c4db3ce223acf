/* Gradients that are long sums for each channel. Their bits do not depend on where the channel axis is. */
#ifndef SAMEBITS_OPS_CHANNELS_H
#define SAMEBITS_OPS_CHANNELS_H

#include <stdbool.h>

#include "../context.h"
#include "../status.h"
#include "../tensor.h"

/* The sum of grad_output over every axis but one.
 *
 *   grad_bias     [channels], of grad_output's dtype, or float32 if that has 16 bits; overwritten
 *   channel_axis  counts from the end if it is negative */
SB_API sb_status sb_bias_backward(sb_context *context, const sb_tensor *grad_output,
                                  const sb_tensor *grad_bias, int64_t channel_axis);

/* The gradients of (input - mean) * inverse_std * weight + bias.
 *
 *   grad_output, input, grad_input  of one shape and dtype
 *   the other tensors               [channels], each of that dtype, or float32 if that has 16 bits
 *   weight                          NULL for ones
 *   variance, inverse_std           one of the two, and NULL for the other
 *   grad_input, _weight, _bias      overwritten; NULL for those that are not wanted
 *   training                        true if the statistics are the batch's own, and false if they are frozen
 *   epsilon                         added to `variance`, which in training is the biased one */
SB_API sb_status sb_batch_norm_backward(sb_context *context, const sb_tensor *grad_output,
                                        const sb_tensor *input, const sb_tensor *weight,
                                        const sb_tensor *mean, const sb_tensor *variance,
                                        const sb_tensor *inverse_std, const sb_tensor *grad_input,
                                        const sb_tensor *grad_weight, const sb_tensor *grad_bias,
                                        int64_t channel_axis, bool training, double epsilon);

/* The filter's gradient in a depthwise 2D convolution. Output channel k reads input channel k / multiplier.
 *
 *   grad_output       [batch, channels * multiplier, output height, output width]
 *   input             [batch, channels, height, width], of the same dtype
 *   grad_filter       [channels, multiplier, filter height, filter width], or
 *                     [channels * multiplier, 1, filter height, filter width]; of that dtype, or float32 if
 *                     that has 16 bits; overwritten
 *   stride, dilation  vertical, horizontal
 *   padding           top, bottom, left, right */
SB_API sb_status sb_depthwise_filter_backward(sb_context *context, const sb_tensor *grad_output,
                                              const sb_tensor *input, const sb_tensor *grad_filter,
                                              const int64_t stride[2], const int64_t dilation[2],
                                              const int64_t padding[4]);

#endif
