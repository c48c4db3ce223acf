/* A warp keeps one tile of the target in shared memory, and goes in order through the sources that can reach
 * it. How far they reach is measured from the indices first, unless a tile holds whole planes. */
#include "numerics/element.cuh"
#include "numerics/gather/places.cuh"
#include "numerics/scatter/in_turns.cuh"
#include "ops/pool/maximum.h"

/* A tile is a box of channels and pixels. Its sides are listed in the order of memory, the slowest first. */
enum { SIDES = 4, TILE = 2048, PACK = 4, MEASURED_PLANES = 8, BATCHES_IN_FLIGHT = 4 };

/* A row up to this length is never cut between tiles. */
enum { SHORT_ROW = 96 };

/* Most GPUs hold no more than 16 blocks on a multiprocessor. */
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ >= 890
#define RESIDENT_TILES 24
#else
#define RESIDENT_TILES 16
#endif

/* On each axis, how far a source can lie from the one that is level with its target. */
typedef struct {
    int32_t behind[SB_GATHER_AXES], ahead[SB_GATHER_AXES];
} reach;

typedef struct {
    sb_maximum_problem problem;
    uint32_t *status_word;
    reach *measured;                /* NULL if tiles hold whole planes */
    uint64_t slope[SB_GATHER_AXES]; /* sources for each target, times 2^32 */
    sb_divisor width, height, side[SIDES], tiles_along[SIDES];
    int64_t tiles;
    int size;
    bool in_packs;
} tile_plan;

SB_INLINE constexpr int dim_of(bool channels_last, int side) {
    return SB_CHANNEL + (side + channels_last) % SIDES;
}

/* With fewer than three axes, the first ones have length 1. */
SB_INLINE constexpr bool is_used(int axes, int dim) {
    return dim == SB_CHANNEL || dim > SB_WIDTH - axes;
}

SB_DEVICE int32_t level_with(const tile_plan *plan, int axis, int32_t target) {
    return (int32_t)((uint32_t)target * plan->slope[axis] >> 32);
}

/* One branch for all the loads: with one for each, each load would wait for the one before. */
template <int Count> SB_DEVICE void load_indices(const sb_view *view, const int64_t *at, int64_t *indices) {
    if (view->type == SB_INT64) {
        SB_UNROLL
        for (int i = 0; i < Count; i++)
            indices[i] = ((const int64_t *)view->data)[at[i]];
    } else {
        SB_UNROLL
        for (int i = 0; i < Count; i++)
            indices[i] = __ldg((const int32_t *)view->data + at[i]);
    }
}

/* False if the index names no pixel. */
template <int Axes> SB_DEVICE bool find_pixel(const tile_plan *plan, int64_t index, int32_t *coordinates) {
    int32_t pixel = sb_chosen_pixel(index, plan->problem.pixels, plan->problem.policy);
    if (pixel == SB_NO_PIXEL && plan->problem.policy == SB_INDEX_ERROR)
        *plan->status_word = SB_BAD_INDEX;
    uint32_t row = Axes > 1 ? sb_quotient(pixel, &plan->width) : 0;
    coordinates[0] = Axes > 2 ? sb_quotient(row, &plan->height) : 0;
    coordinates[1] = row - coordinates[0] * (uint32_t)plan->height.value;
    coordinates[2] = pixel - row * (uint32_t)plan->width.value;
    return pixel != SB_NO_PIXEL;
}

