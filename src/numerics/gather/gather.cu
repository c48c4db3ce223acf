#include "numerics/gather/plan.cuh"

enum { HELD_COLUMNS = 1024 };

/* `Count` source columns that a thread sums side by side. Where fewer are needed one is read again, so that
 * no branch stands between the loads. */
template <sb_type Type, int Count, int Pack> struct columns {
    const sb_stored<Type> *first;
    const int64_t *bytes_from_first;
    sb_real<Type> sums[Count][Pack];
};

/* Adds `Rows` rows. Speed depends on all their loads being in flight before the first is used. */
template <int Rows, sb_type Type, int Count, int Pack>
SB_DEVICE void add_rows(columns<Type, Count, Pack> *into, const sb_stored<Type> *row, int64_t row_stride,
                        sb_real<Type> depth_weight, const target_taps<sb_real<Type>> *high, int32_t y) {
    typedef sb_pack<sb_stored<Type>, Pack> pack;
    pack packs[Rows][Count];
    sb_real<Type> weights[Rows];
    SB_UNROLL
    for (int r = 0; r < Rows; r++) {
        weights[r] = weight_of(high, y + r);
        SB_UNROLL
        for (int i = 0; i < Count; i++)
            packs[r][i] = *(const pack *)((const char *)(row + r * row_stride) + into->bytes_from_first[i]);
    }
    SB_UNROLL
    for (int r = 0; r < Rows; r++) {
        SB_UNROLL
        for (int i = 0; i < Count; i++) {
            sb_real<Type> terms[Pack];
            sb_read_pack<Type, Pack>(packs[r][i].lane, terms);
            SB_UNROLL
            for (int lane = 0; lane < Pack; lane++)
                into->sums[i][lane] = fma(depth_weight * weights[r], terms[lane], into->sums[i][lane]);
        }
    }
}

template <int Rows = 2, sb_type Type, int Count, int Pack>
SB_DEVICE void sum_columns(columns<Type, Count, Pack> *into, const sb_view *source,
                           const target_taps<sb_real<Type>> *deep, const target_taps<sb_real<Type>> *high) {
    const int64_t row_stride = source->stride[SB_HEIGHT];
#pragma unroll 1
    for (int32_t z = deep->begin; z < deep->end; z++) {
        sb_real<Type> depth_weight = weight_of(deep, z);
        int32_t y = high->begin;
        const sb_stored<Type> *row = into->first + z * source->stride[SB_DEPTH] + y * row_stride;
#pragma unroll 1
        for (; y + Rows <= high->end; y += Rows, row += Rows * row_stride)
            add_rows<Rows>(into, row, row_stride, depth_weight, high, y);
        if (Rows == 4 && y + 2 <= high->end) {
            add_rows<2>(into, row, row_stride, depth_weight, high, y);
            y += 2;
            row += 2 * row_stride;
        }
        if (Rows > 1 && y < high->end)
            add_rows<1>(into, row, row_stride, depth_weight, high, y);
    }
}

/* A thread sums one pack of channels of one target. With packs of 1 it serves any strides. */
template <sb_type Type, int Pack>
static __global__ void __launch_bounds__(SB_BLOCK, 3)
    gather_pixels(const __grid_constant__ gather_plan plan, int64_t first_block) {
    enum { AT_ONCE = Pack == 1 ? 4 : 2 };
    typedef sb_real<Type> real;
    const sb_view *source = &plan.gather.source, *target = &plan.gather.target;
    int64_t batch = (first_block + blockIdx.x) * SB_BLOCK + threadIdx.x;
    if (batch >= target->count / Pack)
        return;
    int64_t channel = plan.channels_fastest ? sb_split_off(&batch, &plan.channels) * Pack : 0;
    int32_t x = (int32_t)sb_split_off(&batch, &plan.width), y = (int32_t)sb_split_off(&batch, &plan.height);
    int32_t z = (int32_t)sb_split_off(&batch, &plan.depth);
    if (!plan.channels_fastest)
        channel = sb_split_off(&batch, &plan.channels);

    target_taps<real> deep = taps_of<real>(&plan.gather.depth, &plan.depth_span, z);
    target_taps<real> high = taps_of<real>(&plan.gather.height, &plan.height_span, y);
    target_taps<real> wide = taps_of<real>(&plan.gather.width, &plan.width_span, x);
    const int64_t *from = source->stride, *to = target->stride;
    const sb_stored<Type> *plane =
        (const sb_stored<Type> *)source->data + batch * from[SB_BATCH] + channel * from[SB_CHANNEL];
    sb_stored<Type> *result = (sb_stored<Type> *)target->data + batch * to[SB_BATCH] +
                              channel * to[SB_CHANNEL] + z * to[SB_DEPTH] + y * to[SB_HEIGHT] +
                              x * to[SB_WIDTH];
    real sums[Pack] = {0};
#pragma unroll 1
    for (int32_t next = wide.begin; next < wide.end; next += AT_ONCE) {
        int64_t bytes[AT_ONCE];
        SB_UNROLL
        for (int i = 0; i < AT_ONCE; i++)
            bytes[i] = next + i < wide.end ? i * from[SB_WIDTH] * (int64_t)sizeof *plane : 0;
        columns<Type, AT_ONCE, Pack> some = {plane + next * from[SB_WIDTH], bytes};
        sum_columns(&some, source, &deep, &high);
        SB_UNROLL
        for (int i = 0; i < AT_ONCE; i++) {
            if (next + i >= wide.end)
                break;
            real weight = weight_of(&wide, next + i);
            SB_UNROLL
            for (int lane = 0; lane < Pack; lane++)
                sums[lane] = fma(weight, some.sums[i][lane], sums[lane]);
        }
    }
    SB_UNROLL
    for (int lane = 0; lane < Pack; lane++)
        sums[lane] += 0;
    sb_write_pack<Type, Pack>(result, sums);
}

