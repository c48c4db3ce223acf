/* What the two SIMD passes share. */
#ifndef SB_OPS_CROSS_ENTROPY_CPU_VECTORS_H
#define SB_OPS_CROSS_ENTROPY_CPU_VECTORS_H

#include "ops/cross_entropy/per_class.h"

/* Calls an SB_INLINE `function(type, is_spread, plan, ...)` with constants for the first two. */
#define SB_CE_SPECIALISE(function, plan, ...)                                                 \
    ((plan)->problem.is_spread                                                                \
         ? SB_WITH_TUNED_TYPE((plan)->problem.logits.type, function, true, plan, __VA_ARGS__) \
         : SB_WITH_TUNED_TYPE((plan)->problem.logits.type, function, false, plan, __VA_ARGS__))

/* The address may lie outside the tensor, where C allows no pointer arithmetic. */
SB_INLINE void sb_ce_prefetch(const char *data, int64_t byte) {
    __builtin_prefetch(
        (const void *)((uintptr_t)data + (uintptr_t)byte)); /* NOLINT(performance-no-int-to-ptr) */
}

SB_INLINE sb_vec sb_ce_lane_numbers(void) {
    static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return sb_vec_load(numbers, SB_VEC_WIDTH);
}

SB_INLINE sb_vec sb_ce_read_probabilities(sb_type type, const sb_ce_problem *problem, int64_t offset,
                                          int lanes) {
    if (!problem->has_probabilities)
        return sb_vec_splat(0);
    return problem->target.type == type ? sb_vec_read(type, problem->target.data, offset, lanes)
                                        : sb_vec_read(SB_FLOAT32, problem->target.data, offset, lanes);
}

/* For an operand that has the logits' dtype or float32. */
SB_INLINE void sb_ce_write(sb_type type, const sb_ce_operand *to, int64_t offset, int lanes, sb_vec values) {
    if (to->type == type)
        sb_vec_write(type, to->data, offset, lanes, values);
    else
        sb_vec_write(SB_FLOAT32, to->data, offset, lanes, values);
}

SB_INLINE sb_vec sb_ce_read_weights(const sb_ce_problem *problem, int64_t c, int lanes) {
    return problem->weights ? sb_vec_read(SB_FLOAT32, problem->weights, c, lanes) : sb_vec_splat(1);
}

/* True if one class of neighbouring samples can be had as a vector, directly or by transposing. */
SB_INLINE bool sb_ce_has_columns(const sb_ce_operand *operand) {
    return operand->stride[0] == 1 || operand->class_stride == 1;
}

/* From dense classes, SB_VEC_WIDTH vectors that each hold one class of neighbouring samples. */
SB_INLINE void sb_ce_read_square(sb_type type, const sb_ce_operand *from, int64_t at, int samples,
                                 int classes, sb_vec *columns) {
    sb_vec square[SB_VEC_WIDTH];
    SB_UNROLL
    for (int i = 0; i < SB_VEC_WIDTH; i++, at += i < samples ? from->stride[0] : 0) {
        sb_ce_prefetch(from->data, (at + (int64_t)2 * SB_VEC_WIDTH * from->stride[0]) * sb_type_size(type));
        square[i] = sb_vec_read(type, from->data, at, classes);
    }
    sb_vec_transpose(square);
    memcpy(columns, square, sizeof square);
}

/* A tile: one block of classes, of up to `width` samples that are neighbours along the fastest axis. */
typedef struct {
    sb_ce_place place;
    int64_t block, first;
    int samples, classes;
} sb_ce_tile;

/* The widest: long enough runs for memory, with each sample's own numbers still in the cache. */
enum { SB_CE_TILE = 256 };

/* Going by rows, the blocks of a long row are taken in the order of memory. */
SB_INLINE int sb_ce_tile_width(const sb_ce_problem *problem, bool by_rows) {
    if (!by_rows)
        return SB_CE_TILE;
    return problem->blocks > 1 ? 1 : (int)sb_min((int64_t)16 * SB_TREE_BLOCK / problem->classes, SB_CE_TILE);
}

SB_INLINE int64_t sb_ce_tile_count(const sb_ce_problem *problem, int width) {
    return problem->samples / problem->size[0] * sb_ceil_div(problem->size[0], width) * problem->blocks;
}

SB_INLINE sb_ce_tile sb_ce_find_tile(const sb_ce_problem *problem, int width, int64_t number) {
    int64_t block = 0, line = 0, across = sb_ceil_div(problem->size[0], width);
    /* Tiles can be so small that a division would show. */
    if (problem->blocks > 1) {
        block = number % problem->blocks;
        number /= problem->blocks;
    }
    if (problem->rank > 1) {
        line = number / across;
        number %= across;
    }
    return (sb_ce_tile){.place = sb_ce_locate(problem, line * problem->size[0] + number * width),
                        .block = block,
                        .first = block * SB_TREE_BLOCK,
                        .samples = (int)sb_min(width, problem->size[0] - number * width),
                        .classes = sb_tree_block_length(problem->classes, block)};
}

enum { SB_CE_OTHER_BLOCK = -2 };

/* For each sample of a tile, its class's weight, and the class's place in the tile's block: or
 * SB_CE_OTHER_BLOCK, or SB_CE_SKIPPED with a weight of 0. This is all that is done one sample at a time. */
SB_INLINE void sb_ce_read_indices(const sb_ce_plan *plan, const sb_ce_tile *tile, float *restrict weights,
                                  float *restrict places) {
    const sb_ce_problem *problem = &plan->problem;
    int64_t at = tile->place.target;
    for (int i = 0; i < tile->samples; i++, at += problem->target.stride[0]) {
        int64_t c = sb_ce_class_of(plan, sb_load_index(problem->target.type, problem->target.data, at));
        int64_t place = (uint64_t)(c - tile->first) < SB_TREE_BLOCK ? c - tile->first : SB_CE_OTHER_BLOCK;
        weights[i] = c == SB_CE_SKIPPED ? 0 : (float)sb_ce_weight(SB_FLOAT32, problem, c);
        places[i] = (float)(c == SB_CE_SKIPPED ? c : place);
    }
}

SB_INLINE sb_vec sb_ce_unless_skipped(sb_vec place, sb_vec value) {
    return sb_vec_select(sb_vec_equal(place, sb_vec_splat(SB_CE_SKIPPED)), sb_vec_splat(0), value);
}

#endif
