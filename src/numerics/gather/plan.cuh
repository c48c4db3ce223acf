/* What the gather's GPU kernels share: their plan, and the way that they read taps. */
#ifndef SB_NUMERICS_GATHER_PLAN_CUH
#define SB_NUMERICS_GATHER_PLAN_CUH

#include "core/divisor.cuh"
#include "numerics/element.cuh"
#include "numerics/gather/planes.h"

/* Channels that a thread sums side by side, so that they share each tap. */
enum { PLANES = 8 };

typedef struct {
    sb_gather gather;
    sb_divisor channels, depth, height, width, depth_span, height_span, width_span;
    bool channels_fastest, in_packs;
    /* A tile is tile_rows rows of tile_width targets, in PLANES channels. */
    sb_divisor tile_width, tiles_across, tiles_down;
    int tile_rows, chunk, planes;
    int64_t plane_bytes[PLANES]; /* in the source, from a tile's first channel */
} gather_plan;

/* One target's taps along one axis. */
template <typename Real> struct target_taps {
    int32_t begin, end;
    const Real *weights; /* NULL in a box */
};

SB_DEVICE sb_tap_range range_of(const sb_taps *taps, int32_t target) {
    if (taps->box)
        return sb_tap_range{target * taps->box, (target + 1) * taps->box};
    int2 range = __ldg((const int2 *)taps->ranges + target);
    return sb_tap_range{range.x, range.y};
}

template <typename Real>
SB_DEVICE target_taps<Real> taps_of(const sb_taps *taps, const sb_divisor *span, int32_t target) {
    sb_tap_range range = range_of(taps, target);
    int32_t row = target - (int32_t)sb_quotient(target, span) * taps->span;
    return {range.begin, range.end,
            taps->box ? NULL : (const Real *)taps->weights + (int64_t)row * taps->sources};
}

template <typename Real> SB_DEVICE Real weight_of(const target_taps<Real> *taps, int32_t source) {
    return taps->weights ? __ldg(taps->weights + source) : 1;
}

static inline void launch_blocks(const sb_call *call, void (*kernel)(gather_plan, int64_t),
                                 const gather_plan *plan, int64_t blocks) {
    for (int64_t first = 0; first < blocks; first += sb_grid(blocks - first))
        kernel<<<sb_grid(blocks - first), SB_BLOCK, 0, sb_stream(call)>>>(*plan, first);
}

static inline void group_planes(gather_plan *plan) {
    sb_view *source = &plan->gather.source, *views[] = {source, &plan->gather.target};
    sb_merge_batch_into_channels(views, SB_COUNT_OF(views));
    plan->channels = sb_divisor_of(sb_ceil_div(source->shape[SB_CHANNEL], PLANES));
    plan->planes = (int)sb_min(PLANES, source->shape[SB_CHANNEL]);
    for (int i = 0; i < plan->planes; i++)
        plan->plane_bytes[i] = i * source->stride[SB_CHANNEL] * source->element_size;
}

/* False, with nothing launched, unless the source has dense rows that are no longer than the target's. */
bool sb_gather_in_windows(const sb_call *call, gather_plan *plan);

#endif
