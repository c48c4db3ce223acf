/* Columns on a CPU, in float32. A task keeps the sums of a strip: neighbouring columns of one channel or,
 * across channels, each column of one group for neighbouring channels. */
#ifndef SB_NUMERICS_TREE_COLUMNS_VECTOR_H
#define SB_NUMERICS_TREE_COLUMNS_VECTOR_H

#include "numerics/tree/columns.h"
#include "numerics/tree/tree_vector.h"

/* How the columns are cut into strips. A strip's sums are float[SB_GROUP_COLUMNS][capacity]; only across
 * channels does it use more than the first line. */
typedef struct {
    const sb_columns *columns;
    bool across;
    int capacity;         /* whole groups and whole vectors */
    int64_t channel_step; /* from lane to lane, across channels. It divides their number */
} sb_strips;

typedef struct {
    bool across;
    int lines, lanes;
    int64_t band, channel, column; /* the last two are those of line 0, lane 0 */
} sb_column_strip;

SB_INLINE int64_t sb_strip_count(const sb_strips *strips) {
    const sb_columns *columns = strips->columns;
    if (!strips->across)
        return columns->bands * columns->channels * sb_ceil_div(columns->width, strips->capacity);
    int64_t side_by_side = sb_ceil_div(columns->channels / strips->channel_step, strips->capacity);
    return columns->bands * columns->groups * side_by_side * strips->channel_step;
}

/* Strips follow one another as they do in memory. */
SB_INLINE sb_column_strip sb_strip_of(const sb_strips *strips, int64_t number) {
    const sb_columns *columns = strips->columns;
    int64_t step = strips->across ? strips->channel_step : 1;
    int64_t length = strips->across ? columns->channels / step : columns->width;
    int64_t side_by_side = sb_ceil_div(length, strips->capacity);
    int64_t first = number / step % side_by_side * strips->capacity, rest = number / step / side_by_side;
    sb_column_strip strip = {strips->across, .lines = 1,
                             .lanes = (int)sb_min(length - first, strips->capacity)};
    if (strips->across) {
        strip.channel = first * step + number % step;
        strip.column = rest % columns->groups * SB_GROUP_COLUMNS;
        strip.band = rest / columns->groups;
        strip.lines = (int)sb_min(columns->width - strip.column, SB_GROUP_COLUMNS);
    } else {
        int64_t plane = rest / columns->pieces;
        strip.column = first;
        strip.channel = plane % columns->channels;
        strip.band = plane / columns->channels * columns->pieces + rest % columns->pieces;
    }
    return strip;
}

/* Clears whole groups and whole vectors. */
SB_INLINE void sb_strip_clear(const sb_strips *strips, const sb_column_strip *strip, void *sums) {
    int64_t lanes = sb_ceil_div(strip->lanes, SB_GROUP_COLUMNS) * SB_GROUP_COLUMNS;
    for (int64_t line = 0; line < (strip->across ? SB_GROUP_COLUMNS : 1); line++)
        for (int lane = 0; lane < lanes; lane += SB_VEC_WIDTH)
            sb_vec_store((float *)sums + line * strips->capacity + lane, SB_VEC_WIDTH, sb_vec_splat(0));
}

/* Folds the strip's groups, and stores them as the Tree's terms. */
SB_INLINE void sb_strip_fold(const sb_strips *strips, const sb_column_strip *strip, int64_t sum,
                             const void *sums) {
    const sb_columns *columns = strips->columns;
    const float *first = sums;
    int64_t group = strip->column / SB_GROUP_COLUMNS;
    float *terms =
        (float *)columns->tree.terms + sb_group_place(columns, strip->channel, sum, strip->band, group);
    if (!strip->across) {
        for (const float *s = first; s < first + strip->lanes; s += SB_GROUP_COLUMNS)
            *terms++ = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
        return;
    }
    int64_t step = strips->channel_step * columns->sums * columns->tree.count;
    for (int lane = 0; lane < strip->lanes; lane += SB_VEC_WIDTH) {
        sb_vec lines[SB_GROUP_COLUMNS];
        float folded[SB_VEC_WIDTH];
        for (int64_t line = 0; line < SB_GROUP_COLUMNS; line++)
            lines[line] = sb_vec_load(first + line * strips->capacity + lane, SB_VEC_WIDTH);
        sb_vec_store(folded, SB_VEC_WIDTH, sb_tree_fold_vectors(lines, SB_GROUP_COLUMNS));
        for (int i = 0; i < sb_vec_lanes(strip->lanes - lane); i++)
            terms[(lane + i) * step] = folded[i];
    }
}

/* Step 4. Returns the Tree with one term in each row, which is the row's sum; or none, if it had none. */
SB_INLINE sb_tree sb_columns_climb(const sb_call *call, const sb_columns *columns) {
    sb_tree tree = columns->tree;
    sb_tree_shorten(call, &tree, SB_PER_ISA(sb_tree_simd));
    SB_PER_ISA(sb_tree_simd)(call, &tree);
    tree.terms = tree.block_sums;
    tree.count = sb_tree_blocks(tree.count);
    return tree;
}

SB_INLINE float sb_climbed_sum(const sb_tree *tree, int64_t row) {
    return tree->count ? ((const float *)tree->terms)[row] : 0;
}

#endif
