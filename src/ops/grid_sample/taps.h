/* The nearest and cubic modes. Padding moves each tap on its own, so each is an entry of a weighted scatter.
 * `real` is as in arithmetic.h. */
#ifndef SB_OPS_GRID_SAMPLE_TAPS_H
#define SB_OPS_GRID_SAMPLE_TAPS_H

#include <stdlib.h>

#include "ops/grid_sample/arithmetic.h"

/* Its `target` is NULL if the input's gradient is not wanted. */
static inline sb_weighted_scatter sb_taps_scatter(const sb_points *points) {
    const sb_strided *source = &points->grad_output, *target = &points->grad_input;
    sb_weighted_scatter scatter;
    memset(&scatter, 0, sizeof scatter);
    scatter.type = points->type;
    scatter.source = source->data;
    scatter.target = target->data;
    scatter.entry_count = points->batch * points->points * (points->mode == SB_GRID_CUBIC ? 16 : 1);
    scatter.width = points->channels;
    scatter.step.source = source->channel;
    scatter.step.target = target->channel;
    sb_walk_append(&scatter.rows, points->batch, source->batch, 0);
    sb_walk_append(&scatter.keys, points->batch, 0, target->batch);
    for (int axis = SB_MAX_AXES - 1; axis >= 0; axis--) {
        sb_walk_append(&scatter.keys, points->size[axis], 0, target->axis[axis]);
        sb_walk_append(&scatter.rows, points->extent[axis], source->axis[axis], 0);
    }
    return scatter;
}

/* For a scatter that reads each row once, where a dense copy of the rows would cost more than it saves. An
 * entry's row is then its offset. */
static inline void sb_read_rows_in_place(sb_weighted_scatter *scatter) {
    for (int dim = 0; dim < scatter->rows.rank; dim++)
        scatter->source_reach += scatter->rows.size[dim] * llabs(scatter->rows.stride[dim].source);
    scatter->rows.rank = 0;
}

/* A whole number as a pixel, or -1. */
SB_OF_REAL int32_t sb_pixel_at(const sb_points *points, int axis, real whole) {
    int32_t pixel = sb_index_of(whole);
    return pixel >= 0 && pixel < points->size[axis] ? pixel : -1;
}

SB_OF_REAL int32_t sb_nearest_pixel(sb_type type, const sb_points *points, int axis, real x) {
    real slope = 0;
    return sb_pixel_at(points, axis, rint(sb_pad(sb_working_type(type), points, axis, x, &slope)));
}

/* PyTorch's forward pass pads a cubic tap in the tensors' own dtype, which takes a NaN to the first pixel.
 * Where that dtype is too coarse for halves, a reflection ends between pixels, and is cut down. */
SB_OF_REAL int32_t sb_cubic_pixel(sb_type type, const sb_points *points, int axis, real tap) {
    real slope = 0, x = sb_pad(type, points, axis, sb_narrowed(type, tap), &slope);
    return x != x && points->padding != SB_GRID_ZEROS ? 0 : sb_pixel_at(points, axis, floor(x));
}

SB_OF_REAL void sb_visit_nearest(sb_type type, const sb_points *points, const sb_weighted_scatter *scatter,
                                 int64_t number, sb_spot point, real *slope) {
    int64_t key = point.batch;
    SB_UNROLL
    for (int axis = SB_MAX_AXES - 1; axis >= 0; axis--)
        if (axis < points->axes) {
            int32_t pixel =
                sb_nearest_pixel(type, points, axis, sb_coordinate(type, points, point, axis, &slope[axis]));
            key = key < 0 || pixel < 0 ? -1 : key * points->size[axis] + pixel;
        }
    if (scatter->target && key < 0)
        sb_weighted_drop(scatter, number);
    else if (scatter->target)
        sb_weighted_set(scatter, number, key,
                        scatter->rows.rank ? number : sb_spot_offset(&points->grad_output, point), 1);
}

