#ifndef SB_BIND_TORCH_LAUNCH_H
#define SB_BIND_TORCH_LAUNCH_H

#include <samebits/context.h>

#include "core/view.h"

typedef sb_status sb_torch_op(sb_context *context, const void *arguments);

/* Calls `op` with PyTorch's threads or stream, and with workspace from its allocator. An op that reports bad
 * indices gives in `blame` the name that users know, and any other NULL. */
sb_status sb_torch_launch(sb_device device, const char *blame, sb_torch_op *op, const void *arguments);

#endif
