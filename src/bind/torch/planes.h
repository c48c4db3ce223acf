/* What the backward passes of pooling and padding share: tensors that are [batch, channels, sizes...]. */
#ifndef SB_BIND_TORCH_PLANES_H
#define SB_BIND_TORCH_PLANES_H

#include "bind/torch/call.h"

/* A view with a batch dimension, whether or not its tensor has one. It points into itself. */
typedef struct {
    sb_tensor view;
    int64_t shape[SB_TORCH_LEADING_DIMS + SB_TORCH_MAX_AXES];
    int64_t strides[SB_TORCH_LEADING_DIMS + SB_TORCH_MAX_AXES];
} sb_torch_batch;

typedef struct {
    sb_torch_batch grad, indices, result;
} sb_torch_planes;

/* For a call that starts (grad_output, input): allocates the result, in the input's layout if stock follows
 * that, and brings the gradient and any `indices` into the result's layout. */
sb_status sb_torch_prepare_planes(sb_torch_call *call, int axes, bool follows_layout,
                                  sb_torch_tensor *indices, sb_torch_planes *planes);

#endif
