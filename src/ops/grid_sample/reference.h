/* The plain form, for the two files that define `real`. */
#ifndef SB_OPS_GRID_SAMPLE_REFERENCE_H
#define SB_OPS_GRID_SAMPLE_REFERENCE_H

#include "ops/grid_sample/on_cpu.h"

typedef struct {
    int64_t grad_offset;
    int32_t cell;
    real fraction[SB_MAX_AXES], mask;
} sb_located;

/* The arrays are NULL if the input's gradient is not wanted. */
typedef struct {
    const sb_points *points;
    sb_located *located; /* [images, points] */
    int32_t *order;      /* [images, points]: the numbers of an image's points, by cell */
    int32_t *starts;     /* [images, cells + 2]: where each cell begins in that order */
} sb_cells;

typedef struct {
    const sb_located *located;
    const int32_t *order, *starts;
} sb_image_cells;

static sb_cells sb_cells_take(sb_call *call, const sb_points *points) {
    sb_cells cells = {.points = points};
    if (points->grad_input.data) {
        int64_t images = sb_image_count(points);
        cells.located = sb_workspace_take(call, images * points->points, sizeof *cells.located);
        cells.order = sb_workspace_take(call, images * points->points, sizeof *cells.order);
        cells.starts = sb_workspace_take(call, images * (points->cells + 2), sizeof *cells.starts);
    }
    return cells;
}

static sb_image_cells sb_cells_of(const sb_cells *cells, int64_t image) {
    int64_t first = image * cells->points->points;
    return (sb_image_cells){cells->located + first, cells->order + first,
                            cells->starts + image * (cells->points->cells + 2)};
}

/* A counting sort of each image's located points. */
static void sb_cells_sort(const void *untyped, int64_t begin, int64_t end) {
    const sb_cells *cells = untyped;
    int64_t count = cells->points->points, cell_count = cells->points->cells;
    for (int64_t image = begin; image < end; image++) {
        const sb_located *located = cells->located + image * count;
        int32_t *order = cells->order + image * count, *starts = cells->starts + image * (cell_count + 2);
        memset(starts, 0, (size_t)(cell_count + 2) * sizeof *starts);
        for (int64_t point = 0; point < count; point++)
            starts[located[point].cell + 2] += located[point].cell >= 0;
        for (int64_t cell = 2, sum = 0; cell < cell_count + 2; cell++)
            starts[cell] = (int32_t)(sum += starts[cell]);
        for (int32_t point = 0; point < count; point++)
            if (located[point].cell >= 0)
                order[starts[located[point].cell + 1]++] = point;
    }
}

static real load(const sb_points *points, const sb_strided *tensor, int64_t offset, int64_t channel) {
    return (real)sb_real_load(points->type, tensor->data, offset + channel * tensor->channel);
}

static void visit_point(const sb_cells *cells, int64_t number) {
    const sb_points *points = cells->points;
    int axes = points->axes == 3 ? 3 : 2;
    sb_spot point = sb_spot_of(points, points->extent, (uint32_t)number);
    sb_located found = {.grad_offset = sb_spot_offset(&points->grad_output, point),
                        .mask = (real)sb_mask_at(points->type, points, point)};
    int32_t low[SB_MAX_AXES] = {0};
    real slope[SB_MAX_AXES] = {0}, sums[SB_MAX_AXES] = {0};
    found.cell = sb_find_cell(points->type, axes, points, point, low, found.fraction, slope);
    if (cells->located)
        cells->located[number] = found;
    int64_t offset;
    unsigned inside = sb_corners_inside(axes, points, point, found.cell, low, &offset);
    for (int64_t channel = 0; sb_points_read_input(points) && channel < points->channels; channel++) {
        real corners[SB_MAX_CORNERS] = {0};
        for (int corner = 0; corner < 1 << axes; corner++)
            if (inside >> corner & 1)
                corners[corner] = load(points, &points->input,
                                       offset + sb_corner_step(points->input.axis, corner), channel);
        real grad = found.cell < 0 ? 0 : load(points, &points->grad_output, found.grad_offset, channel);
        real value = sb_add_channel(axes, corners, found.fraction, grad, sums);
        const sb_strided *output = &points->output;
        if (output->data)
            sb_real_store(points->type, output->data,
                          sb_spot_offset(output, point) + channel * output->channel, found.mask * value);
    }
    sb_store_sums(points->type, axes, points, point, slope, found.mask, sums);
}

static void visit_points(const void *cells, int64_t begin, int64_t end) {
    for (int64_t number = begin; number < end; number++)
        visit_point(cells, number);
}

typedef struct {
    const sb_points *points;
    sb_image_cells image;
    int64_t channel;
    int corner;
} term_source;

/* `sum`, with the terms of a cell's sorted points. */
// NOLINTNEXTLINE(misc-no-recursion): five levels at most
static real add_points(const term_source *from, int64_t first, int64_t count, real sum) {
    if (count > SB_SCATTER_CHUNK) {
        real hot = 0;
        for (int64_t done = 0, part = sb_hot_part(count); done < count; done += part)
            hot += add_points(from, first + done, sb_min(part, count - done), 0);
        return sum + hot;
    }
    const sb_points *points = from->points;
    for (int64_t at = first; at < first + count; at++) {
        const sb_located *point = &from->image.located[from->image.order[at]];
        real grad = point->mask * load(points, &points->grad_output, point->grad_offset, from->channel);
        sum = fma(sb_corner_weight(points->axes == 3 ? 3 : 2, point->fraction, from->corner), grad, sum);
    }
    return sum;
}

static void gather_pixels(const void *untyped, int64_t begin, int64_t end) {
    const sb_cells *cells = untyped;
    const sb_points *points = cells->points;
    const sb_strided *target = &points->grad_input;
    for (int64_t number = begin; number < end; number++) {
        sb_spot pixel = sb_spot_of(points, points->size, (uint32_t)number);
        term_source from = {points, sb_cells_of(cells, number / points->pixels), 0, 0};
        for (; from.channel < points->channels; from.channel++) {
            real sum = 0;
            for (from.corner = (1 << points->axes) - 1; from.corner >= 0; from.corner--) {
                const int32_t *start = from.image.starts + sb_cell_after(points, pixel) -
                                       sb_corner_step(points->pitch, from.corner);
                sum = add_points(&from, start[0], start[1] - start[0], sum);
            }
            sb_real_store(points->type, target->data,
                          sb_spot_offset(target, pixel) + from.channel * target->channel, sum);
        }
    }
}

static sb_status reference(sb_call *call, const sb_points *points) {
    if (points->mode != SB_GRID_LINEAR)
        return sb_taps_on_cpu(call, points, sb_weighted_sum_reference);
    sb_cells cells = sb_cells_take(call, points);
    SB_TRY(sb_workspace_ready(call));
    int64_t images = sb_image_count(points), cost = (points->channels + 1) << points->axes;
    sb_parallel_for(call->threads, images * points->points, cost, visit_points, &cells);
    if (points->grad_input.data) {
        sb_parallel_for(call->threads, images, points->points + points->cells, sb_cells_sort, &cells);
        sb_parallel_for(call->threads, images * points->pixels, cost, gather_pixels, &cells);
    }
    return SB_OK;
}

#endif