static __global__ void __launch_bounds__(SB_BLOCK)
    measure_reach(const __grid_constant__ tile_plan plan, const __grid_constant__ sb_places places) {
    __shared__ int32_t block_reach[2 * SB_GATHER_AXES];
    const sb_view *view = &plan.problem.indices;
    if (threadIdx.x < 2 * SB_GATHER_AXES)
        block_reach[threadIdx.x] = 0;
    __syncthreads();
    reach own = {{0}, {0}};
    SB_EACH_THREAD_ITEM(item, places.count) {
        sb_place place = sb_place_at(&places, item);
        int64_t indices[MEASURED_PLANES], at[MEASURED_PLANES] = {sb_place_offset(view, &place)};
        const int64_t step = places.member_step * view->stride[SB_CHANNEL];
        SB_UNROLL
        for (int i = 1; i < MEASURED_PLANES; i++)
            at[i] = at[i - 1] + (sb_has_member(&places, &place, i) ? step : 0);
        load_indices<MEASURED_PLANES>(view, at, indices);
        const int32_t source[] = {place.z, place.y, place.x};
        SB_UNROLL
        for (int i = 0; i < MEASURED_PLANES; i++) {
            int32_t target[SB_GATHER_AXES];
            if (!find_pixel<SB_GATHER_AXES>(&plan, indices[i], target))
                continue;
            SB_UNROLL
            for (int axis = 0; axis < SB_GATHER_AXES; axis++) {
                int32_t lead = source[axis] - level_with(&plan, axis, target[axis]);
                own.behind[axis] = max(own.behind[axis], -lead);
                own.ahead[axis] = max(own.ahead[axis], lead);
            }
        }
    }
    SB_UNROLL
    for (int axis = 0; axis < SB_GATHER_AXES; axis++) {
        atomicMax(&block_reach[axis], own.behind[axis]);
        atomicMax(&block_reach[SB_GATHER_AXES + axis], own.ahead[axis]);
    }
    __syncthreads();
    if (threadIdx.x < 2 * SB_GATHER_AXES)
        atomicMax((int32_t *)plan.measured + threadIdx.x, block_reach[threadIdx.x]);
}

/* One lane's way through a box of sources, SB_WARP at a step. It is over once at[0] reaches length[0]. */
typedef struct {
    uint32_t at[SIDES], step[SIDES], length[SIDES];
} box_walk;

template <int Axes> SB_DEVICE void start_walk(box_walk *walk) {
    uint32_t at = threadIdx.x, step = SB_WARP;
    SB_UNROLL
    for (int side = SIDES - 1; side > 0; side--) {
        if (!is_used(Axes, dim_of(false, side)))
            continue;
        /* Exact, as the dividends are at most SB_WARP. */
        float inverse = __frcp_rn((float)walk->length[side]);
        uint32_t at_above = (uint32_t)((at + 0.5f) * inverse),
                 step_above = (uint32_t)((step + 0.5f) * inverse);
        walk->at[side] = at - at_above * walk->length[side];
        walk->step[side] = step - step_above * walk->length[side];
        at = at_above;
        step = step_above;
    }
    walk->at[0] = at;
    walk->step[0] = step;
}

template <int Axes> SB_DEVICE void advance(box_walk *walk) {
    bool carry = false;
    SB_UNROLL
    for (int side = SIDES - 1; side >= 0; side--) {
        if (!is_used(Axes, dim_of(false, side)))
            continue;
        walk->at[side] += walk->step[side] + carry;
        carry = side > 0 && walk->at[side] >= walk->length[side];
        walk->at[side] -= carry ? walk->length[side] : 0;
    }
}

