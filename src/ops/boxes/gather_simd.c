/* Vectors run along the channels, so that every lane has the same boxes and weights. */
#include "core/status.h"
#include "numerics/vector/spaced.h"
#include "ops/boxes/tables_on_cpu.h"

enum { VECTORS = 4, BLOCK = VECTORS * SB_VEC_WIDTH };

/* A block of channels for each pixel of a strip. */
typedef struct {
    sb_vec at[SB_BOX_STRIP][VECTORS];
} strip_sums;

/* Copies `length` bins, which lie `stride` apart, with all their channels. */
SB_INLINE void stage_bins(sb_type type, const sb_view *from, int64_t offset, int64_t stride, int64_t length,
                          float *to) {
    int64_t channels = from->shape[SB_BOX_CHANNEL], channel_stride = from->stride[SB_BOX_CHANNEL];
    for (int64_t channel = 0; channel < channels; channel += SB_VEC_WIDTH)
        for (int64_t bin = 0; bin < length; bin += SB_VEC_WIDTH) {
            int high = sb_vec_lanes(channels - channel), wide = sb_vec_lanes(length - bin);
            int64_t corner = offset + channel * channel_stride + bin * stride;
            sb_vec square[SB_VEC_WIDTH];
            if (stride == 1) {
                for (int i = 0; i < SB_VEC_WIDTH; i++)
                    square[i] = i < high ? sb_vec_read(type, from->data, corner + i * channel_stride, wide)
                                         : sb_vec_splat(0);
                sb_vec_transpose(square);
            } else {
                for (int i = 0; i < wide; i++)
                    square[i] =
                        sb_vec_read_spaced(type, from->data, corner + i * stride, channel_stride, high);
            }
            for (int i = 0; i < wide; i++)
                sb_vec_store(to + (bin + i) * channels + channel, high, square[i]);
        }
}

/* Copies grad_output to float32 with dense channels. */
static void stage_boxes(const void *work, int64_t begin, int64_t end) {
    const sb_box_job *job = work;
    const sb_view *from = &job->problem->grad_output, *to = &job->source;
    int64_t rows = from->shape[SB_BOX_Y], length = from->shape[SB_BOX_X];
    if (from->stride[SB_BOX_Y] == length * from->stride[SB_BOX_X]) {
        length *= rows;
        rows = 1;
    }
    for (int64_t box = begin; box < end; box++)
        for (int64_t row = 0; row < rows; row++)
            SB_WITH_TUNED_TYPE(
                from->type, stage_bins, from, box * from->stride[SB_BOX_BATCH] + row * from->stride[SB_BOX_Y],
                from->stride[SB_BOX_X], length,
                (float *)to->data + box * to->stride[SB_BOX_BATCH] + row * to->stride[SB_BOX_Y]);
}

/* The pixels of a strip that a box may reach, counted from the strip's first. */
static sb_box_range reach_in_strip(const sb_box_axis *across, const sb_box_tile *tile, int64_t box) {
    const sb_box_range *pixels_of = across->pixels_of + box * across->bins;
    int32_t low = 0, high = across->bins - 1, first = tile->band[1] * SB_BOX_STRIP;
    if (across->groups > 1)
        low = high = sb_box_rank(across->flipped[box], across->bins, tile->group[1]);
    return (sb_box_range){(int32_t)sb_max(pixels_of[low].begin - first, 0),
                          (int32_t)sb_min(pixels_of[high].end - first, SB_BOX_STRIP)};
}

