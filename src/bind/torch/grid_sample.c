#include <samebits/ops/grid_sample.h>

#include "bind/torch/kernels.h"
#include "bind/torch/launch.h"
#include "core/status.h"

enum { GRAD, INPUT, GRID, MODE, PADDING, ALIGN_CORNERS, OUTPUT_MASK };

static sb_status launch(sb_context *context, const void *untyped) {
    const sb_torch_call *call = untyped;
    const sb_torch_argument *arguments = call->arguments;
    const sb_torch_tensor *grad_input = &call->results[0], *grad_grid = &call->results[1];
    return sb_grid_sample_backward(
        context, &arguments[GRAD].tensor.view, &arguments[INPUT].tensor.view, &arguments[GRID].tensor.view,
        grad_input->handle ? &grad_input->view : NULL, &grad_grid->view,
        (sb_grid_mode)arguments[MODE].number.integer, (sb_grid_padding)arguments[PADDING].number.integer,
        arguments[ALIGN_CORNERS].number.integer);
}

sb_status sb_torch_grid_sample(sb_torch_call *call, int axes) {
    const sb_torch_argument *arguments = call->arguments;
    const sb_torch_tensor *input = &arguments[INPUT].tensor;
    uint64_t mode = arguments[MODE].number.bits, padding = arguments[PADDING].number.bits;
    if (mode > SB_GRID_CUBIC || padding > SB_GRID_REFLECTION)
        return sb_fail(SB_INVALID, "the interpolation or padding mode is unknown");
    if (input->view.ndim != SB_TORCH_LEADING_DIMS + axes || arguments[OUTPUT_MASK].list.length != 2)
        return sb_fail(SB_UNSUPPORTED, "the input or the output mask has the wrong length");
    /* The CPU's forward kernels round coordinates in ways of their own, which here can choose another pixel.
     */
    if (input->view.device.type == SB_DEVICE_CPU &&
        (sb_type_size(input->type) < 4 || mode == SB_GRID_NEAREST))
        return sb_fail(SB_UNSUPPORTED, "stock serves this call on the CPU");
    if (arguments[OUTPUT_MASK].list.items[0])
        SB_TRY(sb_torch_allocate_like(input, false, &call->results[0]));
    /* As in stock, whatever the mask says. */
    SB_TRY(sb_torch_allocate_like(&arguments[GRID].tensor, false, &call->results[1]));
    return sb_torch_launch(arguments[GRAD].tensor.view.device, NULL, launch, call);
}