template <sb_type Type, bool ChannelsLast, int Axes>
SB_DEVICE void add_sources(const tile_plan *plan, int64_t batch, const int64_t *corner, const int *extent,
                           sb_real<Type> *sums, uint32_t *buckets) {
    const sb_view *source = &plan->problem.source, *indices = &plan->problem.indices;
    int64_t first_term = batch * source->stride[SB_BATCH], first_index = batch * indices->stride[SB_BATCH];
    box_walk walk;
    SB_UNROLL
    for (int side = 0; side < SIDES; side++) {
        const int dim = dim_of(ChannelsLast, side), axis = dim - SB_DEPTH;
        if (!is_used(Axes, dim))
            continue;
        int64_t first = dim == SB_CHANNEL ? corner[side] : 0;
        int64_t end = dim == SB_CHANNEL ? first + extent[side] : source->shape[dim];
        if (dim != SB_CHANNEL && plan->measured) {
            int32_t low = (int32_t)corner[side], high = low + extent[side] - 1;
            first = max(level_with(plan, axis, low) - plan->measured->behind[axis], 0);
            end = min(level_with(plan, axis, high) + plan->measured->ahead[axis] + 1, (int32_t)end);
        }
        walk.length[side] = (uint32_t)(end - first);
        first_term += first * source->stride[dim];
        first_index += first * indices->stride[dim];
    }
    start_walk<Axes>(&walk);
    while (__any_sync(SB_WHOLE_WARP, walk.at[0] < walk.length[0])) {
        int64_t index[BATCHES_IN_FLIGHT], index_at[BATCHES_IN_FLIGHT];
        sb_stored<Type> terms[BATCHES_IN_FLIGHT];
        int channel[BATCHES_IN_FLIGHT]; /* negative past the end, where a lane reads some source again */
        SB_UNROLL
        for (int i = 0; i < BATCHES_IN_FLIGHT; i++, advance<Axes>(&walk)) {
            bool inside = walk.at[0] < walk.length[0];
            int64_t term_at = first_term;
            index_at[i] = first_index;
            SB_UNROLL
            for (int side = 0; side < SIDES; side++) {
                if (!is_used(Axes, dim_of(ChannelsLast, side)))
                    continue;
                uint32_t at = side > 0 || inside ? walk.at[side] : 0;
                term_at += at * source->stride[dim_of(ChannelsLast, side)];
                index_at[i] += at * indices->stride[dim_of(ChannelsLast, side)];
            }
            channel[i] = inside ? (int)walk.at[ChannelsLast ? SIDES - 1 : 0] : -1;
            terms[i] = ((const sb_stored<Type> *)source->data)[term_at];
        }
        load_indices<BATCHES_IN_FLIGHT>(indices, index_at, index);
        SB_UNROLL
        for (int i = 0; i < BATCHES_IN_FLIGHT; i++) {
            if (__all_sync(SB_WHOLE_WARP, channel[i] < 0))
                break;
            int32_t pixel[SB_GATHER_AXES];
            bool inside = find_pixel<Axes>(plan, index[i], pixel);
            uint32_t slot = 0;
            SB_UNROLL
            for (int side = 0; side < SIDES; side++) {
                const int dim = dim_of(ChannelsLast, side);
                if (!is_used(Axes, dim))
                    continue;
                uint32_t within =
                    dim == SB_CHANNEL ? channel[i] : pixel[dim - SB_DEPTH] - (uint32_t)corner[side];
                inside &= within < (uint32_t)extent[side];
                slot = slot * (uint32_t)plan->side[side].value + within;
            }
            sb_real<Type> term;
            sb_read_pack<Type, 1>(&terms[i], &term);
            sb_add_in_turns(sums, buckets, inside ? (int)slot : -1, term);
        }
    }
}

/* Each lane locates one row of the tile, for all the lanes that write a part of it. */
template <sb_type Type, bool ChannelsLast, int Pack>
SB_DEVICE void write_rows(const tile_plan *plan, sb_stored<Type> *corner, const int *extent,
                          const sb_real<Type> *sums) {
    const int64_t *strides = plan->problem.target.stride;
    const int length = (int)plan->side[SIDES - 1].value;
    for (int first_row = 0, first = 0; first < plan->size; first_row += SB_WARP, first += SB_WARP * length) {
        sb_stored<Type> *own_row = corner;
        uint32_t rest = first_row + threadIdx.x;
        bool inside = true;
        SB_UNROLL
        for (int side = SIDES - 2; side >= 0; side--) {
            uint32_t above = side > 0 ? sb_quotient(rest, &plan->side[side]) : 0;
            uint32_t within = rest - above * (uint32_t)plan->side[side].value;
            inside &= within < (uint32_t)extent[side];
            own_row += within * strides[dim_of(ChannelsLast, side)];
            rest = above;
        }
        const uint32_t rows_inside = __ballot_sync(SB_WHOLE_WARP, inside);
        const int count = rows_inside ? min(SB_WARP * length, plan->size - first) : 0;
#pragma unroll 4
        for (int done = 0; done < count; done += SB_WARP * Pack) {
            uint32_t item = done + threadIdx.x * Pack, row = sb_quotient(item, &plan->side[SIDES - 1]);
            uint32_t within = item - row * length;
            auto result = (sb_stored<Type> *)__shfl_sync(SB_WHOLE_WARP, (uintptr_t)own_row, row);
            if (row < SB_WARP && rows_inside >> row & 1 && within < (uint32_t)extent[SIDES - 1]) {
                auto pack = *(const sb_pack<sb_real<Type>, Pack> *)(sums + first + item);
                sb_write_pack<Type, Pack>(result + within * strides[dim_of(ChannelsLast, SIDES - 1)],
                                          pack.lane);
            }
        }
    }
}