/* Adds a box's terms for `vectors` vectors of channels, of which the last has `lanes` lanes. */
SB_INLINE void add_box(const sb_box_job *job, const sb_box_tile *tile, int64_t box, int64_t channel,
                       sb_box_range reach, int vectors, int lanes, strip_sums *sums) {
    const sb_box_axis *down = &job->tables.axis[0], *across = &job->tables.axis[1];
    const sb_view *source = &job->source;
    int32_t y = tile->band[0], first = tile->band[1] * SB_BOX_STRIP;
    int64_t step = across->flipped[box] ? -source->stride[SB_BOX_X] : source->stride[SB_BOX_X];
    const float *weights = (const float *)across->weights + sb_box_weight_offset(across, box, 0, first);
    sb_box_range rows = sb_box_ranks(down, box, tile->group[0], y);
    for (int32_t row = rows.begin; row < rows.end; row++) {
        float row_weight = (float)sb_box_weight(SB_FLOAT32, down, box, row, y);
        const float *bins =
            (const float *)source->data + sb_box_bin_offset(&job->tables, source, box, row, 0) + channel;
        for (int32_t x = reach.begin; x < reach.end; x++) {
            sb_box_range columns = sb_box_ranks(across, box, tile->group[1], first + x);
            for (int64_t column = columns.begin; column < columns.end; column++) {
                float weight = row_weight * weights[SB_BOX_OVERLAP * column + x];
                if (weight == 0)
                    continue;
                SB_UNROLL
                for (int64_t i = 0; i < vectors; i++) {
                    sb_vec term = sb_vec_load(bins + column * step + i * SB_VEC_WIDTH,
                                              i == vectors - 1 ? lanes : SB_VEC_WIDTH);
                    sums->at[x][i] = sb_vec_fma(sb_vec_splat(weight), term, sums->at[x][i]);
                }
            }
        }
    }
}

static sb_box_range joined(sb_box_range a, sb_box_range b) {
    return (sb_box_range){(int32_t)sb_min(a.begin, b.begin), (int32_t)sb_max(a.end, b.end)};
}

/* Returns the pixels whose totals may have changed. The chunk's sums are 0 before and after. */
static sb_box_range sum_strip(const sb_box_job *job, const sb_box_tile *tile, int64_t channel, int count,
                              strip_sums *sums, strip_sums *totals) {
    const sb_box_tables *tables = &job->tables;
    const sb_box_range nothing = {SB_BOX_STRIP, 0};
    sb_box_range changed = nothing;
    int vectors = (int)sb_ceil_div(count, SB_VEC_WIDTH), lanes = count - (vectors - 1) * SB_VEC_WIDTH;
    for (int64_t first = 0; first < tables->words; first += SB_BOX_CHUNK_WORDS) {
        sb_box_range touched = nothing;
        for (int64_t word = first; word < sb_min(first + SB_BOX_CHUNK_WORDS, tables->words); word++)
            for (uint32_t hits = sb_box_hits(tables, tile, word); hits; hits &= hits - 1) {
                int64_t box = word * SB_BOX_WORD + __builtin_ctz(hits);
                sb_box_range reach = reach_in_strip(&tables->axis[1], tile, box);
                touched = joined(touched, reach);
                if (count == BLOCK)
                    add_box(job, tile, box, channel, reach, VECTORS, SB_VEC_WIDTH, sums);
                else
                    add_box(job, tile, box, channel, reach, vectors, lanes, sums);
            }
        for (int32_t x = touched.begin; x < touched.end; x++)
            for (int i = 0; i < VECTORS; i++) {
                totals->at[x][i] = sb_vec_add(totals->at[x][i], sums->at[x][i]);
                sums->at[x][i] = sb_vec_splat(0);
            }
        changed = joined(changed, touched);
    }
    return changed;
}

typedef struct {
    char *data;
    int64_t offset, pixel_stride, channel_stride;
    int pixels, channels;
} strip_place;