/* Rows that are no shorter than the source's, with one weight for each source, as in pooling. Writing is most
 * of the work, so a thread sums `Run` neighbouring targets and waits for nobody. It does so in one pack of
 * dense channels or, with packs of 1, in PLANES channels; there its run is a pack. */
template <sb_type Type, int Run, int Pack>
static __global__ void __launch_bounds__(SB_BLOCK, 3)
    gather_runs(const __grid_constant__ gather_plan plan, int64_t first_block) {
    enum { COUNT = Pack == 1 ? PLANES : 1, CHANNELS = COUNT * Pack };
    const sb_view *source = &plan.gather.source, *target = &plan.gather.target;
    int64_t batch = (first_block + blockIdx.x) * SB_BLOCK + threadIdx.x;
    int64_t channel = Pack == 1 ? 0 : sb_split_off(&batch, &plan.channels) * Pack;
    int32_t left = (int32_t)sb_split_off(&batch, &plan.width) * Run;
    int32_t y = (int32_t)sb_split_off(&batch, &plan.height), z = (int32_t)sb_split_off(&batch, &plan.depth);
    int first_plane = 0;
    if constexpr (Pack == 1) {
        /* The last group steps back to stay inside, and leaves what it then repeats to the group before. */
        int64_t own_channel = sb_split_off(&batch, &plan.channels) * PLANES;
        channel = sb_min(own_channel, target->shape[SB_CHANNEL] - plan.planes);
        first_plane = (int)(own_channel - channel);
    }
    if (batch >= target->shape[SB_BATCH])
        return;

    target_taps<float> deep = taps_of<float>(&plan.gather.depth, &plan.depth_span, z);
    target_taps<float> high = taps_of<float>(&plan.gather.height, &plan.height_span, y);
    sb_tap_range wide[Run];
    SB_UNROLL
    for (int lane = 0; lane < Run; lane++)
        wide[lane] = range_of(&plan.gather.width, min(left + lane, plan.gather.width.targets - 1));
    auto plane = (const sb_stored<Type> *)source->data + sb_plane_offset(source, batch, channel);
    float sums[Run][CHANNELS] = {{0}};
#pragma unroll 1
    for (int32_t x = wide[0].begin; x < wide[Run - 1].end; x++) {
        float weight = __ldg((const float *)plan.gather.width.weights + x);
        columns<Type, COUNT, Pack> some = {plane + x * source->stride[SB_WIDTH], plan.plane_bytes};
        sum_columns<1>(&some, source, &deep, &high);
        SB_UNROLL
        for (int lane = 0; lane < Run; lane++) {
            SB_UNROLL
            for (int i = 0; i < CHANNELS; i++)
                if (x >= wide[lane].begin && x < wide[lane].end)
                    sums[lane][i] = fmaf(weight, some.sums[i / Pack][i % Pack], sums[lane][i]);
        }
    }

    enum { STORES = Pack == 1 ? PLANES : Run, STORED = Pack == 1 ? Run : Pack };
    auto result = (sb_stored<Type> *)target->data + sb_plane_offset(target, batch, channel) +
                  sb_pixel_offset(target, z, y, left);
    SB_UNROLL
    for (int i = 0; i < STORES; i++, result += target->stride[Pack == 1 ? SB_CHANNEL : SB_WIDTH]) {
        float values[STORED];
        SB_UNROLL
        for (int lane = 0; lane < STORED; lane++)
            values[lane] = (Pack == 1 ? sums[lane][i] : sums[i][lane]) + 0;
        if (Pack == 1 ? i >= first_plane && i < plan.planes : left + i < plan.gather.width.targets)
            sb_write_pack<Type, STORED>(result, values);
    }
}

