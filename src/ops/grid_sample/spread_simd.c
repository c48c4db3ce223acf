/* The input's gradient. Adding the sorted points to their corners, one after another, gives each pixel its
 * terms in the right order. The sums are numbered as the cells are, so that no corner needs a check.
 * Loops over a pack's lanes have fixed lengths, for the compiler to vectorise. */
typedef float real;
#include "ops/grid_sample/spread.h"

#include "ops/grid_sample/on_cpu.h"

typedef struct {
    const sb_spreading *spreading;
    const char *grad_output;
    int64_t channel_offset[SB_CHANNEL_PACK]; /* in grad_output; spare lanes repeat the last channel */
} pack_source;

SB_INLINE void add_point(sb_type type, int axes, int lanes, const pack_source *from,
                         const sb_spread_point *point, const int64_t *pitch, float *restrict sums) {
    const float fraction[] = {point->fraction[0], point->fraction[1], point->fraction[2]};
    float grad[SB_CHANNEL_PACK];
    for (int lane = 0; lane < lanes; lane++)
        grad[lane] = point->mask * (float)sb_real_load(type, from->grad_output,
                                                       point->grad_offset + from->channel_offset[lane]);
    SB_UNROLL
    for (int corner = 0; corner < 1 << axes; corner++) {
        float weight = sb_corner_weight(axes == 3 ? 3 : 2, fraction, corner);
        float *sum = sums + sb_corner_step(pitch, corner) * lanes;
#pragma GCC unroll 1 /* so that it becomes one vector operation */
        for (int lane = 0; lane < lanes; lane++)
            sum[lane] = fmaf(weight, grad[lane], sum[lane]);
    }
}

static const int64_t one_cell_pitch[SB_MAX_AXES] = {1, 2, 4};

SB_INLINE void add_chunk(sb_type type, int axes, const pack_source *from, const sb_pair *pairs, int64_t count,
                         float *sums) {
    for (int64_t at = 0; at < count; at++)
        add_point(type, axes, SB_CHANNEL_PACK, from, &from->spreading->located[pairs[at].source],
                  one_cell_pitch, sums);
}

// NOLINTNEXTLINE(misc-no-recursion): five levels at most
static void add_hot(const pack_source *from, const sb_pair *pairs, int64_t count, const int64_t *pitch,
                    int lanes, float *sums) {
    const sb_points *points = from->spreading->points;
    float own[SB_MAX_CORNERS * SB_CHANNEL_PACK] = {0};
    if (count <= SB_SCATTER_CHUNK)
        SB_WITH_SHAPE(points, add_chunk, from, pairs, count, own);
    else
        for (int64_t done = 0, part = sb_hot_part(count); done < count; done += part)
            add_hot(from, pairs + done, sb_min(part, count - done), one_cell_pitch, SB_CHANNEL_PACK, own);
    for (int corner = 0; corner < 1 << points->axes; corner++)
        for (int lane = 0; lane < lanes; lane++)
            sums[sb_corner_step(pitch, corner) * lanes + lane] += own[corner * SB_CHANNEL_PACK + lane];
}

static int64_t first_pair_from(const sb_pairs *sorted, int64_t key) {
    return key > 0 ? sb_pairs_skip(sorted, 0, (uint32_t)(key - 1)) : 0;
}

/* Adds the points of the cells from `first_key` to before `end_key`. */
SB_INLINE void add_cells(sb_type type, int axes, int lanes, const pack_source *source, int64_t first_key,
                         int64_t end_key, float *sums) {
    enum { GRADIENTS_AHEAD = 16, POINTS_AHEAD = 32 };
    const pack_source from = *source;
    const sb_pairs *sorted = &from.spreading->by_cell;
    const sb_pair *pairs = sorted->pairs;
    const sb_spread_point *located = from.spreading->located;
    const int64_t *steps = from.spreading->points->pitch, pitch[] = {1, steps[1], steps[2]};
    for (int64_t at = first_pair_from(sorted, first_key), end = first_pair_from(sorted, end_key); at < end;) {
        /* The sorted order jumps about: a point is fetched well ahead, and then its gradients. */
        if (at + POINTS_AHEAD < end) {
            __builtin_prefetch(&located[pairs[at + POINTS_AHEAD].source]);
            int64_t offset = located[pairs[at + GRADIENTS_AHEAD].source].grad_offset;
            for (int lane = 0; lane < lanes; lane++)
                __builtin_prefetch(from.grad_output +
                                   (offset + from.channel_offset[lane]) * sb_type_size(type));
        }
        float *of_cell = sums + (pairs[at].key - first_key) * lanes;
        if (at + SB_SCATTER_CHUNK < end && pairs[at + SB_SCATTER_CHUNK].key == pairs[at].key) {
            int64_t count = sb_pairs_skip(sorted, at, pairs[at].key) - at;
            add_hot(source, pairs + at, count, steps, lanes, of_cell);
            at += count;
        } else {
            add_point(type, axes, lanes, &from, &located[pairs[at++].source], pitch, of_cell);
        }
    }
}

