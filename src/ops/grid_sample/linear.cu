/* Linear mode. The points are sorted by cell; each then copies its fractions and gradients to its sorted
 * place, so that the terms of a pixel, and of its neighbours in the warp, lie side by side. */
#include "numerics/element.cuh"
#include "numerics/scatter/sort.cuh"
#include "ops/grid_sample/arithmetic.h"

enum { PACK = SB_CHANNEL_PACK, CHUNK = SB_SCATTER_CHUNK, CELLS_FOR_A_BLOCK = 2048 };

template <typename real> using channel_pack = sb_pack<real, PACK>;
template <typename real, int Axes> using fraction_pack = sb_pack<real, Axes == 2 ? 2 : 4>;

/* A key is a cell's number among those of all images; `key_count` marks a point in none. */
typedef struct {
    uint32_t count, key_count;
    int64_t packs;
    int bundle_bits;        /* a point's packs lie together in bundles of 2^bundle_bits */
    uint32_t *keys, *order; /* [count] */
    uint32_t *starts;       /* [key_count + 1] */
    void *fractions;        /* [count] */
    void *grads;            /* [bundles, count, packs of a bundle], times the mask */
    void *hot_sums;         /* [slots, corners, packs] */
} sorted_points;

template <typename real>
SB_DEVICE channel_pack<real> *grad_at(const sorted_points *sorted, int bits, int64_t pack, uint32_t at) {
    int64_t first = ((pack >> bits) * sorted->count << bits) + (pack & ((1 << bits) - 1));
    return (channel_pack<real> *)sorted->grads + first + ((int64_t)at << bits);
}

template <typename real, int Axes>
static __global__ void find_keys(const __grid_constant__ sb_points points, sorted_points sorted) {
    SB_EACH_THREAD_ITEM(number, sorted.count) {
        sb_spot point = sb_spot_of(&points, points.extent, (uint32_t)number);
        int32_t low[Axes];
        real fraction[Axes], slope[Axes];
        int32_t cell = sb_find_cell(points.type, Axes, &points, point, low, fraction, slope);
        uint32_t image = point.batch * (uint32_t)points.groups + point.group;
        sorted.keys[number] = cell < 0 ? sorted.key_count : image * (uint32_t)points.cells + cell;
        sorted.order[number] = (uint32_t)number;
    }
}