/* A gap after every eight columns spreads any power-of-two stride over the banks. */
SB_INLINE constexpr int held_at(int column) {
    return column + (int)((unsigned)column / 8);
}

/* Dense rows. A block sums source columns into shared memory, a chunk at a time, and then each thread adds
 * those of its own target. So the source is read along its rows, and no column is summed twice. The
 * registers go to loading `Rows` rows at once, or else to more blocks. */
template <sb_type Type, int Pack, int Rows>
static __global__ void __launch_bounds__(SB_BLOCK, 4 - Rows / 2)
    gather_tiles(const __grid_constant__ gather_plan plan, int64_t first_block) {
    __shared__ float4 held[PLANES / 4][held_at(HELD_COLUMNS)];
    const sb_view *source = &plan.gather.source, *target = &plan.gather.target;
    const sb_taps *taps = &plan.gather.width;
    int64_t batch = first_block + blockIdx.x;
    int32_t tile_width = (int32_t)plan.tile_width.value, height = plan.gather.height.targets;
    int32_t left = (int32_t)sb_split_off(&batch, &plan.tiles_across) * tile_width;
    int32_t top = (int32_t)sb_split_off(&batch, &plan.tiles_down) * plan.tile_rows;
    /* The last tile steps back to stay inside, and leaves what it then repeats to the tile before. */
    int64_t own_channel = sb_split_off(&batch, &plan.channels) * PLANES;
    int64_t channel = sb_min(own_channel, target->shape[SB_CHANNEL] - plan.planes);
    int first_plane = (int)(own_channel - channel);
    int32_t right = min(left + tile_width, taps->targets);

    int own_row = sb_quotient(threadIdx.x, &plan.tile_width), column = threadIdx.x - own_row * tile_width;
    bool has_row = own_row < min(plan.tile_rows, plan.gather.depth.targets * height - top);
    bool has_target = has_row && left + column < right;
    int32_t row = has_row ? top + own_row : 0, z = sb_quotient(row, &plan.height), y = row - z * height;
    target_taps<float> deep = taps_of<float>(&plan.gather.depth, &plan.depth_span, z);
    target_taps<float> high = taps_of<float>(&plan.gather.height, &plan.height_span, y);
    target_taps<float> wide = taps_of<float>(taps, &plan.width_span, has_target ? left + column : left);
    const int64_t *from = source->stride, *to = target->stride;
    const sb_stored<Type> *plane =
        (const sb_stored<Type> *)source->data + batch * from[SB_BATCH] + channel * from[SB_CHANNEL];

    float sums[PLANES] = {0};
    int32_t stop = range_of(taps, right - 1).end;
#pragma unroll 1
    for (int32_t first = range_of(taps, left).begin / Pack * Pack; first < stop; first += plan.chunk) {
        int32_t end = min(first + plan.chunk, stop), base = own_row * plan.chunk - first;
#pragma unroll 1
        for (int32_t x = first + column * Pack; has_row && x < end; x += tile_width * Pack) {
            columns<Type, PLANES, Pack> some = {plane + x * from[SB_WIDTH], plan.plane_bytes};
            sum_columns<Rows>(&some, source, &deep, &high);
            SB_UNROLL
            for (int i = 0; i < PLANES; i += 4) {
                SB_UNROLL
                for (int lane = 0; lane < Pack; lane++)
                    held[i / 4][held_at(base + x + lane)] = {some.sums[i][lane], some.sums[i + 1][lane],
                                                             some.sums[i + 2][lane], some.sums[i + 3][lane]};
            }
        }
        __syncthreads();
#pragma unroll 2
        for (int32_t x = max(first, wide.begin); has_target && x < min(end, wide.end); x++) {
            float weight = weight_of(&wide, x);
            SB_UNROLL
            for (int i = 0; i < PLANES; i += 4) {
                float4 terms = held[i / 4][held_at(base + x)];
                sums[i] = fmaf(weight, terms.x, sums[i]);
                sums[i + 1] = fmaf(weight, terms.y, sums[i + 1]);
                sums[i + 2] = fmaf(weight, terms.z, sums[i + 2]);
                sums[i + 3] = fmaf(weight, terms.w, sums[i + 3]);
            }
        }
        if (end < stop)
            __syncthreads();
    }
    int64_t at = batch * to[SB_BATCH] + channel * to[SB_CHANNEL] + z * to[SB_DEPTH] + y * to[SB_HEIGHT] +
                 (left + column) * to[SB_WIDTH];
    SB_UNROLL
    for (int i = 0; i < PLANES; i++, at += to[SB_CHANNEL])
        if (has_target && i >= first_plane && i < plan.planes)
            sb_vec_write(Type, target->data, at, 1, sums[i] + 0);
}

