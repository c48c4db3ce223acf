/* The filter gradient of a depthwise convolution, as all its kernels see it. Each tap of the filter is one
 * sum of an output channel, over the output's own rows and columns. */
#ifndef SB_OPS_CHANNELS_DEPTHWISE_H
#define SB_OPS_CHANNELS_DEPTHWISE_H

#include "core/status.h"
#include "core/walk.h"
#include "numerics/tree/columns.h"

enum { SB_DEPTHWISE_DEPTH = 64 };
enum { SB_IMAGE_DIM, SB_CHANNEL_DIM, SB_ROW_DIM, SB_COLUMN_DIM };

typedef struct {
    int64_t inputs, taps, stride, dilation, before;
} sb_filter_axis;

typedef struct {
    sb_view grad_output, input, grad_filter;
    int64_t multiplier;
    sb_filter_axis down, along;
    sb_columns columns; /* filled in by sb_depthwise_plan */
} sb_depthwise;

static inline void sb_depthwise_plan(sb_call *call, sb_depthwise *work) {
    const int64_t *shape = work->grad_output.shape;
    work->columns.images = shape[SB_IMAGE_DIM];
    work->columns.height = shape[SB_ROW_DIM];
    work->columns.width = shape[SB_COLUMN_DIM];
    work->columns.channels = shape[SB_CHANNEL_DIM];
    work->columns.sums = work->down.taps * work->along.taps;
    sb_columns_plan(call, work->input.type, SB_DEPTHWISE_DEPTH, &work->columns);
}

/* The input that a tap reads for an output. It may lie in the padding. */
SB_INLINE int64_t sb_tap_input(const sb_filter_axis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->before;
}

SB_INLINE bool sb_is_input(const sb_filter_axis *axis, int64_t input) {
    return input >= 0 && input < axis->inputs;
}

SB_INLINE int64_t sb_depthwise_offset(const sb_view *view, int64_t image, int64_t channel, int64_t y,
                                      int64_t x) {
    return image * view->stride[SB_IMAGE_DIM] + channel * view->stride[SB_CHANNEL_DIM] +
           y * view->stride[SB_ROW_DIM] + x * view->stride[SB_COLUMN_DIM];
}

/* The plain sum of one column. The padding has no terms, so an infinite gradient beside it makes no NaN. */
SB_INLINE double sb_depthwise_column(sb_type type, const sb_depthwise *work, sb_band band, int64_t channel,
                                     int64_t tap, int64_t x) {
    const sb_view *grad = &work->grad_output, *input = &work->input;
    int64_t input_x = sb_tap_input(&work->along, x, tap % work->along.taps);
    int64_t tap_y = tap / work->along.taps, input_channel = channel / work->multiplier;
    double sum = 0;
    if (!sb_is_input(&work->along, input_x))
        return 0;
    for (int64_t image = band.first_image; image < band.end_image; image++)
        for (int64_t y = band.first_row; y < band.end_row; y++) {
            int64_t input_y = sb_tap_input(&work->down, y, tap_y);
            if (!sb_is_input(&work->down, input_y))
                continue;
            int64_t offset = sb_depthwise_offset(input, image, input_channel, input_y, input_x);
            double factor = sb_real_load(type, grad->data, sb_depthwise_offset(grad, image, channel, y, x));
            sum = sb_real_fma(type, factor, sb_real_load(type, input->data, offset), sum);
        }
    return sum;
}

/* The Tree's rows are in the filter's logical order. */
SB_INLINE void sb_depthwise_store(const sb_view *filter, const sb_walk *order, int64_t row, double sum) {
    sb_real_store(filter->type, filter->data, sb_walk_offsets(order, row).source, sum);
}

#endif
