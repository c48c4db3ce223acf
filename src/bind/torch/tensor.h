/* PyTorch's tensors, as our ops see them. */
#ifndef SB_BIND_TORCH_TENSOR_H
#define SB_BIND_TORCH_TENSOR_H

#include "bind/torch/shim.h"

enum { SB_TORCH_MAX_AXES = 3, SB_TORCH_LEADING_DIMS = 2 };

/* Starts as {0}. */
typedef struct {
    void *handle;
    bool is_owned;
    sb_type type;
    sb_tensor view;
} sb_torch_tensor;

/* The handle stays the caller's. Refuses all but floats and indices, on the CPU or a GPU. */
sb_status sb_torch_borrow(void *handle, sb_torch_tensor *tensor);
void sb_torch_release(sb_torch_tensor *tensor);

/* A dense tensor. SB_OTHER_TYPE stands for bytes. */
sb_status sb_torch_allocate(sb_device device, sb_type type, int rank, const int64_t *shape,
                            bool channels_last, sb_torch_tensor *tensor);
sb_status sb_torch_allocate_like(const sb_torch_tensor *like, bool channels_last, sb_torch_tensor *tensor);

/* Puts a dense copy in the tensor's place, unless it is dense. */
sb_status sb_torch_make_dense(sb_torch_tensor *tensor, bool channels_last);

/* The layout that stock's kernels take a tensor to have. */
bool sb_torch_looks_channels_last(const sb_tensor *tensor);

#endif
