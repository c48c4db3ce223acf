/* Evenly spaced pixels. float32 is summed in place, and 16-bit terms that meet in a buffer that is then
 * rounded. */
#include "core/group.h"
#include "numerics/real.h"
#include "numerics/vector.h"
#include "ops/pool/maximum.h"

/* Dense channels are taken this many at a time, so that no two threads write to one cache line. */
enum { GROUP = 32 };

/* The distance between a plane's pixels; 0 if that varies, or if there is one pixel. */
static int64_t pixel_step(const sb_view *view) {
    int64_t step = 0, pixels = 1;
    for (int dim = SB_WIDTH; dim >= SB_DEPTH; pixels *= view->shape[dim--])
        if (pixels == 1)
            step = view->stride[dim];
        else if (view->shape[dim] > 1 && view->stride[dim] != step * pixels)
            return 0;
    return step;
}

static bool is_even(const sb_view *view) {
    return pixel_step(view) != 0 || sb_plane_size(view) == 1;
}

typedef struct {
    int64_t begin, end;
} pixel_range;

typedef struct {
    const sb_maximum_problem *problem;
    int64_t batch, channel;
} group_place;

/* Adds the terms of the source's `outputs` that go to the target's `band`, whose first pixel `sums` holds. */
SB_INLINE void add_terms(sb_type type, group_place group, int64_t channels, pixel_range outputs,
                         pixel_range band, float *sums, int64_t step) {
    const sb_maximum_problem *problem = group.problem;
    const sb_view source = problem->source, indices = problem->indices;
    const int64_t source_step = pixel_step(&problem->source), index_step = pixel_step(&problem->indices);
    const uint64_t length = (uint64_t)(band.end - band.begin);
    int64_t from = sb_plane_offset(&source, group.batch, group.channel) + outputs.begin * source_step;
    int64_t at = sb_plane_offset(&indices, group.batch, group.channel) + outputs.begin * index_step;
    for (int64_t left = outputs.end - outputs.begin; left > 0; left--, from += source_step, at += index_step)
        for (int64_t i = 0; i < channels; i++) {
            int64_t pixel = sb_load_index(indices.type, indices.data, at + i * indices.stride[SB_CHANNEL]);
            if (__builtin_expect((uint64_t)pixel - (uint64_t)band.begin >= length, false)) {
                pixel = sb_chosen_pixel(pixel, problem->pixels, problem->policy);
                if (pixel < band.begin || pixel >= band.end)
                    continue;
            }
            float *sum = &sums[(pixel - band.begin) * step + i];
            *sum += (float)sb_real_load(type, source.data, from + i * source.stride[SB_CHANNEL]);
            /* A branch, as the next term often waits for this sum. */
            if (type == SB_FLOAT32 && __builtin_expect(isnan(*sum), false))
                *(volatile float *)sum = sb_float_from_bits(SB_NAN_FLOAT32);
        }
}

/* A buffer that would leave the caches is filled a band at a time. The source is cut into pieces, and a band
 * reads those that reach it, which after pooling are few. */
enum { CACHED_SUMS = 1 << 16, MOST_PIECES = 256 };

typedef struct {
    int64_t band_pixels, pieces;
    pixel_range reach[MOST_PIECES];
} banding;

static pixel_range outputs_of(const sb_maximum_problem *problem, int64_t piece, int64_t pieces) {
    int64_t outputs = sb_plane_size(&problem->source), each = sb_ceil_div(outputs, pieces);
    return (pixel_range){sb_min(piece * each, outputs), sb_min((piece + 1) * each, outputs)};
}

/* A bad index counts as the pixel that it would be clipped to. */
static pixel_range find_reach(group_place group, int64_t channels, pixel_range outputs) {
    const sb_view indices = group.problem->indices;
    const int64_t step = pixel_step(&indices), last = group.problem->pixels - 1;
    int64_t low = last, high = 0, at = sb_plane_offset(&indices, group.batch, group.channel);
    for (int64_t output = outputs.begin; output < outputs.end; output++)
        for (int64_t i = 0; i < channels; i++) {
            int64_t pixel = sb_load_index(indices.type, indices.data,
                                          at + output * step + i * indices.stride[SB_CHANNEL]);
            low = sb_min(low, pixel);
            high = sb_max(high, pixel);
        }
    return (pixel_range){sb_max(low, 0), sb_min(high, last) + 1};
}

