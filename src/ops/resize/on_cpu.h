/* In a header, so that each ISA's build has its own fma and floor instructions for the tables. */
#ifndef SB_OPS_RESIZE_ON_CPU_H
#define SB_OPS_RESIZE_ON_CPU_H

#include "core/parallel.h"
#include "ops/resize/taps.h"

static inline void sb_resize_fill_items(const void *axis, int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; item++)
        sb_resize_fill_item(axis, (int32_t)item);
}

/* Fills in the tap tables, and then runs `kernel`. */
static inline sb_status sb_resize_backward_on_cpu(sb_call *call, const sb_resize_problem *problem,
                                                  sb_gather_kernel *kernel) {
    enum { ITEM_COST = 64 };
    sb_resize_axes axes;
    sb_gather gather;
    if (problem->grad_input.count == 0)
        return SB_OK;
    SB_TRY(sb_resize_plan(call, problem, &axes, &gather));
    for (const sb_resize_axis *axis = axes.axis; axis < axes.axis + SB_GATHER_AXES; axis++)
        sb_parallel_for(call->threads, sb_resize_item_count(axis), ITEM_COST, sb_resize_fill_items, axis);
    kernel(call, &gather);
    return SB_OK;
}

#endif
