/* A vector walks down its columns with a tile of taps in registers. What is not a whole vector of float32 in
 * memory is first staged, a few rows at a time; so one loop serves every dtype, layout and stride. */
#include "core/parallel.h"
#include "numerics/tree/columns_vector.h"
#include "ops/channels/depthwise.h"

enum { TILE = 3, STRIP_LANES = 128, STAGED_ROWS = 40, ROWS_ACROSS = 16 };

typedef struct {
    _Alignas(sb_vec) float line[SB_GROUP_COLUMNS][STRIP_LANES];
} strip_sums;

typedef struct {
    const sb_depthwise *work;
    sb_strips strips;
    int64_t tile_height, rows; /* so that the inputs of `rows` outputs fit the stage */
} plan;

typedef struct {
    int64_t first, end;
} range;

/* A tile of taps, over a few rows of one image. */
typedef struct {
    int64_t tap_y, tap_x, height, width;
    range columns[TILE]; /* the outputs for which each column of taps reads no padding */
    int64_t image;
    range outputs, inputs;
    range rows[TILE]; /* likewise for each row of taps, among `outputs` */
} tile;

/* One vector in each row. */
typedef struct {
    const float *data;
    int64_t pitch;
} vectors;

typedef struct {
    _Alignas(sb_vec) float row[STAGED_ROWS][SB_VEC_WIDTH];
} stage;

static range outputs_with_input(const sb_filter_axis *axis, int64_t tap) {
    int64_t start = sb_tap_input(axis, 0, tap);
    return (range){sb_ceil_div(sb_max(-start, 0), axis->stride),
                   sb_ceil_div(sb_max(axis->inputs - start, 0), axis->stride)};
}

/* The part of `whole` among `count` numbers from `first` on, counted from there. */
SB_INLINE range part_of(range whole, int64_t first, int64_t count) {
    return (range){sb_clamp(whole.first - first, 0, count), sb_clamp(whole.end - first, 0, count)};
}

SB_INLINE void fill_stage(sb_type type, const sb_view *view, int64_t offset, int64_t step, range lanes,
                          int64_t rows, stage *into) {
    int count = (int)(lanes.end - lanes.first);
    int64_t pitch = view->stride[SB_ROW_DIM];
    for (int64_t row = 0; row < rows; row++, offset += pitch) {
        float *to = into->row[row];
        if (step == 1 && lanes.first == 0) {
            sb_vec_store(to, SB_VEC_WIDTH, sb_vec_read(type, view->data, offset, count));
            continue;
        }
        sb_vec_store(to, SB_VEC_WIDTH, sb_vec_splat(0));
        if (step == 1)
            sb_vec_store(to + lanes.first, count, sb_vec_read(type, view->data, offset, count));
        else
            for (int i = 0; i < count; i++)
                to[lanes.first + i] = (float)sb_real_load(type, view->data, offset + i * step);
    }
}

static void stage_rows(const sb_view *view, int64_t offset, int64_t step, range lanes, int64_t rows,
                       stage *into) {
    SB_WITH_TUNED_TYPE(view->type, fill_stage, view, offset, step, lanes, rows, into);
}

/* `offset` is that of the first of `lanes` in the first row, and `step` leads to the next lane. */
SB_INLINE vectors fetch(const sb_view *view, int64_t offset, int64_t step, range lanes, int64_t rows,
                        stage *spare) {
    if (view->type == SB_FLOAT32 && lanes.end - lanes.first == SB_VEC_WIDTH &&
        (step == 1 || SB_VEC_WIDTH == 1))
        return (vectors){(const float *)view->data + offset, view->stride[SB_ROW_DIM]};
    stage_rows(view, offset, step, lanes, rows, spare);
    return (vectors){spare->row[0], SB_VEC_WIDTH};
}

