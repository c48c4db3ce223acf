/* Linear mode, where an image has too few points for a hot cell, as in a correlation lookup. No sort is
 * needed: a warp keeps a band of one channel's pixels in shared memory, and adds to it corner after corner.
 */
#include "core/divisor.cuh"
#include "numerics/element.cuh"
#include "ops/grid_sample/arithmetic.h"

enum { WARPS = 4, BAND_BYTES = 8192, POINTS_OF_LANE = SB_SCATTER_CHUNK / SB_WARP };

typedef struct {
    sb_points points;
    sb_divisor bands, channels;
    int64_t warps, pixel_step[SB_MAX_AXES];
} band_plan;

template <typename real> struct term {
    int64_t slot;    /* of corner 0, from the band's first pixel */
    unsigned inside; /* the corners that are pixels */
    int turn;        /* how many lower lanes have a point in the same cell */
    real grad, fraction[SB_MAX_AXES];
};

template <typename real, int Axes>
SB_DEVICE term<real> term_of(const band_plan *plan, int64_t image, int64_t channel, int number,
                             int64_t first_pixel) {
    const sb_points *points = &plan->points;
    term<real> found = {-first_pixel};
    int32_t cell = -1, low[Axes];
    if (number < points->points) {
        sb_spot point = sb_spot_of(points, points->extent, (uint32_t)(image * points->points + number));
        real slope[Axes];
        int64_t in_input,
            in_grads = sb_spot_offset(&points->grad_output, point) + channel * points->grad_output.channel;
        found.grad = (real)sb_mask_at(points->type, points, point) *
                     (real)sb_real_load(points->type, points->grad_output.data, in_grads);
        cell = sb_find_cell(points->type, Axes, points, point, low, found.fraction, slope);
        found.inside = sb_corners_inside(Axes, points, point, cell, low, &in_input);
        SB_UNROLL
        for (int axis = 0; axis < Axes; axis++)
            found.slot += low[axis] * plan->pixel_step[axis];
    }
    found.turn = __popc(__match_any_sync(SB_WHOLE_WARP, cell) & ((1u << threadIdx.x % SB_WARP) - 1));
    return found;
}

template <typename real, int Axes>
SB_DEVICE void add_corner(const band_plan *plan, const term<real> *own, int corner, real *sums, int pixels) {
    int64_t slot = own->slot + sb_corner_step(plan->pixel_step, corner);
    int turn = own->inside >> corner & 1 && slot >= 0 && slot < pixels ? own->turn : -1;
    real weight = sb_corner_weight(Axes, own->fraction, corner);
    while (__any_sync(SB_WHOLE_WARP, turn >= 0)) {
        if (turn-- == 0)
            sums[slot] = fma(weight, own->grad, sums[slot]);
        __syncwarp();
    }
}

template <sb_type Type>
SB_DEVICE void store_band(char *target, int64_t offset, const sb_real<Type> *sums, int pixels) {
#pragma unroll 4
    for (int slot = threadIdx.x % SB_WARP; slot < pixels; slot += SB_WARP)
        sb_write_pack<Type, 1>((sb_stored<Type> *)target + offset + slot, sums + slot);
}

template <typename real, int Axes>
static __global__ void __launch_bounds__(WARPS *SB_WARP) sum_bands(const __grid_constant__ band_plan plan) {
    enum { BAND = BAND_BYTES / sizeof(real) };
    __shared__ real bands[WARPS][BAND];
    const sb_points *points = &plan.points;
    real *sums = bands[threadIdx.x / SB_WARP];
    int lane = threadIdx.x % SB_WARP;
    SB_EACH_THREAD_ITEM(item, plan.warps * SB_WARP) {
        int64_t image = item / SB_WARP, first_pixel = sb_split_off(&image, &plan.bands) * BAND;
        int64_t channel = sb_split_off(&image, &plan.channels);
        int pixels = (int)sb_min(BAND, points->pixels - first_pixel);
        term<real> terms[POINTS_OF_LANE] = {};
        SB_UNROLL
        for (int i = 0; i < POINTS_OF_LANE; i++)
            if (i * SB_WARP < points->points)
                terms[i] = term_of<real, Axes>(&plan, image, channel, i * SB_WARP + lane, first_pixel);
#pragma unroll 4
        for (int slot = lane; slot < pixels; slot += SB_WARP)
            sums[slot] = 0;
        __syncwarp();
        SB_UNROLL
        for (int corner = (1 << Axes) - 1; corner >= 0; corner--) {
            SB_UNROLL
            for (int i = 0; i < POINTS_OF_LANE; i++)
                if (i * SB_WARP < points->points)
                    add_corner<real, Axes>(&plan, &terms[i], corner, sums, pixels);
        }
        const sb_strided *target = &points->grad_input;
        sb_spot spot = {(uint32_t)image / (uint32_t)points->groups,
                        (uint32_t)image % (uint32_t)points->groups};
        int64_t offset = sb_image_offset(target, spot) + channel * target->channel + first_pixel;
        if constexpr (sizeof(real) == sizeof(double))
            store_band<SB_FLOAT64>(target->data, offset, sums, pixels);
        else if (points->type == SB_FLOAT32)
            store_band<SB_FLOAT32>(target->data, offset, sums, pixels);
        else if (points->type == SB_BFLOAT16)
            store_band<SB_BFLOAT16>(target->data, offset, sums, pixels);
        else
            store_band<SB_FLOAT16>(target->data, offset, sums, pixels);
    }
}

bool sb_points_are_few(const sb_points *points) {
    bool planes_are_dense = true;
    int64_t step = 1;
    for (int axis = 0; axis < points->axes; step *= points->size[axis++])
        planes_are_dense &= points->size[axis] == 1 || points->grad_input.axis[axis] == step;
    return points->grad_input.data && points->points <= SB_SCATTER_CHUNK && planes_are_dense;
}

void sb_points_sum_few_cuda(const sb_call *call, const sb_points *points) {
    int64_t bands = sb_ceil_div(points->pixels, BAND_BYTES / sb_type_size(sb_working_type(points->type)));
    band_plan plan = {*points,
                      sb_divisor_of(bands),
                      sb_divisor_of(points->channels),
                      sb_image_count(points) * points->channels * bands,
                      {1, points->size[0], points->size[0] * points->size[1]}};
    auto kernel = points->type == SB_FLOAT64
                      ? (points->axes == 2 ? sum_bands<double, 2> : sum_bands<double, 3>)
                      : (points->axes == 2 ? sum_bands<float, 2> : sum_bands<float, 3>);
    kernel<<<sb_grid(sb_ceil_div(plan.warps, WARPS)), WARPS * SB_WARP, 0, sb_stream(call)>>>(plan);
}