SB_INLINE void write_strip(sb_type type, const strip_place *to, const strip_sums *totals,
                           sb_box_range changed) {
    for (int channel = 0; channel < to->channels; channel += SB_VEC_WIDTH) {
        int high = sb_vec_lanes(to->channels - channel), vector = channel / SB_VEC_WIDTH;
        int64_t offset = to->offset + channel * to->channel_stride;
        if (to->channel_stride == 1) {
            for (int x = 0; x < to->pixels; x++)
                sb_vec_write(type, to->data, offset + x * to->pixel_stride, high, totals->at[x][vector]);
            continue;
        }
        for (int x = 0; x < to->pixels; x += SB_VEC_WIDTH) {
            sb_vec square[SB_VEC_WIDTH];
            for (int i = 0; i < SB_VEC_WIDTH; i++)
                square[i] = totals->at[x + i][vector];
            if (x < changed.end && x + SB_VEC_WIDTH > changed.begin)
                sb_vec_transpose(square);
            for (int i = 0; i < high; i++)
                if (to->pixel_stride == 1) {
                    sb_vec_write(type, to->data, offset + i * to->channel_stride + x,
                                 sb_vec_lanes(to->pixels - x), square[i]);
                } else {
                    float lanes[SB_VEC_WIDTH];
                    sb_vec_store(lanes, SB_VEC_WIDTH, square[i]);
                    for (int lane = 0; lane < sb_vec_lanes(to->pixels - x); lane++)
                        sb_real_store(type, to->data,
                                      offset + i * to->channel_stride + (x + lane) * to->pixel_stride,
                                      lanes[lane]);
                }
        }
    }
}

static void gather_tiles(const void *work, int64_t begin, int64_t end) {
    const sb_box_job *job = work;
    const sb_view *target = &job->problem->image;
    int64_t channels = job->source.shape[SB_BOX_CHANNEL];
    strip_place place = {.data = target->data,
                         .pixel_stride = target->stride[SB_BOX_X],
                         .channel_stride = sb_box_channel_stride(&job->tables, target)};
    strip_sums sums = {0}, totals = {0};
    for (int64_t channel = 0; channel < channels; channel += BLOCK)
        for (int64_t number = begin; number < end; number++) {
            sb_box_tile tile = sb_box_tile_at(&job->tables, number);
            int32_t first = tile.band[1] * SB_BOX_STRIP;
            place.channels = (int)sb_min(BLOCK, channels - channel);
            place.pixels = (int)sb_min(SB_BOX_STRIP, target->shape[SB_BOX_X] - first);
            place.offset = sb_box_pixel_offset(&job->tables, target, &tile, tile.band[0], first) +
                           channel * place.channel_stride;
            sb_box_range changed = sum_strip(job, &tile, channel, place.channels, &sums, &totals);
            SB_WITH_TUNED_TYPE(target->type, write_strip, &place, &totals, changed);
            if (changed.begin < changed.end)
                memset(totals.at[changed.begin], 0,
                       (size_t)(changed.end - changed.begin) * sizeof *totals.at);
        }
}

sb_status SB_PER_ISA(sb_box_gather_simd)(sb_call *call, const void *untyped) {
    const sb_box_problem *problem = untyped;
    if (problem->image.type == SB_FLOAT64 || problem->image.count == 0)
        return SB_UNSUPPORTED;
    sb_box_job job = sb_box_job_take(call, problem);
    sb_view *source = &job.source;
    bool stages = source->type != SB_FLOAT32 || !sb_is_dense_along(source, SB_BOX_CHANNEL);
    if (stages) {
        source->data = sb_workspace_take(call, source->count, sizeof(float));
        source->type = SB_FLOAT32;
        source->stride[SB_BOX_CHANNEL] = 1;
        source->stride[SB_BOX_X] = source->shape[SB_BOX_CHANNEL];
        source->stride[SB_BOX_Y] = source->stride[SB_BOX_X] * source->shape[SB_BOX_X];
        source->stride[SB_BOX_BATCH] = source->stride[SB_BOX_Y] * source->shape[SB_BOX_Y];
    }
    SB_TRY(sb_workspace_ready(call));
    if (stages)
        sb_parallel_for(call->threads, job.tables.boxes, source->stride[SB_BOX_BATCH], stage_boxes, &job);
    sb_box_job_run(call, &job, gather_tiles);
    return SB_OK;
}
