/* Which inputs each output reads, and with what weights. Coordinates follow TensorFlow's CPU kernels,
 * operation for operation and in float32 whatever the dtype. */
#ifndef SB_OPS_IMAGE_RESIZE_TAPS_H
#define SB_OPS_IMAGE_RESIZE_TAPS_H

#include "core/status.h"
#include "numerics/real.h"
#include "ops/image_resize/filters.h"

typedef struct {
    sb_taps taps; /* targets are inputs, and sources are outputs */
    sb_image_rule rule;
    sb_type weight_type;
    double ratio;          /* inputs for each output */
    double shift;          /* where the outputs begin, in inputs */
    double reach, squeeze; /* a filter's radius in inputs, and what turns a distance into its argument */
} sb_image_axis;

typedef struct {
    sb_image_axis axis[SB_GATHER_AXES];
} sb_image_axes;

SB_INLINE double sb_single(double value) {
    return sb_round(SB_FLOAT32, value);
}

/* An output whose centre is off the image reads nothing. */
SB_INLINE sb_footprint sb_filter_footprint(const sb_image_axis *axis, double position) {
    int64_t inputs = axis->taps.targets;
    sb_footprint print = {0, -1, position};
    if (position > sb_single((double)inputs)) {
        print.first = inputs;
        print.last = inputs - 1;
    } else if (position >= 0) {
        double low = ceil(sb_single(sb_single(position - axis->reach) - 0.5));
        double high = floor(sb_single(sb_single(position + axis->reach) - 0.5));
        print.first = sb_clamp((int64_t)low, 0, inputs - 1);
        print.last = sb_clamp((int64_t)high, print.first, sb_min(print.first + axis->taps.span, inputs) - 1);
    }
    return print;
}

/* Bilinear and bicubic footprints keep the fraction of a pixel as their position. */
SB_INLINE sb_footprint sb_image_footprint(const sb_image_axis *axis, int32_t output) {
    const sb_image_rule *rule = &axis->rule;
    bool centred = rule->filtered || rule->half_pixel_centers;
    double position = sb_single(sb_single(sb_single(output) + (centred ? 0.5 : 0)) * axis->ratio);
    if (rule->filtered)
        return sb_filter_footprint(axis, sb_single(position + axis->shift));
    if (rule->method == SB_IMAGE_NEAREST)
        position += rule->align_corners ? 0.5 : 0;
    else if (centred)
        position = sb_single(position - 0.5);
    int64_t pixel = sb_min((int64_t)floor(position), axis->taps.targets - 1);
    sb_footprint print = {pixel, pixel, fmin(sb_single(position - (double)pixel), 1.0)};
    if (rule->method == SB_IMAGE_BILINEAR) {
        print.last += print.position > 0;
    } else if (rule->method == SB_IMAGE_BICUBIC) {
        print.first -= 1;
        print.last += 2;
        /* TensorFlow reads its weights from a table with this many steps to a pixel. */
        print.position = rint(print.position * 1024) / 1024;
    }
    return print;
}

SB_INLINE bool sb_image_is_normalised(const sb_image_rule *rule) {
    return rule->filtered || (rule->method == SB_IMAGE_BICUBIC && rule->half_pixel_centers);
}

SB_INLINE double sb_image_weight(const sb_image_axis *axis, const sb_footprint *print, int64_t input) {
    const sb_image_rule *rule = &axis->rule;
    if (rule->filtered) {
        double offset = sb_single(sb_single(sb_single((double)input) + 0.5) - print->position);
        return sb_filter_weight(rule->filter, fabs(sb_single(offset * axis->squeeze)));
    }
    if (rule->method == SB_IMAGE_NEAREST)
        return 1;
    if (rule->method == SB_IMAGE_BILINEAR)
        return input == print->first ? 1 - print->position : print->position;
    double distance = (double)(input - print->first - 1) - print->position;
    if (!rule->half_pixel_centers)
        return sb_keys_cubic(-0.75, distance);
    return input >= 0 && input < axis->taps.targets ? sb_keys_cubic(-0.5, distance) : 0;
}

