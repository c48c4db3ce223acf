#ifndef SB_BIND_TORCH_RESIZE_H
#define SB_BIND_TORCH_RESIZE_H

#include "bind/torch/shim.h"

/* The backward passes of torch.nn.functional.interpolate. */
extern const sb_torch_override sb_torch_resize_overrides[];

#endif
