/* A row-major walk over some dimensions, which gives each position's offset in two tensors. */
#ifndef SB_CORE_WALK_H
#define SB_CORE_WALK_H

#include "core/view.h"

typedef struct {
    int64_t source, target;
} sb_offsets;

/* Starts as {0}: one position, at offset 0. */
typedef struct {
    int rank;
    int64_t size[SB_MAX_RANK];
    sb_offsets stride[SB_MAX_RANK];
} sb_walk;

/* Appends the dimension that varies fastest, merged with the one before it where the strides allow. */
SB_INLINE void sb_walk_append(sb_walk *walk, int64_t size, int64_t source_stride, int64_t target_stride) {
    if (size == 1)
        return;
    int last = walk->rank - 1;
    if (last >= 0 && walk->stride[last].source == size * source_stride &&
        walk->stride[last].target == size * target_stride)
        size *= walk->size[last];
    else
        last = walk->rank++;
    walk->size[last] = size;
    walk->stride[last].source = source_stride;
    walk->stride[last].target = target_stride;
}

SB_INLINE int64_t sb_walk_count(const sb_walk *walk) {
    int64_t count = 1;
    for (int dim = 0; dim < walk->rank; dim++)
        count *= walk->size[dim];
    return count;
}

SB_INLINE sb_offsets sb_walk_offsets(const sb_walk *walk, int64_t position) {
    sb_offsets offsets = {0, 0};
    for (int dim = walk->rank - 1; dim >= 0; dim--) {
        int64_t outer = dim > 0 ? position / walk->size[dim] : 0;
        int64_t coordinate = position - outer * walk->size[dim];
        offsets.source += coordinate * walk->stride[dim].source;
        offsets.target += coordinate * walk->stride[dim].target;
        position = outer;
    }
    return offsets;
}

/* One tensor's elements in logical order, as the source. */
SB_INLINE sb_walk sb_walk_of(const sb_view *view) {
    sb_walk walk = {0, {0}, {{0, 0}}};
    for (int dim = 0; dim < view->rank; dim++)
        sb_walk_append(&walk, view->shape[dim], view->stride[dim], 0);
    return walk;
}

#endif
