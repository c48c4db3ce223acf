/* Which inputs each output of a resize reads, and with what weights. Coordinates follow PyTorch's forward
 * kernels on CUDA, operation for operation, so that a rounding falls on the same side of a pixel's edge. */
#ifndef SB_OPS_RESIZE_TAPS_H
#define SB_OPS_RESIZE_TAPS_H

#include "core/status.h"
#include "numerics/gather/footprint.h"
#include "numerics/real.h"
#include "ops/resize/problem.h"

typedef struct {
    sb_taps taps; /* targets are inputs, and sources are outputs */
    sb_resize_mode mode;
    bool align_corners;
    sb_type weight_type, type; /* the second is the coordinates' precision */
    double ratio;              /* inputs for each output */
    double support;            /* how far the antialiasing filter reaches, in inputs */
} sb_resize_axis;

typedef struct {
    sb_resize_axis axis[SB_GATHER_AXES];
} sb_resize_axes;

SB_INLINE bool sb_resize_is_antialiased(sb_resize_mode mode) {
    return mode == SB_RESIZE_LINEAR_ANTIALIAS || mode == SB_RESIZE_CUBIC_ANTIALIAS;
}

SB_INLINE int64_t sb_resize_pixel(const sb_resize_axis *axis, double position) {
    return (int64_t)floor(position < axis->taps.targets - 1 ? position : axis->taps.targets - 1);
}

SB_INLINE sb_footprint sb_resize_footprint(const sb_resize_axis *axis, int32_t output) {
    sb_type type = axis->type;
    double corner = sb_round(type, output), middle = sb_round(type, corner + 0.5);
    sb_footprint print;
    if (axis->mode == SB_RESIZE_NEAREST || axis->mode == SB_RESIZE_NEAREST_EXACT) {
        print.position = sb_round(type, axis->ratio * (axis->mode == SB_RESIZE_NEAREST ? corner : middle));
        print.first = print.last = sb_resize_pixel(axis, print.position);
    } else if (sb_resize_is_antialiased(axis->mode)) {
        print.position = sb_round(type, axis->ratio * middle);
        double low = sb_round(type, sb_round(type, print.position - axis->support) + 0.5);
        double high = sb_round(type, sb_round(type, print.position + axis->support) + 0.5);
        print.first = sb_resize_pixel(axis, low > 0 ? low : 0);
        print.last =
            sb_clamp(sb_resize_pixel(axis, high - 1), print.first, print.first + axis->taps.span - 1);
    } else {
        print.position = axis->align_corners ? sb_round(type, axis->ratio * corner)
                                             : sb_real_fma(type, axis->ratio, middle, -0.5);
        if (axis->mode == SB_RESIZE_LINEAR && print.position < 0)
            print.position = 0;
        print.first = sb_resize_pixel(axis, print.position) - (axis->mode == SB_RESIZE_CUBIC);
        print.last = print.first + axis->taps.span - 1;
    }
    return print;
}

/* Weights are worked out in float64 and rounded once. Antialiasing weights are not yet normalised. */
SB_INLINE double sb_resize_weight(const sb_resize_axis *axis, const sb_footprint *print, int64_t input) {
    if (sb_resize_is_antialiased(axis->mode)) {
        double distance = fabs((double)input + 0.5 - print->position) / (axis->ratio > 1 ? axis->ratio : 1);
        return axis->mode == SB_RESIZE_CUBIC_ANTIALIAS ? sb_keys_cubic(-0.5, distance)
               : distance < 1                          ? 1 - distance
                                                       : 0;
    }
    if (axis->mode != SB_RESIZE_LINEAR && axis->mode != SB_RESIZE_CUBIC)
        return 1;
    int64_t pixel = print->first + (axis->mode == SB_RESIZE_CUBIC);
    double fraction = print->position - (double)pixel < 1 ? print->position - (double)pixel : 1;
    if (axis->mode == SB_RESIZE_LINEAR)
        return input == pixel ? 1 - fraction : fraction;
    return sb_keys_cubic(-0.75, (double)(input - pixel) - fraction);
}

/* Taps beyond an edge read the edge's pixel, so their weights are added to its own. */
SB_INLINE void sb_resize_fill_weights(const sb_resize_axis *axis, int32_t output, sb_footprint print) {
    int32_t edge = axis->taps.targets - 1;
    double total = sb_resize_is_antialiased(axis->mode) ? 0 : 1, merged = 0;
    for (int64_t tap = print.first; sb_resize_is_antialiased(axis->mode) && tap <= print.last; tap++)
        total += sb_resize_weight(axis, &print, tap);
    for (int64_t tap = print.first; tap <= print.last; tap++) {
        int32_t input = (int32_t)sb_clamp(tap, 0, edge);
        merged += sb_resize_weight(axis, &print, tap);
        if (tap == print.last || sb_clamp(tap + 1, 0, edge) != input) {
            sb_real_store(axis->weight_type, axis->taps.weights, sb_tap_row(&axis->taps, input) + output,
                          total != 0 && total != 1 ? merged / total : merged);
            merged = 0;
        }
    }
}