SB_DEVICE uint32_t first_not_below(const uint32_t *keys, uint32_t begin, uint32_t end, uint32_t key) {
    while (begin < end) {
        uint32_t middle = (begin + end) / 2;
        if (__ldg(keys + middle) < key)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

/* A block first finds the points of all its cells, so that each cell's search is short. */
static __global__ void find_starts(sorted_points sorted) {
    __shared__ uint32_t bounds[2];
    uint32_t first = blockIdx.x * CELLS_FOR_A_BLOCK;
    if (threadIdx.x < 2)
        bounds[threadIdx.x] =
            first_not_below(sorted.keys, 0, sorted.count, first + threadIdx.x * CELLS_FOR_A_BLOCK);
    __syncthreads();
    uint32_t end = min(first + CELLS_FOR_A_BLOCK, sorted.key_count + 1);
    for (uint32_t key = first + threadIdx.x; key < end; key += SB_BLOCK)
        sorted.starts[key] = first_not_below(sorted.keys, bounds[0], bounds[1], key);
}

template <sb_type Type> SB_DEVICE sb_real<Type> load(const char *data, int64_t offset, bool is_there) {
    sb_stored<Type> stored = is_there ? __ldg((const sb_stored<Type> *)data + offset) : 0;
    sb_real<Type> value;
    sb_read_pack<Type, 1>(&stored, &value);
    return value;
}

/* A thread for each point. With an order, it fills in the point's sorted place; with `reads_input`, it gives
 * the point's own results. */
template <sb_type Type, int Axes>
static __global__ void __launch_bounds__(SB_BLOCK)
    visit_points(const __grid_constant__ sb_points points, sorted_points sorted, bool reads_input) {
    typedef sb_real<Type> real;
    uint32_t at = blockIdx.x * SB_BLOCK + threadIdx.x;
    if (at >= sorted.count)
        return;
    sb_spot point = sb_spot_of(&points, points.extent, sorted.order ? sorted.order[at] : at);
    int32_t low[Axes];
    fraction_pack<real, Axes> fraction = {};
    real slope[Axes], sums[SB_MAX_AXES] = {0}, mask = (real)sb_mask_at(Type, &points, point);
    int32_t cell = sb_find_cell(Type, Axes, &points, point, low, fraction.lane, slope);
    if (sorted.order)
        ((fraction_pack<real, Axes> *)sorted.fractions)[at] = fraction;
    int64_t in_input, in_grads = sb_spot_offset(&points.grad_output, point);
    int64_t in_output = Axes == 2 ? sb_spot_offset(&points.output, point) : 0;
    unsigned inside = sb_corners_inside(Axes, &points, point, cell, low, &in_input);
    for (int64_t pack = 0; pack < sorted.packs; pack++) {
        int lanes = (int)sb_min(PACK, points.channels - pack * PACK);
        real grad[PACK], corners[PACK][1 << Axes];
        SB_UNROLL
        for (int lane = 0; lane < PACK; lane++, in_grads += points.grad_output.channel)
            grad[lane] = load<Type>(points.grad_output.data, in_grads, cell >= 0 && lane < lanes);
        if (reads_input) {
            SB_UNROLL
            for (int lane = 0; lane < PACK; lane++, in_input += points.input.channel) {
                SB_UNROLL
                for (int corner = 0; corner < 1 << Axes; corner++)
                    corners[lane][corner] =
                        load<Type>(points.input.data, in_input + sb_corner_step(points.input.axis, corner),
                                   inside >> corner & 1 && lane < lanes);
            }
            SB_UNROLL
            for (int lane = 0; lane < PACK; lane++, in_output += points.output.channel)
                if (lane < lanes) {
                    real value = mask * sb_add_channel(Axes, corners[lane], fraction.lane, grad[lane], sums);
                    if (Axes == 2 && points.output.data)
                        sb_write_pack<Type, 1>((sb_stored<Type> *)points.output.data + in_output, &value);
                }
        }
        if (sorted.order)
            *grad_at<real>(&sorted, sorted.bundle_bits, pack,
                           at) = {{mask * grad[0], mask * grad[1], mask * grad[2], mask * grad[3]}};
    }
    if (reads_input)
        sb_store_sums(Type, Axes, &points, point, slope, mask, sums);
}

/* Adds the term of the sorted point `at` to the sums of `packs` packs, of at most Packs. */
template <typename real, int Axes, int Packs>
SB_DEVICE void add_term(const sorted_points *sorted, int bundle_bits, uint32_t at, int corner,
                        int64_t first_pack, int packs, channel_pack<real> *sums) {
    fraction_pack<real, Axes> fraction = ((const fraction_pack<real, Axes> *)sorted->fractions)[at];
    real weight = sb_corner_weight(Axes, fraction.lane, corner);
    SB_UNROLL
    for (int pack = 0; pack < Packs; pack++) {
        channel_pack<real> grad = *grad_at<real>(sorted, bundle_bits, first_pack + min(pack, packs - 1), at);
        SB_UNROLL
        for (int lane = 0; lane < PACK; lane++)
            sums[pack].lane[lane] = fma(weight, grad.lane[lane], sums[pack].lane[lane]);
    }
}

template <typename real> SB_DEVICE void add_pack(channel_pack<real> *sum, channel_pack<real> term) {
    SB_UNROLL
    for (int lane = 0; lane < PACK; lane++)
        sum->lane[lane] += term.lane[lane];
}

/* Where the sum is kept of the part of a hot cell that begins at `at`. In any CHUNK places, at most one hot
 * cell begins, and at most one later chunk. */
template <typename real, int Axes>
SB_DEVICE channel_pack<real> *hot_sum(const sorted_points *sorted, uint32_t at, bool is_first, int corner,
                                      int64_t pack) {
    int64_t slot = at / CHUNK * 2 + is_first;
    return (channel_pack<real> *)sorted->hot_sums + ((slot << Axes) + corner) * sorted->packs + pack;
}

/* Only a cell with more points than this has work to do at the level of `span`. */
SB_INLINE int64_t hot_window(int64_t span) {
    return sb_max(span / CHUNK, CHUNK);
}

/* One level of the hot cells' sums: parts of `span` points, from parts of span / CHUNK. Two parts can begin
 * in a window: a later part of the cell at its first place, and the first part of the cell at its last. */
template <typename real, int Axes>
static __global__ void sum_hot_parts(sorted_points sorted, int64_t span, int64_t items) {
    SB_EACH_THREAD_ITEM(item, items) {
        int corner = (int)(item % (1 << Axes));
        bool is_first = item >> Axes & 1;
        int64_t window = (item >> (Axes + 1)) * hot_window(span), step = span / CHUNK;
        int64_t last = sb_min(window + hot_window(span), sorted.count) - 1;
        uint32_t key = sorted.keys[is_first ? last : window];
        if (key == sorted.key_count)
            continue;
        int64_t start = sorted.starts[key], end = sorted.starts[key + 1];
        if (end - start <= hot_window(span) || is_first != (start >= window))
            continue;
        int64_t first = is_first ? start : start + sb_ceil_div(window - start, span) * span;
        end = sb_min(end, first + span);
        if (first > last || first >= end)
            continue;
        for (int64_t pack = blockIdx.y; pack < sorted.packs; pack += gridDim.y) {
            channel_pack<real> sum = {};
            if (step == 1) {
#pragma unroll 8
                for (int64_t at = first; at < end; at++)
                    add_term<real, Axes, 1>(&sorted, sorted.bundle_bits, (uint32_t)at, corner, pack, 1, &sum);
            } else {
#pragma unroll 8
                for (int64_t at = first; at < end; at += step)
                    add_pack(&sum, *hot_sum<real, Axes>(&sorted, (uint32_t)at, at == start, corner, pack));
            }
            *hot_sum<real, Axes>(&sorted, (uint32_t)first, is_first, corner, pack) = sum;
        }
    }
}

template <typename real, int Packs>
SB_DEVICE void store_sums(const sb_points *points, sb_spot pixel, int64_t channel,
                          const channel_pack<real> *sums) {
    const sb_strided *target = &points->grad_input;
    int64_t offset = sb_spot_offset(target, pixel) + channel * target->channel;
    int count = (int)sb_min(points->channels - channel, Packs * PACK);
    SB_UNROLL
    for (int i = 0; i < Packs * PACK; i++, offset += target->channel) {
        real sum = sums[i / PACK].lane[i % PACK];
        if (i >= count)
            break;
        if constexpr (sizeof(real) == sizeof(double))
            ((double *)target->data)[offset] = sb_canonical_double(sum);
        else
            SB_WITH_TUNED_TYPE(points->type, sb_vec_write, target->data, offset, 1, sum);
    }
}

/* A thread for each pixel and Packs packs; neighbouring threads share a bundle. The two cells of a row are
 * one run of sorted points. */
template <typename real, int Axes, int Packs, int BundleBits>
static __global__ void __launch_bounds__(SB_BLOCK)
    gather_pixels(const __grid_constant__ sb_points points, sorted_points sorted, uint32_t pixels) {
    enum { ROWS = 1 << (Axes - 1) };
    uint32_t number = blockIdx.x * (SB_BLOCK >> BundleBits) + (threadIdx.x >> BundleBits);
    if (number >= pixels)
        return;
    sb_spot pixel = sb_spot_of(&points, points.size, number);
    uint32_t image = pixel.batch * (uint32_t)points.groups + pixel.group;
    uint32_t after = image * (uint32_t)points.cells + (uint32_t)sb_cell_after(&points, pixel);
    uint32_t bounds[ROWS][3];
    SB_UNROLL
    for (int row = 0; row < ROWS; row++) {
        const uint32_t *start = sorted.starts + (after - (uint32_t)sb_corner_step(points.pitch, 2 * row) - 1);
        SB_UNROLL
        for (int i = 0; i < 3; i++)
            bounds[row][i] = __ldg(start + i);
    }
    int64_t first = ((blockIdx.y << BundleBits) + threadIdx.x % (1 << BundleBits)) * Packs;
    for (; first < sorted.packs; first += (gridDim.y << BundleBits) * Packs) {
        int packs = (int)sb_min(Packs, sorted.packs - first);
        channel_pack<real> sums[Packs] = {};
        SB_UNROLL
        for (int row = ROWS - 1; row >= 0; row--) {
            uint32_t begin = bounds[row][0], middle = bounds[row][1], end = bounds[row][2];
            bool has_hot = max(middle - begin, end - middle) > CHUNK;
#pragma unroll 1
            for (uint32_t at = begin; at < end;) {
                int corner = 2 * row + (at < middle);
                uint32_t cell_end = at < middle ? middle : end;
                if (has_hot && cell_end - at > CHUNK) {
                    SB_UNROLL
                    for (int pack = 0; pack < Packs; pack++)
                        add_pack(&sums[pack], *hot_sum<real, Axes>(&sorted, at, true, corner,
                                                                   first + min(pack, packs - 1)));
                    at = cell_end;
                } else {
                    add_term<real, Axes, Packs>(&sorted, BundleBits, at++, corner, first, packs, sums);
                }
            }
        }
        store_sums<real, Packs>(&points, pixel, first * PACK, sums);
    }
}

template <sb_type Type>
static void visit(sb_call *call, const sb_points *points, const sorted_points *sorted, bool reads_input) {
    (points->axes == 2
         ? visit_points<Type, 2>
         : visit_points<Type, 3>)<<<sb_grid_for_threads(sorted->count), SB_BLOCK, 0, sb_stream(call)>>>(
        *points, *sorted, reads_input);
}

static dim3 grid_over_packs(int64_t threads, int64_t packs) {
    return dim3(sb_grid_for_threads(threads), (unsigned)sb_min(packs, UINT16_MAX));
}

template <typename real, int Axes> static sb_status run(sb_call *call, const sb_points *points) {
    cudaStream_t stream = sb_stream(call);
    int64_t images = sb_image_count(points), count = images * points->points;
    sorted_points sorted = {(uint32_t)count, (uint32_t)(images * points->cells),
                            sb_ceil_div(points->channels, PACK)};
    /* Where cells are crowded, neighbouring pixels' terms lie far apart; a pair of packs fills a sector. */
    int bits = sorted.bundle_bits = sorted.packs >= 4 && points->points > 2 * points->cells;
    int64_t bundles = sb_ceil_div(sorted.packs, 1 << bits);
    sb_gpu_entries entries = sb_gpu_entries_of(count, sorted.key_count, false, true);
    bool are_few = sb_points_are_few(points), sorts = points->grad_input.data && !are_few;
    if (sorts) {
        int64_t slots = points->points > CHUNK ? 2 * sb_ceil_div(count, CHUNK) : 0;
        SB_TRY(sb_gpu_entries_take(call, &entries));
        sorted.starts = (uint32_t *)sb_workspace_take(call, sorted.key_count + 1, sizeof(uint32_t));
        sorted.fractions = sb_workspace_take(call, count, sizeof(fraction_pack<real, Axes>));
        sorted.grads = sb_workspace_take(call, bundles * count << bits, sizeof(channel_pack<real>));
        sorted.hot_sums = sb_workspace_take(call, (slots << Axes) * sorted.packs, sizeof(channel_pack<real>));
    }
    SB_TRY(sb_workspace_ready(call));

    /* In sorted order, neighbouring threads read neighbouring pixels; but they would scatter an output. */
    bool reads_input = sb_points_read_input(points);
    if (reads_input && (points->output.data || !sorts)) {
        SB_WITH_FLOAT_TYPE(points->type, visit, call, points, &sorted, true);
        reads_input = false;
    }
    if (are_few)
        sb_points_sum_few_cuda(call, points);
    if (!sorts)
        return SB_OK;

    sorted.keys = (uint32_t *)entries.keys.data;
    sorted.order = (uint32_t *)entries.sources.data;
    if (count > 0) {
        find_keys<real, Axes><<<sb_grid_for_threads(count), SB_BLOCK, 0, stream>>>(*points, sorted);
        SB_TRY(sb_gpu_entries_sort(call, &entries));
    }
    sorted.keys = (uint32_t *)entries.keys.data;
    sorted.order = (uint32_t *)entries.sources.data;
    find_starts<<<sb_grid(sorted.key_count / CELLS_FOR_A_BLOCK + 1), SB_BLOCK, 0, stream>>>(sorted);
    SB_WITH_FLOAT_TYPE(points->type, visit, call, points, &sorted, reads_input);
    for (int64_t span = CHUNK; hot_window(span) < points->points; span *= CHUNK) {
        int64_t items = 2 * sb_ceil_div(count, hot_window(span)) << Axes;
        sum_hot_parts<real, Axes>
            <<<grid_over_packs(items, sorted.packs), SB_BLOCK, 0, stream>>>(sorted, span, items);
    }
    enum { MANY = sizeof(real) == sizeof(float) ? 4 : 1 };
    int64_t pixels = images * points->pixels;
    bool has_many = sorted.packs > 2 && bits == 0;
    dim3 grid = grid_over_packs(pixels << bits, sb_ceil_div(bundles, has_many ? MANY : 1));
    auto gather = has_many ? gather_pixels<real, Axes, MANY, 0>
                  : bits   ? gather_pixels<real, Axes, 1, 1>
                           : gather_pixels<real, Axes, 1, 0>;
    gather<<<grid, SB_BLOCK, 0, stream>>>(*points, sorted, (uint32_t)pixels);
    return SB_OK;
}

sb_status sb_points_linear_cuda(sb_call *call, const void *untyped) {
    const sb_points *points = (const sb_points *)untyped;
    if (points->type == SB_FLOAT64)
        return (points->axes == 2 ? run<double, 2> : run<double, 3>)(call, points);
    return (points->axes == 2 ? run<float, 2> : run<float, 3>)(call, points);
}