static void plan_bands(group_place group, int64_t channels, banding *plan) {
    enum { FEWEST_BANDS = 8, REACHES_IN_BAND = 8 };
    const int64_t pixels = group.problem->pixels;
    plan->band_pixels = pixels;
    plan->pieces = 1;
    plan->reach[0] = (pixel_range){0, pixels};
    if (group.problem->target.type == SB_FLOAT32 || pixels * channels < (int64_t)FEWEST_BANDS * CACHED_SUMS)
        return;
    int64_t all_reaches = 0;
    plan->pieces = MOST_PIECES;
    for (int64_t piece = 0; piece < MOST_PIECES; piece++) {
        pixel_range reach = find_reach(group, channels, outputs_of(group.problem, piece, MOST_PIECES));
        plan->reach[piece] = reach;
        all_reaches += sb_max(reach.end - reach.begin, 0);
    }
    /* So few pieces are read twice, whatever the indices are. */
    plan->band_pixels = sb_max(CACHED_SUMS / channels, REACHES_IN_BAND * all_reaches / MOST_PIECES);
}

SB_INLINE void sum_band(sb_type type, group_place group, int64_t channels, const banding *plan,
                        pixel_range band, float *buffer) {
    const sb_view *target = &group.problem->target;
    const int64_t target_step = pixel_step(target), pixels = band.end - band.begin;
    const int64_t start = sb_plane_offset(target, group.batch, group.channel) + band.begin * target_step;
    float *sums = type == SB_FLOAT32 ? (float *)target->data + start : buffer;
    int64_t step = type == SB_FLOAT32 ? target_step : channels;
    int64_t runs = target_step == channels ? 1 : pixels, length = channels * pixels / runs;
    for (int64_t run = 0; run < runs; run++)
        memset(sums + run * step, 0, (size_t)length * sizeof *sums);
    for (int64_t piece = 0; piece < plan->pieces; piece++) {
        if (plan->reach[piece].end <= band.begin || plan->reach[piece].begin >= band.end)
            continue;
        pixel_range outputs = outputs_of(group.problem, piece, plan->pieces);
        if (channels == 1)
            add_terms(type, group, 1, outputs, band, sums, step);
        else
            add_terms(type, group, channels, outputs, band, sums, step);
    }
    char *data = target->data;
    for (int64_t run = 0; type != SB_FLOAT32 && run < runs; run++) {
        int64_t to = start + run * target_step, i = 0;
        for (; i + SB_VEC_WIDTH <= length; i += SB_VEC_WIDTH)
            sb_vec_write(type, data, to + i, SB_VEC_WIDTH, sb_vec_load(sums + run * step + i, SB_VEC_WIDTH));
        int rest = (int)(length - i);
        if (rest > 0)
            sb_vec_write(type, data, to + i, rest, sb_vec_load(sums + run * step + i, rest));
    }
}

static void clear_halves(uint16_t *target, int64_t step, int64_t channels, pixel_range pixels) {
    int64_t count = pixels.end - pixels.begin, runs = step == channels ? 1 : count;
    for (int64_t run = 0; run < runs; run++)
        memset(target + (pixels.begin + run) * step, 0, (size_t)(channels * count / runs) * sizeof *target);
}

/* Windows that do not overlap give no target a second term, and 16-bit terms then need no buffer. The target
 * is cleared just ahead of them. False, with the work still to do, at a second term or a bad index. */
SB_INLINE bool place_single_terms(sb_type type, group_place group, int64_t channels) {
    enum { CLEARED_AHEAD = 4096 };
    const sb_view source = group.problem->source, indices = group.problem->indices;
    const sb_view *view = &group.problem->target;
    const int64_t source_step = pixel_step(&source), index_step = pixel_step(&indices),
                  step = pixel_step(view);
    const int64_t pixels = group.problem->pixels;
    uint16_t *target = (uint16_t *)view->data + sb_plane_offset(view, group.batch, group.channel);
    int64_t from = sb_plane_offset(&source, group.batch, group.channel), cleared = 0;
    int64_t at = sb_plane_offset(&indices, group.batch, group.channel);
    for (int64_t left = sb_plane_size(&source); left > 0; left--, from += source_step, at += index_step) {
        uint16_t terms[GROUP], *places[GROUP], earlier = 0;
        for (int64_t i = 0; i < channels; i++) {
            int64_t pixel = sb_load_index(indices.type, indices.data, at + i * indices.stride[SB_CHANNEL]);
            if (__builtin_expect((uint64_t)pixel >= (uint64_t)cleared, false)) {
                if (pixel < 0 || pixel >= pixels)
                    return false;
                pixel_range next = {cleared, sb_min(pixel + CLEARED_AHEAD / channels, pixels)};
                clear_halves(target, step, channels, next);
                cleared = next.end;
            }
            places[i] = target + pixel * step + i;
        }
        for (int64_t i = 0; i < channels; i += SB_VEC_WIDTH) {
            int count = (int)sb_min(SB_VEC_WIDTH, channels - i);
            sb_vec_write(type, terms, i, count,
                         sb_vec_add(sb_vec_splat(0), sb_vec_read(type, source.data, from + i, count)));
        }
        for (int64_t i = 0; i < channels; i++) {
            earlier |= *places[i];
            *places[i] = terms[i];
        }
        if (earlier)
            return false;
    }
    if (cleared < pixels)
        clear_halves(target, step, channels, (pixel_range){cleared, pixels});
    return true;
}