/* A table is filled by independent items: one for each output, and one for the axis's end. */
SB_INLINE int64_t sb_resize_item_count(const sb_resize_axis *axis) {
    return axis->taps.box ? 0 : axis->taps.sources + 1;
}

SB_INLINE void sb_resize_fill_item(const sb_resize_axis *axis, int32_t output) {
    int64_t inputs = axis->taps.targets;
    sb_footprint before = {0, -1, 0}, own = {inputs, inputs, 0};
    if (output > 0)
        before = sb_resize_footprint(axis, output - 1);
    if (output < axis->taps.sources) {
        own = sb_resize_footprint(axis, output);
        sb_resize_fill_weights(axis, output, own);
    }
    sb_mark_ranges(&axis->taps, output, before, own);
}

static inline sb_resize_axis sb_resize_plan_axis(const sb_resize_problem *problem, int number) {
    sb_resize_axis axis;
    memset(&axis, 0, sizeof axis);
    int64_t inputs = problem->grad_input.shape[SB_DEPTH + number];
    int64_t outputs = problem->grad_output.shape[SB_DEPTH + number];
    axis.mode = number < problem->unused_axes ? SB_RESIZE_NEAREST : problem->mode;
    axis.align_corners = problem->align_corners && number >= problem->unused_axes;
    axis.weight_type = sb_working_type(problem->grad_input.type);
    bool nearest = axis.mode == SB_RESIZE_NEAREST || axis.mode == SB_RESIZE_NEAREST_EXACT;
    sb_type type = axis.type = nearest ? SB_FLOAT32 : axis.weight_type;

    double factor = problem->scale_factors[number], skipped = axis.align_corners;
    double by_sizes = sb_round(type, (double)inputs - skipped) / sb_round(type, (double)outputs - skipped);
    axis.ratio = sb_round(type, axis.align_corners ? (outputs > 1 ? by_sizes : 0)
                                : factor > 0       ? 1 / factor
                                                   : by_sizes);

    bool cubic = axis.mode == SB_RESIZE_CUBIC || axis.mode == SB_RESIZE_CUBIC_ANTIALIAS;
    axis.support = (cubic ? 2 : 1) * (axis.ratio > 1 ? axis.ratio : 1);
    axis.taps.targets = (int32_t)inputs;
    axis.taps.sources = (int32_t)outputs;
    axis.taps.span = nearest ? 1 : cubic ? 4 : 2;
    if (sb_resize_is_antialiased(axis.mode))
        axis.taps.span = (int32_t)fmin(2 * ceil(axis.support) + 1, (double)inputs);
    return axis;
}

/* Nearest upsampling by a power of two rounds nowhere, so it needs no table. */
static inline int32_t sb_resize_box(const sb_resize_axis *axis) {
    int32_t box = axis->taps.sources / axis->taps.targets;
    bool exact = box * axis->taps.targets == axis->taps.sources && (box & (box - 1)) == 0 &&
                 axis->ratio * box == 1 && axis->taps.sources <= 1 << 23;
    return exact && (axis->mode == SB_RESIZE_NEAREST || axis->mode == SB_RESIZE_NEAREST_EXACT) ? box : 0;
}

/* Sizes the tables and takes their memory. grad_input is not empty. */
static inline sb_status sb_resize_plan(sb_call *call, const sb_resize_problem *problem, sb_resize_axes *axes,
                                       sb_gather *gather) {
    sb_taps *taps[SB_GATHER_AXES] = {&gather->depth, &gather->height, &gather->width};
    gather->source = problem->grad_output;
    gather->target = problem->grad_input;
    for (int number = 0; number < SB_GATHER_AXES; number++) {
        axes->axis[number] = sb_resize_plan_axis(problem, number);
        if (problem->grad_input.device.type == SB_DEVICE_CUDA)
            axes->axis[number].taps.box = sb_resize_box(&axes->axis[number]);
        sb_taps_take(call, &axes->axis[number].taps, problem->grad_input.type);
        *taps[number] = axes->axis[number].taps;
    }
    return sb_workspace_ready(call);
}

#endif