SB_INLINE void add_products(const sb_filter_axis *down, const tile *taps, vectors grads,
                            const vectors *inputs, sb_vec sums[TILE][TILE]) {
    int64_t top = sb_tap_input(down, taps->outputs.first, taps->tap_y) - taps->inputs.first;
    for (int64_t y = 0; y < taps->outputs.end - taps->outputs.first; y++, top += down->stride) {
        sb_vec grad = sb_vec_load(grads.data + y * grads.pitch, SB_VEC_WIDTH);
        SB_UNROLL
        for (int i = 0; i < TILE; i++) {
            if (y < taps->rows[i].first || y >= taps->rows[i].end)
                continue;
            int64_t row = top + i * down->dilation;
            SB_UNROLL
            for (int j = 0; j < TILE; j++) {
                sb_vec input = sb_vec_load(inputs[j].data + row * inputs[j].pitch, SB_VEC_WIDTH);
                sums[i][j] = sb_vec_fma(grad, input, sums[i][j]);
            }
        }
    }
}

/* Which of `count` lanes, from `lane` on, have terms for a column of taps. */
SB_INLINE range lanes_with_terms(const sb_column_strip *strip, range columns, int line, int lane, int count) {
    if (!strip->across)
        return part_of(columns, strip->column + lane, count);
    int64_t x = strip->column + line;
    return (range){0, x >= columns.first && x < columns.end ? count : 0};
}

/* Lanes without terms gather rubbish, which fold_tile drops. */
SB_INLINE void walk_down(const sb_depthwise *work, const sb_column_strip *strip, const tile *taps, int line,
                         int lane, strip_sums sums[TILE][TILE]) {
    static const float zeros[SB_VEC_WIDTH];
    const sb_view *grad = &work->grad_output, *input = &work->input;
    bool across = strip->across;
    int count = sb_vec_lanes(strip->lanes - lane);
    int64_t channel = strip->channel + (across ? lane * work->multiplier : 0);
    int64_t x = strip->column + (across ? line : lane);
    int64_t grad_step =
        across ? work->multiplier * grad->stride[SB_CHANNEL_DIM] : grad->stride[SB_COLUMN_DIM];
    int64_t step = across ? input->stride[SB_CHANNEL_DIM] : work->along.stride * input->stride[SB_COLUMN_DIM];
    int64_t row_start =
        sb_depthwise_offset(input, taps->image, channel / work->multiplier, taps->inputs.first, 0);
    stage grad_stage, input_stages[TILE];
    vectors grads = fetch(grad, sb_depthwise_offset(grad, taps->image, channel, taps->outputs.first, x),
                          grad_step, (range){0, count}, taps->outputs.end - taps->outputs.first, &grad_stage);
    vectors inputs[TILE];
    sb_vec held[TILE][TILE];
    SB_UNROLL
    for (int j = 0; j < TILE; j++) {
        range lanes = lanes_with_terms(strip, taps->columns[j], line, lane, count);
        int64_t input_x = sb_tap_input(&work->along, x + lanes.first, taps->tap_x + j);
        inputs[j] = (vectors){zeros, 0};
        if (lanes.first < lanes.end)
            inputs[j] = fetch(input, row_start + input_x * input->stride[SB_COLUMN_DIM], step, lanes,
                              taps->inputs.end - taps->inputs.first, &input_stages[j]);
    }
    SB_UNROLL
    for (int i = 0; i < TILE * TILE; i++)
        held[i / TILE][i % TILE] = sb_vec_load(&sums[i / TILE][i % TILE].line[line][lane], SB_VEC_WIDTH);
    add_products(&work->down, taps, grads, inputs, held);
    SB_UNROLL
    for (int i = 0; i < TILE * TILE; i++)
        sb_vec_store(&sums[i / TILE][i % TILE].line[line][lane], SB_VEC_WIDTH, held[i / TILE][i % TILE]);
}

static void take_rows(const sb_depthwise *work, const sb_column_strip *strip, tile *taps,
                      strip_sums sums[TILE][TILE]) {
    const sb_filter_axis *down = &work->down;
    int64_t first = taps->outputs.first, count = taps->outputs.end - first;
    taps->inputs.first = sb_max(sb_tap_input(down, first, taps->tap_y), 0);
    taps->inputs.end =
        sb_min(sb_tap_input(down, first + count - 1, taps->tap_y + taps->height - 1) + 1, down->inputs);
    for (int i = 0; i < taps->height; i++)
        taps->rows[i] = part_of(outputs_with_input(down, taps->tap_y + i), first, count);
    for (int line = 0; taps->inputs.first < taps->inputs.end && line < strip->lines; line++)
        for (int lane = 0; lane < strip->lanes; lane += SB_VEC_WIDTH)
            walk_down(work, strip, taps, line, lane, sums);
}

