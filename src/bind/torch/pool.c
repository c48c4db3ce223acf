#include <string.h>

#include <samebits/ops/pool.h>

#include "bind/torch/kernels.h"
#include "bind/torch/launch.h"
#include "bind/torch/planes.h"
#include "core/status.h"

typedef struct {
    int64_t size[3], stride[3], padding[3];
} pool_windows;

static sb_status read_triple(const sb_torch_list *list, int64_t *triple) {
    if (list->length != 1 && list->length != 3)
        return sb_fail(SB_UNSUPPORTED, "a list has neither one number nor three");
    for (size_t axis = 0; axis < 3; axis++)
        triple[axis] = list->items[axis % list->length];
    return SB_OK;
}

static sb_status read_windows(const sb_torch_call *call, pool_windows *windows) {
    const sb_torch_list *size = &call->arguments[2].list, *stride = &call->arguments[3].list;
    SB_TRY(read_triple(size, windows->size));
    SB_TRY(read_triple(stride->length ? stride : size, windows->stride));
    return read_triple(&call->arguments[4].list, windows->padding);
}

static sb_status launch_adaptive_average(sb_context *context, const void *arguments) {
    const sb_torch_planes *planes = arguments;
    return sb_adaptive_avg_pool_backward(context, &planes->grad.view, &planes->result.view);
}

sb_status sb_torch_adaptive_avg_pool(sb_torch_call *call, int axes) {
    sb_torch_planes planes;
    SB_TRY(sb_torch_prepare_planes(call, axes, axes == 2, NULL, &planes));
    return sb_torch_launch(planes.result.view.device, NULL, launch_adaptive_average, &planes);
}

typedef struct {
    sb_torch_planes planes;
    pool_windows windows;
    bool ceil_mode, count_include_pad;
    int64_t divisor;
} average_arguments;

static sb_status launch_average(sb_context *context, const void *arguments) {
    const average_arguments *pool = arguments;
    return sb_avg_pool_backward(context, &pool->planes.grad.view, &pool->planes.result.view,
                                pool->windows.size, pool->windows.stride, pool->windows.padding,
                                pool->ceil_mode, pool->count_include_pad, pool->divisor);
}

sb_status sb_torch_avg_pool3d(sb_torch_call *call) {
    const sb_torch_argument *divisor = &call->arguments[7];
    average_arguments pool = {.ceil_mode = call->arguments[5].number.integer,
                              .count_include_pad = call->arguments[6].number.integer,
                              .divisor = divisor->number.integer};
    if (!divisor->is_none && pool.divisor == 0)
        return sb_fail(SB_UNSUPPORTED, "the divisor is 0");
    SB_TRY(read_windows(call, &pool.windows));
    SB_TRY(sb_torch_prepare_planes(call, 3, false, NULL, &pool.planes));
    return sb_torch_launch(pool.planes.result.view.device, NULL, launch_average, &pool);
}

typedef struct {
    sb_torch_planes planes;
    sb_index_policy policy;
} maximum_arguments;

static sb_status launch_maximum(sb_context *context, const void *arguments) {
    const maximum_arguments *pool = arguments;
    return sb_max_pool_backward(context, &pool->planes.grad.view, &pool->planes.indices.view,
                                &pool->planes.result.view, pool->policy);
}

/* Stock checks indices only where there is `blame`. A window that is all padding can give a bad one. */
static sb_status maximum(sb_torch_call *call, int axes, bool follows_layout, sb_torch_tensor *indices,
                         const char *blame) {
    if (indices->type != SB_INT64)
        return sb_fail(SB_UNSUPPORTED, "the indices are not int64");
    maximum_arguments pool = {.policy = blame ? SB_INDEX_ERROR : SB_INDEX_DROP};
    SB_TRY(sb_torch_prepare_planes(call, axes, follows_layout, indices, &pool.planes));
    return sb_torch_launch(pool.planes.result.view.device, blame, launch_maximum, &pool);
}

sb_status sb_torch_adaptive_max_pool(sb_torch_call *call, int axes) {
    return maximum(call, axes, axes == 2, &call->arguments[2].tensor, NULL);
}

sb_status sb_torch_fractional_max_pool(sb_torch_call *call, int axes) {
    const sb_tensor *grad = &call->arguments[0].tensor.view;
    const sb_torch_list *sizes = &call->arguments[3].list;
    if (grad->ndim < axes || sizes->length != (size_t)axes ||
        memcmp(grad->shape + grad->ndim - axes, sizes->items, sizes->length * sizeof(int64_t)) != 0)
        return sb_fail(SB_UNSUPPORTED, "grad_output does not have the sizes in output_size");
    return maximum(call, axes, false, &call->arguments[4].tensor, "fractional_max_pool");
}

sb_status sb_torch_max_pool3d(sb_torch_call *call) {
    /* Our op needs no windows, but impossible ones are stock's to refuse. */
    pool_windows windows;
    int64_t dilation[3];
    SB_TRY(read_windows(call, &windows));
    SB_TRY(read_triple(&call->arguments[5].list, dilation));
    for (int axis = 0; axis < 3; axis++)
        if (windows.size[axis] <= 0 || windows.stride[axis] <= 0 || dilation[axis] <= 0 ||
            windows.padding[axis] < 0 || windows.padding[axis] > windows.size[axis] / 2)
            return sb_fail(SB_UNSUPPORTED, "the windows are impossible");
    return maximum(call, 3, call->arguments[1].tensor.view.ndim == 5, &call->arguments[7].tensor, NULL);
}