/* Taps beyond an edge read the edge's pixel, so their weights are added to its own. */
SB_INLINE void sb_image_fill_weights(const sb_image_axis *axis, int32_t output, sb_footprint print) {
    int32_t edge = axis->taps.targets - 1;
    bool normalised = sb_image_is_normalised(&axis->rule);
    double total = normalised ? 0 : 1, merged = 0;
    for (int64_t tap = print.first; normalised && tap <= print.last; tap++)
        total += sb_image_weight(axis, &print, tap);
    for (int64_t tap = print.first; tap <= print.last; tap++) {
        int32_t input = (int32_t)sb_clamp(tap, 0, edge);
        merged += sb_image_weight(axis, &print, tap);
        if (tap == print.last || sb_clamp(tap + 1, 0, edge) != input) {
            sb_real_store(axis->weight_type, axis->taps.weights, sb_tap_row(&axis->taps, input) + output,
                          total != 0 ? merged / total : 0);
            merged = 0;
        }
    }
}

/* A table is filled by independent items: one for each output, and one for the axis's end. */
SB_INLINE void sb_image_fill_item(const sb_image_axis *axis, int32_t output) {
    sb_footprint before = {0, -1, 0}, own = {axis->taps.targets, axis->taps.targets, 0};
    if (output > 0)
        before = sb_image_footprint(axis, output - 1);
    if (output < axis->taps.sources) {
        own = sb_image_footprint(axis, output);
        sb_image_fill_weights(axis, output, own);
    }
    sb_mark_ranges(&axis->taps, output, before, own);
}

static inline sb_image_axis sb_image_plan_axis(const sb_image_problem *problem, int number) {
    sb_image_axis axis;
    memset(&axis, 0, sizeof axis);
    int64_t inputs = problem->grad_image.shape[SB_DEPTH + number];
    int64_t outputs = problem->grad_output.shape[SB_DEPTH + number];
    /* An image has no depth, so that axis stays a nearest resize from 1 to 1. */
    if (number > 0)
        axis.rule = problem->rule;
    axis.weight_type = sb_working_type(problem->grad_image.type);
    axis.taps.targets = (int32_t)inputs;
    axis.taps.sources = (int32_t)outputs;
    if (axis.rule.filtered) {
        axis.ratio = sb_single(1 / sb_single(problem->scale[number]));
        axis.shift = sb_single(-axis.ratio * sb_single(problem->translation[number]));
        double stretch = axis.rule.antialias && axis.ratio > 1 ? axis.ratio : 1;
        axis.reach = sb_single(sb_filter_radius(axis.rule.filter) * stretch);
        axis.squeeze = sb_single(1 / stretch);
        axis.taps.span = (int32_t)fmin(2 * ceil(axis.reach) + 1, (double)inputs);
    } else {
        int skipped = axis.rule.align_corners && outputs > 1;
        axis.ratio =
            sb_single(sb_single((double)(inputs - skipped)) / sb_single((double)(outputs - skipped)));
        axis.taps.span = axis.rule.method == SB_IMAGE_BICUBIC    ? 4
                         : axis.rule.method == SB_IMAGE_BILINEAR ? 2
                                                                 : 1;
    }
    return axis;
}

/* Sizes the tables and takes their memory. grad_image is not empty. */
static inline sb_status sb_image_plan(sb_call *call, const sb_image_problem *problem, sb_image_axes *axes,
                                      sb_gather *gather) {
    sb_taps *taps[SB_GATHER_AXES] = {&gather->depth, &gather->height, &gather->width};
    gather->source = problem->grad_output;
    gather->target = problem->grad_image;
    for (int number = 0; number < SB_GATHER_AXES; number++) {
        axes->axis[number] = sb_image_plan_axis(problem, number);
        sb_taps_take(call, &axes->axis[number].taps, problem->grad_image.type);
        *taps[number] = axes->axis[number].taps;
    }
    return sb_workspace_ready(call);
}

#endif