static void fold_tile(const plan *how, const sb_column_strip *strip, const tile *taps,
                      strip_sums sums[TILE][TILE]) {
    for (int i = 0; i < taps->height; i++)
        for (int j = 0; j < taps->width; j++) {
            for (int line = 0; line < strip->lines; line++) {
                range kept = lanes_with_terms(strip, taps->columns[j], line, 0, strip->lanes);
                for (int64_t lane = 0; lane < kept.first; lane++)
                    sums[i][j].line[line][lane] = 0;
                for (int64_t lane = kept.end; lane < strip->lanes; lane++)
                    sums[i][j].line[line][lane] = 0;
            }
            sb_strip_fold(&how->strips, strip, (taps->tap_y + i) * how->work->along.taps + taps->tap_x + j,
                          &sums[i][j]);
        }
}

static void sum_tile(const plan *how, const sb_column_strip *strip, int64_t tap_y, int64_t tap_x) {
    const sb_depthwise *work = how->work;
    sb_band band = sb_band_of(&work->columns, strip->band);
    tile taps = {.tap_y = tap_y,
                 .tap_x = tap_x,
                 .height = sb_min(how->tile_height, work->down.taps - tap_y),
                 .width = sb_min(TILE, work->along.taps - tap_x)};
    for (int j = 0; j < taps.width; j++)
        taps.columns[j] = part_of(outputs_with_input(&work->along, tap_x + j), 0, work->columns.width);
    strip_sums sums[TILE][TILE];
    for (int i = 0; i < TILE * TILE; i++)
        sb_strip_clear(&how->strips, strip, &sums[i / TILE][i % TILE]);
    for (taps.image = band.first_image; taps.image < band.end_image; taps.image++)
        for (int64_t y = band.first_row; y < band.end_row; y += how->rows) {
            taps.outputs = (range){y, sb_min(y + how->rows, band.end_row)};
            take_rows(work, strip, &taps, sums);
        }
    fold_tile(how, strip, &taps, sums);
}

static void sum_strips(const void *untyped, int64_t begin, int64_t end) {
    const plan *how = untyped;
    const sb_depthwise *work = how->work;
    for (int64_t number = begin; number < end; number++) {
        sb_column_strip strip = sb_strip_of(&how->strips, number);
        for (int64_t tap_y = 0; tap_y < work->down.taps; tap_y += how->tile_height)
            for (int64_t tap_x = 0; tap_x < work->along.taps; tap_x += TILE)
                sum_tile(how, &strip, tap_y, tap_x);
    }
}

static plan plan_for(const sb_depthwise *work) {
    const sb_view *input = &work->input;
    bool across = input->shape[SB_CHANNEL_DIM] > 1 && input->stride[SB_CHANNEL_DIM] == 1;
    int64_t height = (TILE - 1) * work->down.dilation <= STAGED_ROWS * 3 / 4 ? TILE : 1;
    int64_t rows = (STAGED_ROWS - 1 - (height - 1) * work->down.dilation) / work->down.stride + 1;
    sb_strips strips = {&work->columns, across, STRIP_LANES, work->multiplier};
    return (plan){work, strips, height, across ? sb_min(rows, ROWS_ACROSS) : rows};
}

sb_status SB_PER_ISA(sb_depthwise_filter_backward_simd)(sb_call *call, const void *problem) {
    sb_depthwise work = *(const sb_depthwise *)problem;
    if (work.input.type == SB_FLOAT64)
        return SB_UNSUPPORTED;
    sb_depthwise_plan(call, &work);
    SB_TRY(sb_workspace_ready(call));
    plan how = plan_for(&work);
    int64_t strips = sb_strip_count(&how.strips);
    if (strips > 0)
        sb_parallel_for(call->threads, strips, work.grad_output.count * work.columns.sums / strips,
                        sum_strips, &how);
    sb_tree tree = sb_columns_climb(call, &work.columns);
    sb_walk order = sb_walk_of(&work.grad_filter);
    for (int64_t row = 0; row < tree.rows; row++)
        sb_depthwise_store(&work.grad_filter, &order, row, sb_climbed_sum(&tree, row));
    return SB_OK;
}