static void sum_group(const sb_maximum_problem *problem, int64_t batch, int64_t channel, int64_t channels,
                      void *buffer) {
    const group_place group = {problem, batch, channel};
    if (problem->target.type != SB_FLOAT32 && channels > 1 && problem->source.stride[SB_CHANNEL] == 1 &&
        (problem->target.type == SB_BFLOAT16 ? place_single_terms(SB_BFLOAT16, group, channels)
                                             : place_single_terms(SB_FLOAT16, group, channels)))
        return;
    banding plan;
    plan_bands(group, channels, &plan);
    for (int64_t first = 0; first < problem->pixels; first += plan.band_pixels) {
        pixel_range band = {first, sb_min(first + plan.band_pixels, problem->pixels)};
        SB_WITH_TUNED_TYPE(problem->target.type, sum_band, group, channels, &plan, band, buffer);
    }
}

/* Dense planes of float32 with int64 indices, as PyTorch has them. */

enum { CLEARED_AT_ONCE = 16384 };

static bool has_dense_planes(const sb_maximum_problem *problem) {
    return problem->target.type == SB_FLOAT32 && problem->indices.type == SB_INT64 &&
           pixel_step(&problem->target) == 1 && pixel_step(&problem->source) == 1 &&
           pixel_step(&problem->indices) == 1;
}

/* False if an index is bad or a sum is NaN, which is left to sum_group. */
SB_INLINE bool add_plain_terms(const int64_t *indices, const float *terms, int64_t count, uint64_t pixels,
                               float *sums) {
    bool any_nan = false;
    int64_t at = 0;
    for (; at + SB_GROUP <= count; at += SB_GROUP) {
        int64_t pixel[SB_GROUP];
        SB_EACH_IN_GROUP {
            if ((uint64_t)(pixel[i] = indices[at + i]) >= pixels)
                return false;
        }
        SB_EACH_IN_GROUP any_nan |= isnan(sums[pixel[i]] += terms[at + i]);
    }
    for (; at < count; at++) {
        if ((uint64_t)indices[at] >= pixels)
            return false;
        any_nan |= isnan(sums[indices[at]] += terms[at]);
    }
    return !any_nan;
}

static void sum_planes(const sb_maximum_problem *problem, int64_t batch, int64_t first, int64_t channels,
                       void *unused) {
    const sb_view *source = &problem->source, *indices = &problem->indices, *target = &problem->target;
    const int64_t count = sb_plane_size(source);
    /* All are cleared first, so that no sum waits for its zero to arrive. */
    for (int64_t channel = first; channel < first + channels; channel++)
        memset((float *)target->data + sb_plane_offset(target, batch, channel), 0,
               (size_t)problem->pixels * sizeof(float));
    for (int64_t channel = first; channel < first + channels; channel++)
        if (!add_plain_terms((const int64_t *)indices->data + sb_plane_offset(indices, batch, channel),
                             (const float *)source->data + sb_plane_offset(source, batch, channel), count,
                             (uint64_t)problem->pixels,
                             (float *)target->data + sb_plane_offset(target, batch, channel)))
            sum_group(problem, batch, channel, 1, unused);
}

sb_status SB_PER_ISA(sb_maximum_simd)(sb_call *call, const void *untyped) {
    const sb_maximum_problem *problem = untyped;
    const sb_view *target = &problem->target;
    if (target->type == SB_FLOAT64 || !is_even(target) || !is_even(&problem->source) ||
        !is_even(&problem->indices))
        return SB_UNSUPPORTED;
    if (has_dense_planes(problem))
        return sb_maximum_on_cpu(call, problem, sb_max(CLEARED_AT_ONCE / sb_max(problem->pixels, 1), 1),
                                 false, sum_planes);
    int64_t group = sb_maximum_is_channels_last(problem) ? sb_min(GROUP, target->shape[SB_CHANNEL]) : 1;
    return sb_maximum_on_cpu(call, problem, group, target->type != SB_FLOAT32, sum_group);
}