template <sb_type Type, bool ChannelsLast, int Axes>
static __global__ void __launch_bounds__(SB_WARP, RESIDENT_TILES)
    sum_tiles(const __grid_constant__ tile_plan plan, int64_t first_tile) {
    typedef sb_pack<sb_real<Type>, PACK> pack;
    __shared__ pack sums[TILE / PACK];
    __shared__ uint32_t buckets[SB_TURN_BUCKETS];
    const sb_view *target = &plan.problem.target;
    int64_t batch = first_tile + blockIdx.x, corner[SIDES], at = 0;
    int extent[SIDES];
    SB_UNROLL
    for (int side = SIDES - 1; side >= 0; side--) {
        const int dim = dim_of(ChannelsLast, side);
        corner[side] = sb_split_off(&batch, &plan.tiles_along[side]) * plan.side[side].value;
        extent[side] = (int)sb_min(plan.side[side].value, target->shape[dim] - corner[side]);
        at += corner[side] * target->stride[dim];
    }
    SB_UNROLL
    for (int i = 0; i < TILE / PACK; i += SB_WARP)
        sums[i + threadIdx.x] = pack{};
    SB_UNROLL
    for (int i = 0; i < SB_TURN_BUCKETS; i += SB_WARP)
        buckets[i + threadIdx.x] = 0;
    __syncwarp();
    add_sources<Type, ChannelsLast, Axes>(&plan, batch, corner, extent, (sb_real<Type> *)sums, buckets);
    sb_stored<Type> *result = (sb_stored<Type> *)target->data + batch * target->stride[SB_BATCH] + at;
    if (plan.in_packs)
        write_rows<Type, ChannelsLast, PACK>(&plan, result, extent, (sb_real<Type> *)sums);
    else
        write_rows<Type, ChannelsLast, 1>(&plan, result, extent, (sb_real<Type> *)sums);
}

/* Long enough in memory for whole accesses, and otherwise near a cube, which shares the fewest sources with
 * its neighbours. More channels take what room is left. `lengths` is by dimension. */
static void shape_tile(const sb_view *target, bool channels_last, int64_t *lengths) {
    int fastest = channels_last ? SB_CHANNEL : SB_WIDTH;
    int64_t size = lengths[fastest] = sb_min(target->shape[fastest], channels_last ? 16 : 32);
    if (!channels_last && target->shape[fastest] <= SHORT_ROW)
        size = lengths[fastest] = target->shape[fastest];
    for (;;) {
        int chosen = 0;
        for (int dim = SB_WIDTH; dim >= SB_CHANNEL; dim--) {
            int64_t longer = sb_min(2 * lengths[dim], target->shape[dim]);
            bool can_grow = longer > lengths[dim] && size / lengths[dim] * longer <= TILE;
            if (can_grow && (!chosen || (dim != SB_CHANNEL && lengths[dim] < lengths[chosen])))
                chosen = dim;
        }
        if (!chosen)
            break;
        size /= lengths[chosen];
        lengths[chosen] = sb_min(2 * lengths[chosen], target->shape[chosen]);
        size *= lengths[chosen];
    }
    /* Doubling leaves room, and a thin last tile: each side is stretched to an even share of its dimension.
     */
    for (int dim = SB_WIDTH; dim >= SB_CHANNEL; dim--) {
        int64_t unit = dim == fastest ? PACK : 1, whole = target->shape[dim];
        size /= lengths[dim];
        int64_t tiles = sb_ceil_div(whole, sb_max(TILE / size / unit * unit, lengths[dim]));
        lengths[dim] = sb_min(sb_ceil_div(whole, tiles * unit) * unit, whole);
        size *= lengths[dim];
    }
}

/* True if each PACK neighbours in a tile are an aligned pack of the target, though perhaps of several rows.
 */
static bool tiles_move_in_packs(sb_view target, bool channels_last, const int64_t *lengths) {
    int64_t run = 1;
    for (int side = SIDES - 1; side >= 0; side--) {
        int dim = dim_of(channels_last, side);
        int64_t size = target.shape[dim];
        if (size > 1 && target.stride[dim] != run)
            return false;
        if (run * lengths[dim] % PACK == 0) {
            target.shape[dim] *= run;
            target.stride[dim] = 1;
            return sb_moves_in_packs(&target, dim, PACK);
        }
        if (lengths[dim] != size)
            return false;
        run *= size;
        target.stride[dim] = 0;
    }
    return false;
}

