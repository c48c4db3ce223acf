/* A warp keeps its band in shared memory, and takes a box's bins 32 at a time. */
#include "core/divisor.cuh"
#include "numerics/element.cuh"
#include "numerics/scatter/in_turns.cuh"
#include "ops/boxes/roi_pool.h"
#include "ops/boxes/warps.cuh"

/* AHEAD rounds of bins are loaded before the first is added. */
enum { BAND = 1024, AHEAD = 4 };

typedef struct {
    sb_box_problem problem;
    sb_box_span *spans;
    int32_t bins, pixels;
    bool is_even; /* the planes of all three tensors */
    int64_t box_size, warps;
    sb_divisor bands, channels, bins_divisor;
} pool_plan;

/* -1 for none. */
SB_DEVICE int32_t pixel_in_image(const pool_plan *plan, int64_t argmax) {
    return (uint64_t)argmax < (uint64_t)plan->pixels ? (int32_t)argmax : -1;
}

/* A call is dense if its source and argmax are row-major and the argmax is int32, as torchvision has them.
 * One offset then serves both. */
SB_DEVICE int32_t dense_pixel_of(const pool_plan *plan, int64_t offset) {
    return pixel_in_image(plan, __ldg((const int32_t *)plan->problem.argmax.data + offset));
}

SB_DEVICE int32_t pixel_of(const pool_plan *plan, int64_t box, int64_t channel, int32_t bin) {
    const sb_view *argmax = &plan->problem.argmax;
    int64_t offset =
        sb_box_plane_offset(argmax, box, channel) + sb_box_offset_in_plane(argmax, plan->is_even, bin);
    return pixel_in_image(plan, sb_load_index(argmax->type, argmax->data, offset));
}

template <bool Dense>
static __global__ void find_spans(const __grid_constant__ pool_plan plan, uint32_t *status_word) {
    __shared__ uint32_t first, end;
    for (int64_t box = blockIdx.x; box < sb_box_count(&plan.problem); box += gridDim.x) {
        uint32_t own_first = INT32_MAX, own_end = 0;
        if (threadIdx.x == 0) {
            first = own_first;
            end = own_end;
        }
        __syncthreads();
#pragma unroll 8
        for (int64_t item = threadIdx.x; item < plan.box_size; item += SB_BLOCK) {
            int64_t channel = item;
            int32_t bin = Dense ? 0 : (int32_t)sb_split_off(&channel, &plan.bins_divisor);
            uint32_t pixel = (uint32_t)(Dense ? dense_pixel_of(&plan, box * plan.box_size + item)
                                              : pixel_of(&plan, box, channel, bin));
            own_first = min(own_first, pixel);
            own_end = max(own_end, pixel + 1);
        }
        atomicMin(&first, own_first);
        atomicMax(&end, own_end);
        __syncthreads();
        if (threadIdx.x == 0)
            plan.spans[box] = {sb_box_image_or_report(&plan.problem, box, status_word),
                               {(int32_t)first, (int32_t)end}};
    }
}

/* `hits` marks the boxes from `first` on that reach the band. */
template <sb_type Type, bool Dense>
SB_DEVICE void add_boxes(const pool_plan *plan, int64_t first, uint32_t hits, int64_t channel,
                         int32_t first_pixel, double *sums, uint32_t *buckets) {
    const sb_view *source = &plan->problem.grad_output;
    for (int32_t done = 0; hits;) {
        int32_t pixels[AHEAD];
        sb_real<Type> terms[AHEAD];
        SB_UNROLL
        for (int round = 0; round < AHEAD; round++) {
            int64_t box = first + __ffs(hits) - 1;
            int32_t bin = done + threadIdx.x % SB_WARP;
            pixels[round] = -1;
            terms[round] = 0;
            if (hits && bin < plan->bins) {
                int64_t offset = Dense ? box * plan->box_size + channel * plan->bins + bin
                                       : sb_box_plane_offset(source, box, channel) +
                                             sb_box_offset_in_plane(source, plan->is_even, bin);
                pixels[round] = Dense ? dense_pixel_of(plan, offset) : pixel_of(plan, box, channel, bin);
                sb_read_pack<Type, 1>((const sb_stored<Type> *)source->data + offset, &terms[round]);
            }
            done += SB_WARP;
            if (done >= plan->bins) {
                done = 0;
                hits &= hits - 1;
            }
        }
        SB_UNROLL
        for (int round = 0; round < AHEAD; round++) {
            uint32_t place = (uint32_t)(pixels[round] - first_pixel);
            if (__any_sync(SB_WHOLE_WARP, place < BAND))
                sb_add_in_turns<double>(sums, buckets, place < BAND ? (int)place : -1, terms[round]);
        }
    }
}

