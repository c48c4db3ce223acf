/* What the two GPU passes share. A group of neighbouring threads takes a run of one sample's classes, and
 * member m takes its classes m, m + group, and so on. So no row needs to be aligned. */
#ifndef SB_OPS_CROSS_ENTROPY_GPU_GROUPS_CUH
#define SB_OPS_CROSS_ENTROPY_GPU_GROUPS_CUH

#include "core/divisor.cuh"
#include "numerics/element.cuh"
#include "ops/cross_entropy/per_class.h"

/* Small, as the threads hold many registers. */
enum { SB_CE_THREADS = 128 };

typedef struct {
    sb_ce_plan plan;
    sb_divisor size[SB_MAX_RANK];
    int64_t runs;       /* samples * runs to a sample */
    bool samples_first; /* neighbouring groups take neighbouring samples, and not runs of one sample */
    sb_divisor fastest;
} sb_ce_grid;

static inline sb_ce_grid sb_ce_grid_of(const sb_ce_plan *plan, int group, int64_t runs_to_a_sample) {
    const sb_ce_problem *problem = &plan->problem;
    sb_ce_grid grid = {*plan, {}, problem->samples * runs_to_a_sample, group == 1, {}};
    for (int dim = 0; dim < problem->rank; dim++)
        grid.size[dim] = sb_divisor_of(problem->size[dim]);
    grid.fastest = sb_divisor_of(grid.samples_first ? problem->samples : runs_to_a_sample);
    return grid;
}

static inline unsigned sb_ce_thread_blocks(const sb_ce_grid *grid, int group) {
    return sb_grid(sb_ceil_div(grid->runs * group, SB_CE_THREADS));
}

/* Returns the sample's place, and in *run which of its runs `number` is. */
SB_DEVICE sb_ce_place sb_ce_find_run(const sb_ce_grid *grid, int64_t number, int64_t *run) {
    const sb_ce_problem *problem = &grid->plan.problem;
    int64_t fastest = sb_split_off(&number, &grid->fastest), sample = grid->samples_first ? fastest : number;
    *run = grid->samples_first ? number : fastest;
    sb_ce_place place = {sample, 0, 0, 0, 0, 0};
#pragma unroll 1
    for (int dim = 0; dim + 1 < problem->rank; dim++)
        sb_ce_move(problem, &place, dim, sb_split_off(&sample, &grid->size[dim]));
    sb_ce_move(problem, &place, problem->rank - 1, sample);
    return place;
}

/* The first `count` of Length values, which lie `step` apart. All loads start before any is needed. */
template <sb_type Type, int Length>
SB_DEVICE void sb_ce_read(const void *data, int64_t offset, int64_t step, int count, float padding,
                          float *values) {
    const sb_stored<Type> *from = (const sb_stored<Type> *)data + offset;
    sb_stored<Type> stored[Length], stored_padding;
    sb_vec_write(Type, &stored_padding, 0, 1, padding);
    SB_UNROLL
    for (int k = 0; k < Length; k++, from += step)
        stored[k] = k < count ? __ldg(from) : stored_padding;
    SB_UNROLL
    for (int k = 0; k < Length; k++)
        values[k] = sb_vec_read(Type, stored, k, 1);
}

/* Of classes c, c + group, ... */
template <sb_type Type, int Length>
SB_DEVICE void sb_ce_read_probabilities(const sb_ce_problem *problem, const sb_ce_place *place, int64_t c,
                                        int group, int count, float *values) {
    const sb_ce_operand *target = &problem->target;
    int64_t offset = place->target + c * target->class_stride, step = group * target->class_stride;
    if (!problem->has_probabilities)
        sb_tree_clear(values, Length);
    else if (Type == SB_FLOAT32 || target->type == Type)
        sb_ce_read<Type, Length>(target->data, offset, step, count, 0, values);
    else
        sb_ce_read<SB_FLOAT32, Length>(target->data, offset, step, count, 0, values);
}

SB_DEVICE float sb_ce_read_weight(const sb_ce_problem *problem, int64_t c, bool wanted) {
    return problem->weights && wanted ? __ldg((const float *)problem->weights + c) : 1.0f;
}

#endif
