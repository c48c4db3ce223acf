#include <string.h>

#include "bind/torch/kernels.h"
#include "bind/torch/launch.h"
#include "core/status.h"

typedef struct {
    const sb_tensor *grad, *result;
    sb_resize_mode mode;
    bool align_corners;
    double scales[SB_TORCH_MAX_AXES];
} resize_arguments;

static bool is_nearest(sb_resize_mode mode) {
    return mode == SB_RESIZE_NEAREST || mode == SB_RESIZE_NEAREST_EXACT;
}

static sb_status check_sizes(const sb_tensor *grad, const sb_torch_list *output_size,
                             const sb_torch_list *input_size, int axes) {
    int rank = SB_TORCH_LEADING_DIMS + axes;
    if (output_size->length != (size_t)axes || input_size->length != (size_t)rank || grad->ndim != rank)
        return sb_fail(SB_INVALID, "grad_output, output_size and input_size need %d, %d and %d dimensions",
                       rank, axes, rank);
    if (memcmp(grad->shape + SB_TORCH_LEADING_DIMS, output_size->items, (size_t)axes * sizeof(int64_t)) != 0)
        return sb_fail(SB_INVALID, "grad_output does not have the sizes in output_size");
    return SB_OK;
}

/* Some of PyTorch's forward kernels copy an axis whose size stays the same, and so ignore a scale factor such
 * as 1.03. The gradient has to be that of the kernel which ran. */
static void drop_ignored_scales(resize_arguments *resize, int axes) {
    const int64_t *inputs = resize->result->shape + SB_TORCH_LEADING_DIMS;
    const int64_t *outputs = resize->grad->shape + SB_TORCH_LEADING_DIMS;
    sb_resize_mode mode = resize->mode;
    bool copies = !is_nearest(mode) && mode != SB_RESIZE_CUBIC;
    if (resize->grad->device.type == SB_DEVICE_CUDA) {
        bool all_equal = memcmp(inputs, outputs, (size_t)axes * sizeof *inputs) == 0;
        copies =
            is_nearest(mode) ? axes == 2 : all_equal && (mode == SB_RESIZE_LINEAR || mode == SB_RESIZE_CUBIC);
    }
    for (int axis = 0; axis < axes; axis++)
        if (copies && outputs[axis] == inputs[axis])
            resize->scales[axis] = 0;
}

static sb_status launch(sb_context *context, const void *arguments) {
    const resize_arguments *resize = arguments;
    return sb_resize_backward(context, resize->grad, resize->result, resize->mode, resize->align_corners,
                              resize->scales);
}

sb_status sb_torch_resize(sb_torch_call *call, sb_resize_mode mode, int axes, bool keeps_layout) {
    sb_torch_tensor *grad = &call->arguments[0].tensor, *result = &call->results[0];
    const sb_torch_list *input_size = &call->arguments[2].list;
    const sb_tensor *view = &grad->view;
    SB_TRY(check_sizes(view, &call->arguments[1].list, input_size, axes));
    resize_arguments resize = {.grad = view, .result = &result->view, .mode = mode};
    const sb_torch_argument *next = &call->arguments[3];
    resize.align_corners = !is_nearest(mode) && next++->number.integer;
    for (int axis = 0; axis < axes; axis++)
        resize.scales[axis] = next[axis].number.real;

    bool channels_last = sb_torch_looks_channels_last(view);
    int fastest = channels_last ? 1 : view->ndim - 1;
    SB_TRY(sb_torch_allocate(view->device, grad->type, view->ndim, input_size->items, channels_last, result));
    drop_ignored_scales(&resize, axes);
    if (view->shape[fastest] > 1 && view->strides[fastest] != 1)
        SB_TRY(sb_torch_make_dense(grad, channels_last));
    SB_TRY(sb_torch_launch(view->device, NULL, launch, &resize));
    return channels_last && !keeps_layout ? sb_torch_make_dense(result, false) : SB_OK;
}