template <sb_type Type>
static void launch(const sb_call *call, const tile_plan *plan, bool channels_last, bool is_joined) {
    auto kernel = channels_last ? sum_tiles<Type, true, SB_GATHER_AXES>
                  : is_joined   ? sum_tiles<Type, false, 1>
                                : sum_tiles<Type, false, SB_GATHER_AXES>;
    for (int64_t first = 0; first < plan->tiles; first += sb_grid(plan->tiles - first))
        kernel<<<sb_grid(plan->tiles - first), SB_WARP, 0, sb_stream(call)>>>(*plan, first);
}

/* A plane's short rows that follow each other in memory count as one, which spares the kernel their
 * coordinates. */
static bool join_rows(sb_view *const *views, int count) {
    for (int i = 0; i < count; i++) {
        const int64_t *shape = views[i]->shape, *stride = views[i]->stride;
        bool follow = shape[SB_HEIGHT] == 1 || stride[SB_HEIGHT] == shape[SB_WIDTH] * stride[SB_WIDTH];
        bool is_short = shape[SB_HEIGHT] == 1 || shape[SB_WIDTH] <= SHORT_ROW;
        if (shape[SB_DEPTH] != 1 || !follow || !is_short || shape[SB_HEIGHT] * shape[SB_WIDTH] > SB_MAX_AXIS)
            return false;
    }
    for (int i = 0; i < count; i++) {
        views[i]->shape[SB_WIDTH] *= views[i]->shape[SB_HEIGHT];
        views[i]->shape[SB_HEIGHT] = 1;
    }
    return true;
}

SB_API sb_status sb_maximum_cuda(sb_call *call, const void *problem) {
    enum { MEASURING_BLOCKS = 2048 };
    tile_plan plan = {*(const sb_maximum_problem *)problem, call->status_word};
    sb_view *source = &plan.problem.source, *target = &plan.problem.target;
    if (target->count == 0)
        return SB_OK;
    sb_view *views[] = {source, target, &plan.problem.indices};
    sb_merge_batch_into_channels(views, SB_COUNT_OF(views));
    bool channels_last = sb_maximum_is_channels_last(&plan.problem);
    bool is_joined = !channels_last && join_rows(views, SB_COUNT_OF(views));
    int64_t lengths[SB_GATHER_RANK] = {1, 1, 1, 1, 1};
    shape_tile(target, channels_last, lengths);
    if (lengths[SB_DEPTH] * lengths[SB_HEIGHT] * lengths[SB_WIDTH] < plan.problem.pixels)
        plan.measured = (reach *)sb_workspace_take(call, 1, sizeof(reach));
    SB_TRY(sb_workspace_ready(call));

    plan.width = sb_divisor_of(target->shape[SB_WIDTH]);
    plan.height = sb_divisor_of(target->shape[SB_HEIGHT]);
    plan.in_packs = tiles_move_in_packs(*target, channels_last, lengths);
    plan.tiles = target->shape[SB_BATCH];
    plan.size = 1;
    for (int side = 0; side < SIDES; side++) {
        int dim = dim_of(channels_last, side);
        plan.side[side] = sb_divisor_of(lengths[dim]);
        plan.tiles_along[side] = sb_divisor_of(sb_ceil_div(target->shape[dim], lengths[dim]));
        plan.tiles *= plan.tiles_along[side].value;
        plan.size *= (int)lengths[dim];
        if (dim != SB_CHANNEL)
            plan.slope[dim - SB_DEPTH] = (uint64_t)((source->shape[dim] << 32) / target->shape[dim]);
    }
    if (plan.measured) {
        sb_places places = sb_places_of(source->shape, MEASURED_PLANES, channels_last);
        SB_TRY(sb_cuda_status(call, cudaMemsetAsync(plan.measured, 0, sizeof(reach), sb_stream(call))));
        unsigned blocks = (unsigned)sb_min(sb_grid_for_threads(places.count), MEASURING_BLOCKS);
        measure_reach<<<blocks, SB_BLOCK, 0, sb_stream(call)>>>(plan, places);
    }
    SB_WITH_FLOAT_TYPE(target->type, launch, call, &plan, channels_last, is_joined);
    return SB_OK;
}