SB_INLINE void write_row(sb_type type, int lanes, const sb_points *points, int64_t offset,
                         const float *restrict sums) {
    const int64_t width = points->size[0], step = points->grad_input.axis[0];
    void *restrict target = points->grad_input.data;
    if (type == SB_FLOAT32 && step == 1)
        for (int64_t x = 0; x < width; x++)
            ((float *)target)[offset + x] = sb_canonical_float(sums[x * lanes]);
    else
        for (int64_t x = 0; x < width; x++)
            sb_real_store(type, target, offset + x * step, sums[x * lanes]);
}

SB_INLINE void do_job_with(sb_type type, int axes, int lanes, const sb_spreading *spreading, int64_t job,
                           float *sums) {
    const sb_points *points = spreading->points;
    const int last = axes - 1;
    const int64_t channel = job % spreading->packs * lanes, slab = job / spreading->packs % spreading->slabs;
    const int64_t image = job / spreading->packs / spreading->slabs;
    const int64_t channels = sb_min(lanes, points->channels - channel), top = slab * spreading->slab_rows;
    const int64_t bottom = sb_min(top + spreading->slab_rows, points->size[last]);
    pack_source from = {spreading, points->grad_output.data, {0}};
    for (int lane = 0; lane < SB_CHANNEL_PACK; lane++)
        from.channel_offset[lane] = (channel + sb_min(lane, channels - 1)) * points->grad_output.channel;
    memset(sums, 0, (size_t)spreading->sum_count * sizeof *sums);
    /* A row of pixels lies between two rows of cells, so neighbouring slabs share one of those. */
    const int64_t first_cell = top * points->pitch[last], end_cell = (bottom + 1) * points->pitch[last];
    add_cells(type, axes, lanes, &from, image * points->cells + first_cell, image * points->cells + end_cell,
              sums);
    sb_spot row = {(uint32_t)(image / points->groups), (uint32_t)(image % points->groups), {0}};
    for (int64_t at = top; at < bottom; at++)
        for (int64_t y = 0; y < (axes == 3 ? points->size[1] : 1); y++) {
            row.at[1] = (uint32_t)y;
            row.at[last] = (uint32_t)at;
            int64_t offset = sb_spot_offset(&points->grad_input, row);
            for (int64_t lane = 0; lane < channels; lane++)
                write_row(type, lanes, points, offset + (channel + lane) * points->grad_input.channel,
                          sums + (sb_cell_after(points, row) - first_cell) * lanes + lane);
        }
}

SB_INLINE void do_job(sb_type type, int axes, const sb_spreading *spreading, int64_t job, float *sums) {
    if (spreading->lanes == 1)
        do_job_with(type, axes, 1, spreading, job, sums);
    else
        do_job_with(type, axes, SB_CHANNEL_PACK, spreading, job, sums);
}

static int64_t job_count(const sb_spreading *spreading) {
    return sb_image_count(spreading->points) * spreading->slabs * spreading->packs;
}

static void do_parts(const void *work, int64_t begin, int64_t end) {
    const sb_spreading *spreading = work;
    const int64_t jobs = job_count(spreading), parts = spreading->parts;
    for (int64_t job = begin * jobs / parts; job < end * jobs / parts; job++)
        SB_WITH_SHAPE(spreading->points, do_job, spreading, job,
                      spreading->sums + begin * spreading->sum_count);
}

sb_spreading SB_PER_ISA(sb_spreading_take)(sb_call *call, const sb_points *points) {
    /* Slabs are thin enough to stay in a cache and to be shared out, but for the cells that they repeat. */
    enum { SLAB_CELLS = 8192, SLAB_POINTS = 32768, FEWEST_ROWS = 8, FLOATS_IN_LINE = 16 };
    sb_spreading spreading = {.points = points, .lanes = points->channels == 1 ? 1 : SB_CHANNEL_PACK};
    if (!points->grad_input.data)
        return spreading;
    const int64_t images = sb_image_count(points), rows = points->size[points->axes - 1];
    int64_t wanted = sb_max(points->cells / SLAB_CELLS, points->points / SLAB_POINTS);
    spreading.slab_rows = sb_ceil_div(rows, sb_max(sb_min(wanted, rows / FEWEST_ROWS), 1));
    spreading.slabs = sb_ceil_div(rows, spreading.slab_rows);
    spreading.packs = sb_ceil_div(points->channels, spreading.lanes);
    spreading.parts = sb_min(call->threads, job_count(&spreading));
    int64_t cells = (spreading.slab_rows + 1) * points->pitch[points->axes - 1] +
                    sb_corner_step(points->pitch, (1 << points->axes) - 1);
    spreading.sum_count = sb_ceil_div(cells * spreading.lanes, FLOATS_IN_LINE) * FLOATS_IN_LINE;
    spreading.sums = sb_workspace_take(call, spreading.parts * spreading.sum_count, sizeof(float));
    spreading.located = sb_workspace_take(call, images * points->points, sizeof *spreading.located);
    spreading.by_cell = sb_pairs_take_for_sort(call, images * points->points, images * points->cells);
    return spreading;
}

void SB_PER_ISA(sb_spread)(const sb_call *call, sb_spreading *spreading) {
    const sb_points *points = spreading->points;
    if (spreading->parts == 0)
        return;
    sb_pairs_sort(&spreading->by_cell);
    int64_t elements = sb_image_count(points) * points->channels * (points->points + points->cells);
    sb_parallel_for(call->threads, spreading->parts, elements / spreading->parts, do_parts, spreading);
}