template <sb_type Type, int Run, int Pack> static void launch_runs(const sb_call *call, gather_plan *plan) {
    const int64_t *shape = plan->gather.target.shape;
    if (Pack == 1)
        group_planes(plan);
    else
        plan->channels = sb_divisor_of(shape[SB_CHANNEL] / Pack);
    plan->width = sb_divisor_of(sb_ceil_div(shape[SB_WIDTH], Run));
    int64_t rows = shape[SB_BATCH] * plan->channels.value * shape[SB_DEPTH] * shape[SB_HEIGHT];
    launch_blocks(call, gather_runs<Type, Run, Pack>, plan, sb_ceil_div(rows * plan->width.value, SB_BLOCK));
}

template <sb_type Type> static void launch_tiles(const sb_call *call, gather_plan *plan) {
    enum { PACK = 2 };
    group_planes(plan);
    const int64_t *shape = plan->gather.target.shape;
    int64_t width = shape[SB_WIDTH], rows = shape[SB_DEPTH] * shape[SB_HEIGHT];
    /* With few rows, a wider tile gives each row more threads to sum its columns. */
    int64_t tile_width = sb_max(sb_ceil_div(width, sb_ceil_div(width, SB_BLOCK)), SB_BLOCK / rows);
    plan->tile_rows = (int)(SB_BLOCK / tile_width);
    plan->chunk = HELD_COLUMNS / plan->tile_rows / PACK * PACK;
    plan->tile_width = sb_divisor_of(tile_width);
    plan->tiles_across = sb_divisor_of(sb_ceil_div(width, tile_width));
    plan->tiles_down = sb_divisor_of(sb_ceil_div(rows, plan->tile_rows));
    bool in_packs = sb_moves_in_packs(&plan->gather.source, SB_WIDTH, PACK);
    const sb_taps *high = &plan->gather.height;
    bool is_tall = (int64_t)high->sources * high->span > 2 * (int64_t)high->targets && high->sources > 2;
    auto kernel = in_packs ? (is_tall                      ? gather_tiles < Type, PACK,
                              Type == SB_FLOAT32 ? 4 : 2 > : gather_tiles<Type, PACK, 1>)
                           : (is_tall ? gather_tiles<Type, 1, 2> : gather_tiles<Type, 1, 1>);
    launch_blocks(call, kernel, plan,
                  plan->tiles_across.value * plan->tiles_down.value * plan->channels.value * shape[SB_BATCH]);
}

template <sb_type Type, int Pack> static void launch_pixels(const sb_call *call, gather_plan *plan) {
    const sb_view *target = &plan->gather.target;
    plan->channels = sb_divisor_of(target->shape[SB_CHANNEL] / Pack);
    launch_blocks(call, gather_pixels<Type, Pack>, plan, sb_ceil_div(target->count / Pack, SB_BLOCK));
}

template <sb_type Type> static void launch(const sb_call *call, gather_plan *plan) {
    const sb_view *source = &plan->gather.source, *target = &plan->gather.target;
    if constexpr (Type != SB_FLOAT64) {
        enum { PACK = 16 / sizeof(sb_stored<Type>), RUN = 4 };
        bool rows_fit = target->shape[SB_DEPTH] * target->shape[SB_HEIGHT] < INT32_MAX / 2;
        const sb_taps *taps = &plan->gather.width;
        bool in_runs = taps->span == 1 && !taps->box && taps->sources <= taps->targets;
        if (!plan->channels_fastest && in_runs)
            return sb_moves_in_packs(target, SB_WIDTH, RUN) ? launch_runs<Type, RUN, 1>(call, plan)
                                                            : launch_runs<Type, 1, 1>(call, plan);
        if (!plan->channels_fastest && rows_fit)
            return launch_tiles<Type>(call, plan);
        if (sb_moves_in_packs(source, SB_CHANNEL, PACK) && sb_moves_in_packs(target, SB_CHANNEL, PACK))
            return in_runs ? launch_runs<Type, RUN, PACK>(call, plan) : launch_pixels<Type, PACK>(call, plan);
    }
    launch_pixels<Type, 1>(call, plan);
}

void sb_gather_cuda(const sb_call *call, const sb_gather *gather) {
    gather_plan plan = {*gather};
    plan.depth = sb_divisor_of(gather->depth.targets);
    plan.height = sb_divisor_of(gather->height.targets);
    plan.width = sb_divisor_of(gather->width.targets);
    plan.depth_span = sb_divisor_of(gather->depth.span);
    plan.height_span = sb_divisor_of(gather->height.span);
    plan.width_span = sb_divisor_of(gather->width.span);
    plan.channels_fastest = sb_gather_is_channels_last(gather);
    if (!sb_gather_in_windows(call, &plan))
        SB_WITH_FLOAT_TYPE(gather->target.type, launch, call, &plan);
}
