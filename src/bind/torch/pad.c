#include "bind/torch/kernels.h"
#include "bind/torch/launch.h"
#include "bind/torch/planes.h"
#include "core/status.h"

typedef struct {
    sb_torch_planes planes;
    sb_pad_mode mode;
    int64_t before[SB_TORCH_MAX_AXES], after[SB_TORCH_MAX_AXES];
} pad_arguments;

static sb_status launch(sb_context *context, const void *arguments) {
    const pad_arguments *pad = arguments;
    return sb_pad_backward(context, &pad->planes.grad.view, &pad->planes.result.view, pad->mode, pad->before,
                           pad->after);
}

sb_status sb_torch_pad(sb_torch_call *call, sb_pad_mode mode, int axes) {
    const sb_torch_list *padding = &call->arguments[2].list;
    if (padding->length != 2 * (size_t)axes)
        return sb_fail(SB_UNSUPPORTED, "the padding does not have two numbers for each axis");
    pad_arguments pad = {.mode = mode};
    const int64_t *next = padding->items;
    for (int axis = axes - 1; axis >= 0; axis--) { /* PyTorch lists the last axis first. */
        pad.before[axis] = *next++;
        pad.after[axis] = *next++;
    }
    sb_device device = call->arguments[1].tensor.view.device;
    SB_TRY(sb_torch_prepare_planes(call, axes, device.type == SB_DEVICE_CPU, NULL, &pad.planes));
    return sb_torch_launch(device, NULL, launch, &pad);
}
