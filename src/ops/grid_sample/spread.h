/* Linear mode in SIMD code: what the pass over the points leaves for the pass that spreads their gradients.
 */
#ifndef SB_OPS_GRID_SAMPLE_SPREAD_H
#define SB_OPS_GRID_SAMPLE_SPREAD_H

#include "numerics/scatter/pairs.h"
#include "ops/grid_sample/points.h"

typedef struct {
    int64_t grad_offset;
    float fraction[SB_MAX_AXES], mask;
} sb_spread_point;

/* The pointers are NULL if the input's gradient is not wanted. */
typedef struct {
    const sb_points *points;
    sb_spread_point *located; /* [images, points] */
    sb_pairs by_cell;         /* a cell's number among all images', and a point's */

    /* A job sums a pack of channels in a slab of one image: some rows, or planes of a volume. */
    int lanes;
    int64_t packs, slabs, slab_rows;
    /* Each part has sums of its own, for a share of the jobs. */
    int64_t parts, sum_count;
    float *sums;
} sb_spreading;

sb_spreading SB_PER_ISA(sb_spreading_take)(sb_call *call, const sb_points *points);

/* Writes the input's gradient, once `located` and `by_cell` are filled in. */
void SB_PER_ISA(sb_spread)(const sb_call *call, sb_spreading *spreading);

/* Calls an SB_INLINE `function(type, axes, ...)`. The 16-bit dtypes share their loops. */
#define SB_WITH_SHAPE(points, function, ...)                                                                 \
    ((points)->type == SB_FLOAT32                                                                            \
         ? (points)->axes == 2 ? function(SB_FLOAT32, 2, __VA_ARGS__) : function(SB_FLOAT32, 3, __VA_ARGS__) \
     : (points)->axes == 2 ? function(sb_half_type(points), 2, __VA_ARGS__)                                  \
                           : function(sb_half_type(points), 3, __VA_ARGS__))

SB_INLINE sb_type sb_half_type(const sb_points *points) {
    return points->type == SB_BFLOAT16 ? SB_BFLOAT16 : SB_FLOAT16;
}

#endif