template <sb_type Type, bool Dense>
static __global__ void __launch_bounds__(SB_BOX_BLOCK) sum_bands(const __grid_constant__ pool_plan plan) {
    __shared__ double all_sums[SB_BOX_WARPS][BAND];
    __shared__ uint32_t all_buckets[SB_BOX_WARPS][SB_TURN_BUCKETS];
    const sb_view *target = &plan.problem.image;
    double *sums = all_sums[threadIdx.x / SB_WARP];
    int64_t boxes = sb_box_count(&plan.problem);
    int lane = threadIdx.x % SB_WARP;
    uint32_t *buckets = all_buckets[threadIdx.x / SB_WARP];
    for (int i = lane; i < SB_TURN_BUCKETS; i += SB_WARP)
        buckets[i] = 0;
    SB_BOX_EACH_WARP_ITEM(warp, plan.warps) {
        int64_t image = warp;
        int32_t begin = (int32_t)sb_split_off(&image, &plan.bands) * BAND;
        int64_t channel = sb_split_off(&image, &plan.channels);
        sb_box_range band = {begin, min(begin + BAND, plan.pixels)};
        for (int place = lane; place < BAND; place += SB_WARP)
            sums[place] = 0;
        __syncwarp();
        for (int64_t first = 0; first < boxes; first += SB_WARP) {
            bool hit = first + lane < boxes && sb_box_span_meets(plan.spans[first + lane], image, band);
            add_boxes<Type, Dense>(&plan, first, __ballot_sync(SB_WHOLE_WARP, hit), channel, begin, sums,
                                   buckets);
        }
        sb_stored<Type> *to = (sb_stored<Type> *)target->data + sb_box_plane_offset(target, image, channel);
        for (int32_t pixel = begin + lane; pixel < band.end; pixel += SB_WARP) {
            sb_real<Type> sum = (sb_real<Type>)sums[pixel - begin];
            sb_write_pack<Type, 1>(to + sb_box_offset_in_plane(target, plan.is_even, pixel), &sum);
        }
    }
}

template <sb_type Type> static void launch_sums(const sb_call *call, const pool_plan *plan, bool is_dense) {
    auto kernel = is_dense ? sum_bands<Type, true> : sum_bands<Type, false>;
    kernel<<<sb_box_grid(plan->warps), SB_BOX_BLOCK, 0, sb_stream(call)>>>(*plan);
}

static bool is_row_major(const sb_view *view) {
    int64_t stride = 1;
    for (int dim = view->rank - 1; dim >= 0; stride *= view->shape[dim--])
        if (view->shape[dim] > 1 && view->stride[dim] != stride)
            return false;
    return true;
}

SB_API sb_status sb_roi_pool_backward_cuda(sb_call *call, const void *untyped) {
    pool_plan plan;
    plan.problem = *(const sb_box_problem *)untyped;
    const sb_view *source = &plan.problem.grad_output, *target = &plan.problem.image;
    if (target->count == 0)
        return SB_OK;
    int64_t boxes = sb_box_count(&plan.problem);
    plan.spans = (sb_box_span *)sb_workspace_take(call, boxes, sizeof(sb_box_span));
    SB_TRY(sb_workspace_ready(call));
    plan.bins = (int32_t)sb_box_plane(source);
    plan.pixels = (int32_t)sb_box_plane(target);
    plan.is_even = sb_box_plane_is_even(source) && sb_box_plane_is_even(&plan.problem.argmax) &&
                   sb_box_plane_is_even(target);
    plan.bands = sb_divisor_of(sb_ceil_div(plan.pixels, BAND));
    plan.channels = sb_divisor_of(target->shape[SB_BOX_CHANNEL]);
    plan.bins_divisor = sb_divisor_of(plan.bins);
    plan.warps = target->count / plan.pixels * plan.bands.value;
    plan.box_size = plan.channels.value * plan.bins;
    const sb_view *argmax = &plan.problem.argmax;
    bool is_dense = argmax->type == SB_INT32 && is_row_major(argmax) && is_row_major(source);
    auto spans_kernel = is_dense ? find_spans<true> : find_spans<false>;
    if (boxes > 0)
        spans_kernel<<<sb_grid(boxes), SB_BLOCK, 0, sb_stream(call)>>>(plan, call->status_word);
    SB_WITH_FLOAT_TYPE(target->type, launch_sums, call, &plan, is_dense);
    return SB_OK;
}
