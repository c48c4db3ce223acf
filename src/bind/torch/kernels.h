/* What the overrides compute. Each is followed by its aten op's arguments. */
#ifndef SB_BIND_TORCH_KERNELS_H
#define SB_BIND_TORCH_KERNELS_H

#include <samebits/ops/pad.h>
#include <samebits/ops/resize.h>

#include "bind/torch/call.h"

/* (grad_output, output_size, input_size, [align_corners,] one optional scale for each axis)
 * With `keeps_layout`, stock's result is channels-last if the gradient is. */
sb_status sb_torch_resize(sb_torch_call *call, sb_resize_mode mode, int axes, bool keeps_layout);

/* (grad_output, input, padding) */
sb_status sb_torch_pad(sb_torch_call *call, sb_pad_mode mode, int axes);

/* (grad_output, input) */
sb_status sb_torch_adaptive_avg_pool(sb_torch_call *call, int axes);

/* (grad_output, input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override) */
sb_status sb_torch_avg_pool3d(sb_torch_call *call);

/* (grad_output, input, indices) */
sb_status sb_torch_adaptive_max_pool(sb_torch_call *call, int axes);

/* (grad_output, input, kernel_size, output_size, indices) */
sb_status sb_torch_fractional_max_pool(sb_torch_call *call, int axes);

/* (grad_output, input, kernel_size, stride, padding, dilation, ceil_mode, indices) */
sb_status sb_torch_max_pool3d(sb_torch_call *call);

/* (grad_output, input, grid, interpolation_mode, padding_mode, align_corners, output_mask) */
sb_status sb_torch_grid_sample(sb_torch_call *call, int axes);

/* (grad_output, indices, num_weights, padding_idx, scale_grad_by_freq) */
sb_status sb_torch_embedding(sb_torch_call *call);

#endif
