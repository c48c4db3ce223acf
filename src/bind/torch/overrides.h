/* The overrides of aten's backward ops that are written in C. They run without Python, which in autograd's
 * GPU thread saves about 45 microseconds a call. */
#ifndef SB_BIND_TORCH_OVERRIDES_H
#define SB_BIND_TORCH_OVERRIDES_H

#include "bind/torch/shim.h"

typedef struct {
    const char *name; /* NULL ends the list */
    sb_torch_kernel *kernel;
} sb_torch_override;

extern const sb_torch_override sb_torch_overrides[];

/* Registers one for the dispatch key "CPU" or "CUDA", until the library is released. */
sb_status sb_torch_register(const char *name, const char *key, void **library);
void sb_torch_unregister(void *library);

#endif
