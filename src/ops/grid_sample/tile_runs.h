/* In SIMD code, moves one number for each point of a tile between a tensor and an array of floats. */
#ifndef SB_OPS_GRID_SAMPLE_TILE_RUNS_H
#define SB_OPS_GRID_SAMPLE_TILE_RUNS_H

#include "numerics/vector.h"
#include "ops/grid_sample/points.h"

enum { SB_POINT_TILE = 256 };

/* Where a tile's points stand in a tensor that has a number for each point and channel. */
typedef struct {
    char *data;
    int64_t channel_stride, step;
    sb_walk walk;
    int count;
    int64_t offset[SB_POINT_TILE];
    int16_t length[SB_POINT_TILE];
} sb_tile_runs;

static inline void sb_start_runs(const sb_points *points, const sb_strided *tensor, sb_tile_runs *runs) {
    sb_walk walk = {0};
    sb_walk_append(&walk, points->batch, tensor->batch, 0);
    sb_walk_append(&walk, points->groups, tensor->group, 0);
    for (int axis = SB_MAX_AXES - 1; axis >= 0; axis--)
        sb_walk_append(&walk, points->extent[axis], tensor->axis[axis], 0);
    runs->walk = walk.rank > 0 ? walk : (sb_walk){.rank = 1, .size = {1}};
    runs->step = runs->walk.stride[runs->walk.rank - 1].source;
    runs->data = tensor->data;
    runs->channel_stride = tensor->channel;
}

/* An absent tensor has none. */
static inline void sb_find_runs(int64_t first, int64_t count, sb_tile_runs *runs) {
    const int64_t line = runs->walk.size[runs->walk.rank - 1], end = runs->data ? first + count : first;
    for (runs->count = 0; first < end; first += runs->length[runs->count++]) {
        runs->offset[runs->count] = sb_walk_offsets(&runs->walk, first).source;
        runs->length[runs->count] = (int16_t)sb_min(line - first % line, end - first);
    }
}

SB_INLINE void sb_read_runs_as(sb_type type, const sb_tile_runs *runs, int64_t channel,
                               float *restrict values) {
    const int64_t step = runs->step;
    const char *data = runs->data;
    for (int run = 0; run < runs->count; values += runs->length[run++]) {
        int64_t offset = runs->offset[run] + channel * runs->channel_stride, length = runs->length[run],
                i = 0;
        for (; SB_VEC_WIDTH > 1 && step == 1 && i + SB_VEC_WIDTH <= length; i += SB_VEC_WIDTH)
            sb_vec_store(values + i, SB_VEC_WIDTH, sb_vec_read(type, data, offset + i, SB_VEC_WIDTH));
        for (; i < length; i++)
            values[i] = (float)sb_real_load(type, data, offset + i * step);
    }
}

static inline void sb_read_runs(sb_type type, const sb_tile_runs *runs, int64_t channel, float *values) {
    SB_WITH_TUNED_TYPE(type, sb_read_runs_as, runs, channel, values);
}

SB_INLINE void sb_write_runs_as(sb_type type, const sb_tile_runs *runs, int64_t channel,
                                const float *restrict values) {
    const int64_t step = runs->step;
    char *data = runs->data;
    for (int run = 0; run < runs->count; values += runs->length[run++]) {
        int64_t offset = runs->offset[run] + channel * runs->channel_stride, length = runs->length[run],
                i = 0;
        for (; SB_VEC_WIDTH > 1 && step == 1 && i + SB_VEC_WIDTH <= length; i += SB_VEC_WIDTH)
            sb_vec_write(type, data, offset + i, SB_VEC_WIDTH, sb_vec_load(values + i, SB_VEC_WIDTH));
        for (; i < length; i++)
            sb_real_store(type, data, offset + i * step, values[i]);
    }
}

static inline void sb_write_runs(sb_type type, const sb_tile_runs *runs, int64_t channel,
                                 const float *values) {
    SB_WITH_TUNED_TYPE(type, sb_write_runs_as, runs, channel, values);
}

#endif
