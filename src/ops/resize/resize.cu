#include "core/cuda.cuh"
#include "ops/resize/taps.h"

/* Small blocks, as each item is one long chain of float64 operations. */
enum { TABLE_BLOCK = 64 };

static __global__ void fill_tables(const __grid_constant__ sb_resize_axes axes) {
    const sb_resize_axis *axis = &axes.axis[blockIdx.y];
    SB_EACH_THREAD_ITEM(item, sb_resize_item_count(axis)) {
        sb_resize_fill_item(axis, (int32_t)item);
    }
}

SB_API sb_status sb_resize_backward_cuda(sb_call *call, const void *untyped) {
    const sb_resize_problem *problem = (const sb_resize_problem *)untyped;
    sb_resize_axes axes;
    sb_gather gather;
    if (problem->grad_input.count == 0)
        return SB_OK;
    SB_TRY(sb_resize_plan(call, problem, &axes, &gather));
    int64_t items = 0;
    for (int number = 0; number < SB_GATHER_AXES; number++)
        items = sb_max(items, sb_resize_item_count(&axes.axis[number]));
    dim3 grid(sb_grid(sb_ceil_div(items, TABLE_BLOCK)), SB_GATHER_AXES);
    if (items > 0)
        fill_tables<<<grid, TABLE_BLOCK, 0, sb_stream(call)>>>(axes);
    sb_gather_cuda(call, &gather);
    return SB_OK;
}
