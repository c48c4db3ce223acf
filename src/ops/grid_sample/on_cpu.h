/* The steps that the reference and the SIMD code share. `real` is as in arithmetic.h. */
#ifndef SB_OPS_GRID_SAMPLE_ON_CPU_H
#define SB_OPS_GRID_SAMPLE_ON_CPU_H

#include "core/parallel.h"
#include "ops/grid_sample/taps.h"

typedef struct {
    const sb_points *points;
    sb_weighted_scatter scatter;
} sb_taps_work;

static inline void sb_taps_task(const void *untyped, int64_t begin, int64_t end) {
    const sb_taps_work *work = untyped;
    for (int64_t number = begin; number < end; number++)
        sb_visit_taps(work->points->type, work->points, &work->scatter, number, (real[SB_MAX_AXES]){0});
}

static inline sb_status sb_taps_on_cpu(sb_call *call, const sb_points *points, sb_weighted_step *sum) {
    enum { POINT_COST = 16 };
    sb_taps_work work = {points, sb_taps_scatter(points)};
    if (work.scatter.target)
        SB_TRY(sb_weighted_take(call, &work.scatter));
    SB_TRY(sb_workspace_ready(call));
    sb_parallel_for(call->threads, points->batch * points->points, POINT_COST * (points->channels + 1),
                    sb_taps_task, &work);
    return work.scatter.target ? sum(call, &work.scatter) : SB_OK;
}

/* The length of the parts that the scatter's order cuts a hot cell's `count` points into, at its top level.
 */
SB_INLINE int64_t sb_hot_part(int64_t count) {
    int64_t part = SB_SCATTER_CHUNK;
    while (part * SB_SCATTER_CHUNK < count)
        part *= SB_SCATTER_CHUNK;
    return part;
}

#endif
