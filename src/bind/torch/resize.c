#include "bind/torch/resize.h"

#include <string.h>

#include <samebits/ops/resize.h>

#include "core/status.h"

enum { MAX_AXES = 3, LEADING_DIMS = 2 };

typedef struct {
    sb_resize_mode mode;
    int axes;
    bool keeps_layout; /* stock's result is channels-last if the gradient is */
    bool align_corners;
    int64_t output_size[MAX_AXES], input_size[LEADING_DIMS + MAX_AXES];
    double scales[MAX_AXES];
    sb_torch_tensor grad, result;
} resize_call;

static bool is_nearest(sb_resize_mode mode) {
    return mode == SB_RESIZE_NEAREST || mode == SB_RESIZE_NEAREST_EXACT;
}

/* (grad_output, output_size, input_size, [align_corners,] one optional scale for each axis) */
static sb_status take_arguments(const sb_torch_value *stack, resize_call *call) {
    int rank = LEADING_DIMS + call->axes;
    size_t outputs = sb_torch_take_integers(stack[1], call->output_size, SB_COUNT_OF(call->output_size));
    size_t inputs = sb_torch_take_integers(stack[2], call->input_size, SB_COUNT_OF(call->input_size));
    const sb_torch_value *next = &stack[3];
    call->align_corners = !is_nearest(call->mode) && (next++->bits & 0xff);
    for (int axis = 0; axis < call->axes; axis++)
        call->scales[axis] = sb_torch_take_optional_real(next[axis], 0);
    SB_TRY(sb_torch_take_tensor(stack[0], &call->grad));
    if (outputs != (size_t)call->axes || inputs != (size_t)rank || call->grad.view.ndim != rank)
        return sb_fail(SB_INVALID, "grad_output, output_size and input_size need %d, %d and %d dimensions",
                       rank, call->axes, rank);
    if (memcmp(call->grad.view.shape + LEADING_DIMS, call->output_size, outputs * sizeof(int64_t)) != 0)
        return sb_fail(SB_INVALID, "grad_output does not have the sizes in output_size");
    return SB_OK;
}

/* Some of PyTorch's forward kernels copy an axis whose size stays the same, and so ignore a scale factor such
 * as 1.03. The gradient has to be that of the kernel which ran. */
static void drop_ignored_scales(resize_call *call) {
    const int64_t *inputs = call->input_size + LEADING_DIMS, *outputs = call->output_size;
    sb_resize_mode mode = call->mode;
    bool copies = !is_nearest(mode) && mode != SB_RESIZE_CUBIC;
    if (call->grad.view.device.type == SB_DEVICE_CUDA) {
        bool all_equal = memcmp(inputs, outputs, (size_t)call->axes * sizeof *inputs) == 0;
        copies = is_nearest(mode) ? call->axes == 2
                                  : all_equal && (mode == SB_RESIZE_LINEAR || mode == SB_RESIZE_CUBIC);
    }
    for (int axis = 0; axis < call->axes; axis++)
        if (copies && outputs[axis] == inputs[axis])
            call->scales[axis] = 0;
}

/* As PyTorch judges it: strides that rise from the channels, through the axes from the last, to the batch. */
static bool looks_channels_last(const sb_tensor *tensor) {
    int64_t reach = tensor->strides[1] * tensor->shape[1];
    for (int dim = tensor->ndim - 1; dim >= LEADING_DIMS; dim--) {
        if (tensor->strides[dim] < reach)
            return false;
        reach = tensor->strides[dim] * tensor->shape[dim];
    }
    return tensor->ndim > 3 && reach > tensor->strides[1] && tensor->strides[1] > 0 &&
           tensor->strides[0] >= reach;
}

static sb_status launch(sb_context *context, const void *arguments) {
    const resize_call *call = arguments;
    return sb_resize_backward(context, &call->grad.view, &call->result.view, call->mode, call->align_corners,
                              call->scales);
}

static sb_status compute(resize_call *call) {
    const sb_tensor *grad = &call->grad.view;
    bool channels_last = looks_channels_last(grad);
    int fastest = channels_last ? 1 : grad->ndim - 1;
    SB_TRY(sb_torch_allocate(&call->grad, grad->ndim, call->input_size, channels_last, &call->result));
    drop_ignored_scales(call);
    if (grad->shape[fastest] > 1 && grad->strides[fastest] != 1)
        SB_TRY(sb_torch_make_dense(&call->grad, channels_last));
    SB_TRY(sb_torch_launch(&call->grad, launch, call));
    return channels_last && !call->keeps_layout ? sb_torch_make_dense(&call->result, false) : SB_OK;
}

static void resize_backward(sb_torch_value *stack, resize_call call) {
    sb_status status = take_arguments(stack, &call);
    if (status == SB_OK)
        status = compute(&call);
    sb_torch_release(&call.grad);
    if (status != SB_OK) {
        sb_torch_release(&call.result);
        sb_torch_raise();
    }
    stack[0].handle = call.result.handle;
}

/* Each op's name, mode, axes, and whether it keeps the layout. */
#define RESIZE_OPS(X)                                                        \
    X(upsample_nearest1d_backward, SB_RESIZE_NEAREST, 1, false)              \
    X(upsample_nearest2d_backward, SB_RESIZE_NEAREST, 2, true)               \
    X(upsample_nearest3d_backward, SB_RESIZE_NEAREST, 3, false)              \
    X(_upsample_nearest_exact1d_backward, SB_RESIZE_NEAREST_EXACT, 1, false) \
    X(_upsample_nearest_exact2d_backward, SB_RESIZE_NEAREST_EXACT, 2, true)  \
    X(_upsample_nearest_exact3d_backward, SB_RESIZE_NEAREST_EXACT, 3, false) \
    X(upsample_linear1d_backward, SB_RESIZE_LINEAR, 1, false)                \
    X(upsample_bilinear2d_backward, SB_RESIZE_LINEAR, 2, true)               \
    X(upsample_trilinear3d_backward, SB_RESIZE_LINEAR, 3, true)              \
    X(upsample_bicubic2d_backward, SB_RESIZE_CUBIC, 2, false)                \
    X(_upsample_bilinear2d_aa_backward, SB_RESIZE_LINEAR_ANTIALIAS, 2, true) \
    X(_upsample_bicubic2d_aa_backward, SB_RESIZE_CUBIC_ANTIALIAS, 2, false)

/* A boxed kernel is told nothing of its op, so each op needs a function of its own. */
#define DEFINE_KERNEL(name, its_mode, its_axes, keeps)                                                   \
    static void kernel_##name(sb_torch_value *stack, uint64_t arguments, uint64_t results) {             \
        (void)arguments, (void)results;                                                                  \
        resize_backward(stack,                                                                           \
                        (resize_call){.mode = (its_mode), .axes = (its_axes), .keeps_layout = (keeps)}); \
    }
RESIZE_OPS(DEFINE_KERNEL)

#define LIST_KERNEL(name, ...) {#name, kernel_##name},
const sb_torch_override sb_torch_resize_overrides[] = {RESIZE_OPS(LIST_KERNEL){NULL, NULL}};
