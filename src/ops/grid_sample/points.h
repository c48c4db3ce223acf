/* The backward pass of sampling images at points, which grid_sample and the deformable convolution share.
 *
 * In linear mode a point lies in one cell: the square or cube between 4 or 8 pixels, which are its corners.
 * The points are sorted by cell, once for all corners and channels. A pixel then sums over the cells around
 * it in row-major order, and over each cell's points in their own order: from +0, with one fma for a term. A
 * hot cell, one with more than SB_SCATTER_CHUNK points, is summed apart in the order of scatter.h, and added.
 *
 * Axis 0 is x, the fastest, both of an image and of its points. */
#ifndef SB_OPS_GRID_SAMPLE_POINTS_H
#define SB_OPS_GRID_SAMPLE_POINTS_H

#include <samebits/ops/deform_conv.h>
#include <samebits/ops/grid_sample.h>

#include "core/status.h"
#include "numerics/scatter/weighted.h"

enum { SB_MAX_AXES = 3, SB_MAX_CORNERS = 8, SB_CHANNEL_PACK = 4 };

/* A tensor's strides. `data` is NULL if it is absent or empty. The coordinates' channels are their axes. */
typedef struct {
    char *data;
    int64_t batch, group, channel, axis[SB_MAX_AXES];
} sb_strided;

/* An image is one group of channels of one batch entry, and has points of its own. */
typedef struct {
    sb_type type;
    int axes;
    sb_grid_mode mode;
    sb_grid_padding padding;
    bool align_corners;
    bool is_deformed; /* coordinates are offsets from the window's taps, which lie along the points' axis 2 */
    sb_deform_window window;

    int64_t batch, groups, channels;
    int64_t size[SB_MAX_AXES], extent[SB_MAX_AXES]; /* of an image, and of its points; 1 where unused */
    int64_t pixels, cells, points;                  /* in one image */
    int64_t pitch[SB_MAX_AXES];                     /* from a cell's number to its neighbour's */

    sb_strided input, grad_input;
    sb_strided grad_output, output, coordinates, grad_coordinates, mask, grad_mask;
} sb_points;

/* A point, or a pixel. */
typedef struct {
    uint32_t batch, group, at[SB_MAX_AXES];
} sb_spot;

/* `number` counts in row-major order, through images of `shape`. */
SB_INLINE sb_spot sb_spot_of(const sb_points *points, const int64_t *shape, uint32_t number) {
    sb_spot spot;
    SB_UNROLL
    for (int axis = 0; axis < SB_MAX_AXES; axis++) {
        spot.at[axis] = number % (uint32_t)shape[axis];
        number /= (uint32_t)shape[axis];
    }
    spot.group = number % (uint32_t)points->groups;
    spot.batch = number / (uint32_t)points->groups;
    return spot;
}

SB_INLINE int64_t sb_image_offset(const sb_strided *tensor, sb_spot spot) {
    return spot.batch * tensor->batch + spot.group * tensor->group;
}

SB_INLINE int64_t sb_spot_offset(const sb_strided *tensor, sb_spot spot) {
    return sb_image_offset(tensor, spot) + spot.at[0] * tensor->axis[0] + spot.at[1] * tensor->axis[1] +
           spot.at[2] * tensor->axis[2];
}

SB_INLINE int64_t sb_image_count(const sb_points *points) {
    return points->batch * points->groups;
}

/* Bit a of a corner says that it is on the cell's high side along axis a. This is how far it lies from
 * corner 0, given the step along each axis. */
SB_INLINE int64_t sb_corner_step(const int64_t *steps, int corner) {
    return (corner & 1 ? steps[0] : 0) + (corner & 2 ? steps[1] : 0) + (corner & 4 ? steps[2] : 0);
}

/* The cell whose corner 0 this pixel is. Cells begin one pixel outside the image. */
SB_INLINE int64_t sb_cell_after(const sb_points *points, sb_spot pixel) {
    int64_t cell = pixel.at[0] + 1 + (pixel.at[1] + 1) * points->pitch[1];
    return points->axes == 3 ? cell + (pixel.at[2] + 1) * points->pitch[2] : cell;
}

/* Whether anything is wanted that needs the input's values. */
SB_INLINE bool sb_points_read_input(const sb_points *points) {
    return points->grad_coordinates.data || points->grad_mask.data || points->output.data;
}

/* Runs `kernel` on slices of the batch, which bounds scratch memory, and on a CPU keeps it in the caches. In
 * a slice, the points and the cells of all images can be numbered in 31 bits. No slice needs more memory than
 * the first. */
static inline sb_status sb_points_in_slices(sb_call *call, const sb_points *points, bool on_cpu,
                                            sb_kernel *kernel) {
    enum { SLICE_ITEMS = 1 << 25, CACHED_ITEMS = 1 << 15, CUBIC_TAPS = 16 };
    int64_t entries = points->points * (points->mode == SB_GRID_CUBIC ? CUBIC_TAPS : 1);
    int64_t items = points->groups * sb_max(entries, points->cells), step = sb_max(SLICE_ITEMS / items, 1);
    if (on_cpu)
        step = sb_min(step, call->threads * sb_max(CACHED_ITEMS / items, 1));
    size_t most_used = 0;
    for (int64_t first = 0; first < points->batch; first += step) {
        sb_points slice = *points;
        slice.batch = sb_min(step, points->batch - first);
        sb_strided *tensors[] = {&slice.input,  &slice.grad_input,  &slice.grad_output,
                                 &slice.output, &slice.coordinates, &slice.grad_coordinates,
                                 &slice.mask,   &slice.grad_mask};
        for (size_t i = 0; i < SB_COUNT_OF(tensors); i++)
            if (tensors[i]->data)
                tensors[i]->data += first * tensors[i]->batch * sb_type_size(points->type);
        call->workspace_used = 0;
        SB_TRY(kernel(call, &slice));
        most_used = call->workspace_used > most_used ? call->workspace_used : most_used;
    }
    call->workspace_used = most_used;
    return SB_OK;
}

/* `problem` is an sb_points. The CUDA library exports sb_points_cuda. */
sb_kernel sb_points_reference, SB_EACH_ISA(sb_points_simd);

/* These take one slice. */
sb_kernel sb_points_reference_float32, sb_points_reference_float64, sb_points_linear_cuda;

/* In linear mode on a GPU: the input's gradient alone, without a sort. */
bool sb_points_are_few(const sb_points *points);
void sb_points_sum_few_cuda(const sb_call *call, const sb_points *points);

#endif
