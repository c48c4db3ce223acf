/* PyTorch's stable C interface, looked up in the PyTorch that is loaded. A kernel registered through it runs
 * without Python, which in autograd's GPU thread saves about 45 microseconds a call. */
#ifndef SB_BIND_TORCH_SHIM_H
#define SB_BIND_TORCH_SHIM_H

#include <samebits/context.h>

#include "core/view.h"

/* One slot of a boxed call's stack. The kernel owns its arguments, and leaves its result in slot 0. */
typedef union {
    uint64_t bits;
    void *handle;
    int64_t integer;
    double real;
} sb_torch_value;

typedef void sb_torch_kernel(sb_torch_value *stack, uint64_t argument_count, uint64_t result_count);

typedef struct {
    const char *name; /* in the aten namespace; NULL ends a list */
    sb_torch_kernel *kernel;
} sb_torch_override;

/* A tensor that we own a reference to. Starts as {0}. */
typedef struct {
    void *handle;
    int32_t torch_dtype;
    sb_tensor view;
} sb_torch_tensor;

/* Registers kernels for the dispatch key "CPU" or "CUDA", until the library is released. */
sb_status sb_torch_register(const sb_torch_override *overrides, const char *key, void **library);
void sb_torch_unregister(void *library);

/* Each of these takes over an argument. A list is read up to `capacity`, and its whole length is returned. */
sb_status sb_torch_take_tensor(sb_torch_value value, sb_torch_tensor *tensor);
size_t sb_torch_take_integers(sb_torch_value value, int64_t *integers, size_t capacity);
double sb_torch_take_optional_real(sb_torch_value value, double otherwise);

/* A dense tensor with the dtype and device of `like`. */
sb_status sb_torch_allocate(const sb_torch_tensor *like, int rank, const int64_t *shape, bool channels_last,
                            sb_torch_tensor *tensor);
sb_status sb_torch_make_dense(sb_torch_tensor *tensor, bool channels_last);
void sb_torch_release(sb_torch_tensor *tensor);

/* Calls `op` with PyTorch's threads or stream for the device of `like`, and with workspace from its
 * allocator. */
sb_status sb_torch_launch(const sb_torch_tensor *like,
                          sb_status (*op)(sb_context *context, const void *arguments), const void *arguments);

/* Throws sb_last_error() as a RuntimeError, through the C frames: release everything first. */
void sb_torch_raise(void);

#endif
