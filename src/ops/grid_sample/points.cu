#include "numerics/element.cuh"
#include "ops/grid_sample/taps.h"

template <sb_type Type>
static __global__ void visit_taps(const __grid_constant__ sb_points points,
                                  const __grid_constant__ sb_weighted_scatter scatter) {
    SB_EACH_THREAD_ITEM(number, points.batch * points.points) {
        sb_real<Type> sums[SB_MAX_AXES] = {0};
        sb_visit_taps(Type, &points, &scatter, number, sums);
    }
}

template <sb_type Type> static sb_status run_taps(sb_call *call, const sb_points *points) {
    sb_weighted_scatter scatter = sb_taps_scatter(points);
    if (points->mode == SB_GRID_NEAREST)
        sb_read_rows_in_place(&scatter);
    if (scatter.target)
        SB_TRY(sb_weighted_take_cuda(call, &scatter));
    SB_TRY(sb_workspace_ready(call));
    visit_taps<Type><<<sb_grid_for_threads(points->batch * points->points), SB_BLOCK, 0, sb_stream(call)>>>(
        *points, scatter);
    return scatter.target ? sb_weighted_sum_cuda(call, &scatter) : SB_OK;
}

static sb_status taps(sb_call *call, const void *untyped) {
    const sb_points *points = (const sb_points *)untyped;
    return SB_WITH_FLOAT_TYPE(points->type, run_taps, call, points);
}

SB_API sb_status sb_points_cuda(sb_call *call, const void *untyped) {
    const sb_points *points = (const sb_points *)untyped;
    return sb_points_in_slices(call, points, false,
                               points->mode == SB_GRID_LINEAR ? sb_points_linear_cuda : taps);
}