/* Keys' kernel with a = -3/4, in factors, so that a small weight is as accurate as a large one. */
SB_OF_REAL void sb_cubic_weights(real t, real *weight, real *derivative) {
    SB_UNROLL
    for (int side = 0; side < 2; side++) {
        real near = side ? 1 - t : t, far = side ? t : 1 - t, sign = side ? -1 : 1;
        int outer = 3 * side, inner = 1 + side;
        weight[outer] = (real)-0.75 * near * far * far;
        weight[inner] = far * fma(near, fma(near, (real)-1.25, (real)1), (real)1);
        derivative[outer] = sign * (real)0.75 * far * fma(t, 3 * sign, side ? (real)2 : (real)-1);
        derivative[inner] = sign * near * fma(near, (real)3.75, (real)-4.5);
    }
}

SB_OF_REAL real sb_cubic_dot(const real *weights, const real *values) {
    real sum = weights[0] * values[0];
    SB_UNROLL
    for (int i = 1; i < 4; i++)
        sum = fma(weights[i], values[i], sum);
    return sum;
}

SB_OF_REAL void sb_visit_cubic(sb_type type, const sb_points *points, const sb_weighted_scatter *scatter,
                               int64_t number, sb_spot point, real *slope, real *sums) {
    real weight[2][4], derivative[2][4];
    int32_t pixel[2][4];
    bool is_inside[2] = {false, false};
    SB_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        real x = sb_coordinate(type, points, point, axis, &slope[axis]);
        sb_cubic_weights(x - floor(x), weight[axis], derivative[axis]);
        SB_UNROLL
        for (int i = 0; i < 4; i++) {
            pixel[axis][i] = sb_cubic_pixel(type, points, axis, floor(x) - 1 + (real)i);
            is_inside[axis] |= pixel[axis][i] >= 0;
        }
    }
    SB_UNROLL
    for (int tap = 0; tap < 16; tap++) {
        int32_t x = pixel[0][tap % 4], y = pixel[1][tap / 4];
        if (scatter->target && (x < 0 || y < 0))
            sb_weighted_drop(scatter, 16 * number + tap);
        else if (scatter->target)
            sb_weighted_set(scatter, 16 * number + tap,
                            point.batch * points->pixels + y * points->size[0] + x, number,
                            weight[0][tap % 4] * weight[1][tap / 4]);
    }
    const sb_strided *input = &points->input;
    int64_t row = sb_spot_offset(&points->grad_output, point);
    for (int64_t channel = 0; points->grad_coordinates.data && channel < points->channels; channel++) {
        int64_t plane = sb_image_offset(input, point) + channel * input->channel;
        real along[4], across[4];
        SB_UNROLL
        for (int j = 0; j < 4; j++) {
            real values[4];
            SB_UNROLL
            for (int i = 0; i < 4; i++) {
                int64_t offset = plane + pixel[1][j] * input->axis[1] + pixel[0][i] * input->axis[0];
                values[i] =
                    (pixel[0][i] | pixel[1][j]) < 0 ? 0 : (real)sb_real_load(type, input->data, offset);
            }
            along[j] = sb_cubic_dot(derivative[0], values);
            across[j] = sb_cubic_dot(weight[0], values);
        }
        int64_t at = row + channel * points->grad_output.channel;
        real grad = is_inside[0] && is_inside[1] ? (real)sb_real_load(type, points->grad_output.data, at) : 0;
        sums[0] = fma(grad, sb_cubic_dot(weight[1], along), sums[0]);
        sums[1] = fma(grad, sb_cubic_dot(derivative[1], across), sums[1]);
    }
}

/* Sets a point's entries, and stores its coordinates' gradient. `sums` is three zeros. */
SB_OF_REAL void sb_visit_taps(sb_type type, const sb_points *points, const sb_weighted_scatter *scatter,
                              int64_t number, real *sums) {
    sb_spot point = sb_spot_of(points, points->extent, (uint32_t)number);
    real slope[SB_MAX_AXES] = {0};
    if (points->mode == SB_GRID_CUBIC)
        sb_visit_cubic(type, points, scatter, number, point, slope, sums);
    else
        sb_visit_nearest(type, points, scatter, number, point, slope);
    if (points->axes == 2)
        sb_store_sums(type, 2, points, point, slope, (real)1, sums);
    else
        sb_store_sums(type, 3, points, point, slope, (real)1, sums);
}

#endif
