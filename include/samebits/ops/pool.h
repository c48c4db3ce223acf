/* The gradients of pooling over 1 to 3 axes. All take:
 *
 *   grad_output  [batch, channels, output sizes...]
 *   grad_input   [batch, channels, input sizes...], of the same dtype; overwritten */
#ifndef SAMEBITS_OPS_POOL_H
#define SAMEBITS_OPS_POOL_H

#include <stdbool.h>

#include "../context.h"
#include "../status.h"
#include "../tensor.h"

/* As in torch.nn.functional.avg_pool3d.
 *
 *   kernel_size, stride  one for each axis
 *   padding              one for each axis: on both sides, and at most half the kernel
 *   ceil_mode            whether the output's sizes were rounded up
 *   count_include_pad    whether a window's size counts the padding
 *   divisor              of every window's sum; 0 for the window's size */
SB_API sb_status sb_avg_pool_backward(sb_context *context, const sb_tensor *grad_output,
                                      const sb_tensor *grad_input, const int64_t *kernel_size,
                                      const int64_t *stride, const int64_t *padding, bool ceil_mode,
                                      bool count_include_pad, int64_t divisor);

/* Output o of m is the mean of the inputs, of n, from floor(o * n / m) to before ceil((o + 1) * n / m). */
SB_API sb_status sb_adaptive_avg_pool_backward(sb_context *context, const sb_tensor *grad_output,
                                               const sb_tensor *grad_input);

/* For any max pooling: plain, dilated, adaptive or fractional.
 *
 *   indices  int32 or int64, of grad_output's shape: each maximum's row-major position in its own channel */
SB_API sb_status sb_max_pool_backward(sb_context *context, const sb_tensor *grad_output,
                                      const sb_tensor *indices, const sb_tensor *grad_input,
                                      sb_index_policy policy);

#endif
