#include "numerics/tree/columns.cuh"
#include "ops/channels/depthwise.h"

/* The filter is cut into tiles of taps. Neighbouring blocks take the tiles of the same columns. */
typedef struct {
    sb_divisor down, along, multiplier;
} tiling;

/* The plain way, a tap at a time. Every thread of the block must make the call. */
template <sb_type Type>
static __device__ __noinline__ void sum_plainly(const sb_depthwise *work, const sb_column_grid *grid,
                                                int64_t block, int tap_y, int tap_x, int height, int width) {
    sb_column mine = sb_column_of_thread<1>(grid, block);
    for (int64_t y = tap_y; y < tap_y + height; y++)
        for (int64_t x = tap_x; x < tap_x + width; x++) {
            int64_t tap = y * work->along.taps + x;
            sb_real<Type> sum[1][1] = {};
            if (mine.has_terms)
                sum[0][0] = sb_depthwise_column(Type, work, mine.band, mine.channel, tap, mine.column);
            sb_fold_groups<1, 1>(grid, &mine, sum, tap, 1);
        }
}

/* Walks down the input. Each row is read once, and meets the last `Height` gradients, which wait in a window.
 * Where a row meets none, between strides and beyond the band, the window holds 0. `Height` > 1 needs a
 * vertical dilation of 1. Rows count from where tap_y reads for output 0. */
template <sb_type Type, int Height, int Width>
SB_DEVICE void walk_down(const sb_depthwise *work, const tiling *tiles, const sb_column *mine, int tap_y,
                         int tap_x, float (*sums)[Width][1]) {
    typedef sb_stored<Type> stored;
    constexpr int rows_in_flight = Width > 3 ? 3 : 4, waiting = Height - 1;
    const sb_view *grad = &work->grad_output, *input = &work->input;
    int stride = (int)work->down.stride, step = Height == 1 ? stride : 1;
    int top = (int)-sb_tap_input(&work->down, 0, tap_y), end_y = (int)mine->band.end_row;
    int first_y = max((int)mine->band.first_row, (top - waiting + stride - 1) / stride);
    int first = max(first_y * stride, top);
    int end = min((end_y - 1) * stride + Height, top + (int)work->down.inputs);
    int grad_pitch = (int)grad->stride[SB_ROW_DIM], input_pitch = (int)input->stride[SB_ROW_DIM];
    if (first >= end)
        return;

    int64_t input_channel = mine->channel;
    sb_split_off(&input_channel, &tiles->multiplier);
    const stored *grads = (const stored *)grad->data +
                          sb_depthwise_offset(grad, mine->band.first_image, mine->channel, 0, mine->column);
    const stored *inputs[Width];
    unsigned real_columns = 0;
    SB_UNROLL
    for (int j = 0; j < Width; j++) {
        int64_t x = sb_tap_input(&work->along, mine->column, tap_x + j);
        real_columns |= sb_is_input(&work->along, x) << j;
        x = sb_clamp(x, 0, work->along.inputs - 1);
        inputs[j] = (const stored *)input->data +
                    sb_depthwise_offset(input, mine->band.first_image, input_channel, 0, x);
    }

    for (int images = (int)(mine->band.end_image - mine->band.first_image); images > 0; images--) {
        int y = first_y;
        auto gradient_for = [&](int row) {
            bool enters = row == y * stride && y < end_y;
            stored value = enters ? __ldg(grads + y * grad_pitch) : 0;
            y += enters;
            return value;
        };
        float window[waiting + rows_in_flight];
        SB_UNROLL
        for (int i = 0; i < waiting; i++) {
            stored value = gradient_for(first - waiting + i);
            window[i] = sb_vec_read(Type, &value, 0, 1);
        }
        stored entering[rows_in_flight], values[rows_in_flight][Width];
        auto load = [&](int r, int row) {
            entering[r] = gradient_for(row);
            int offset = (min(row, end - 1) - top) * input_pitch;
            SB_UNROLL
            for (int j = 0; j < Width; j++)
                values[r][j] = __ldg(inputs[j] + offset);
        };
        SB_UNROLL
        for (int r = 0; r < rows_in_flight; r++)
            load(r, first + r * step);
#pragma unroll 1
        for (int row = first; row < end; row += rows_in_flight * step) {
            SB_UNROLL
            for (int r = 0; r < rows_in_flight; r++) {
                window[waiting + r] = sb_vec_read(Type, entering, r, 1);
                SB_UNROLL
                for (int j = 0; j < Width; j++) {
                    float value = row + r * step < end ? sb_vec_read(Type, values[r], j, 1) : 0;
                    SB_UNROLL
                    for (int i = 0; i < Height; i++)
                        sums[i][j][0] = fmaf(window[waiting + r - i], value, sums[i][j][0]);
                }
                /* A round ahead: within a round, ptxas would put off each load until it is needed. */
                load(r, row + (r + rows_in_flight) * step);
            }
            SB_UNROLL
            for (int i = 0; i < waiting; i++)
                window[i] = window[i + rows_in_flight];
        }
        grads += grad->stride[SB_IMAGE_DIM];
        SB_UNROLL
        for (int j = 0; j < Width; j++)
            inputs[j] += input->stride[SB_IMAGE_DIM];
    }
    SB_UNROLL
    for (int i = 0; i < Height * Width; i++)
        if (!(real_columns >> i % Width & 1))
            sums[i / Width][i % Width][0] = 0;
}

/* A tile of one tap is summed in the plain way. */
template <sb_type Type, int Height, int Width>
static __global__ void __launch_bounds__(SB_BLOCK, Width > 5   ? 2
                                                   : Width > 3 ? 3
                                                               : 4)
    sum_columns(const __grid_constant__ sb_depthwise work, const __grid_constant__ sb_column_grid grid,
                const __grid_constant__ tiling tiles) {
    for (int64_t number = blockIdx.x; number < grid.blocks * tiles.down.value * tiles.along.value;
         number += gridDim.x) {
        int64_t block = number;
        int tap_x = (int)sb_split_off(&block, &tiles.along) * Width;
        int tap_y = (int)sb_split_off(&block, &tiles.down) * Height;
        int height = min(Height, (int)work.down.taps - tap_y),
            width = min(Width, (int)work.along.taps - tap_x);
        if constexpr (Width > 1) {
            sb_column mine = sb_column_of_thread<1>(&grid, block);
            float sums[Height][Width][1] = {};
            if (mine.has_terms)
                walk_down<Type, Height, Width>(&work, &tiles, &mine, tap_y, tap_x, sums);
            /* A NaN may come from one of the walk's zeros, which is no term, times an infinity. */
            bool has_nan = false;
            SB_UNROLL
            for (int i = 0; i < Height * Width; i++)
                has_nan |= isnan(sums[i / Width][i % Width][0]);
            if (!__syncthreads_or(has_nan)) {
                SB_UNROLL
                for (int i = 0; i < Height; i++)
                    if (i < height)
                        sb_fold_groups<Width, 1>(&grid, &mine, sums[i], (tap_y + i) * work.along.taps + tap_x,
                                                 width);
                continue;
            }
        }
        sum_plainly<Type>(&work, &grid, block, tap_y, tap_x, height, width);
    }
}

/* A warp to a tap. */
static __global__ void finish(const __grid_constant__ sb_tree tree, const __grid_constant__ sb_view filter,
                              const __grid_constant__ sb_walk order) {
    SB_EACH_THREAD_ITEM(thread, tree.rows * SB_WARP) {
        double sum = sb_tree_warp_sum_row(&tree, thread / SB_WARP);
        if (threadIdx.x % SB_WARP == 0)
            sb_depthwise_store(&filter, &order, thread / SB_WARP, sum);
    }
}

template <sb_type Type, int Height, int Width>
static void launch(const sb_call *call, const sb_depthwise *work) {
    sb_column_grid grid = sb_column_grid_of(&work->columns, work->grad_output.stride[SB_CHANNEL_DIM] == 1, 1);
    tiling tiles = {sb_divisor_of(sb_ceil_div(work->down.taps, Height)),
                    sb_divisor_of(sb_ceil_div(work->along.taps, Width)), sb_divisor_of(work->multiplier)};
    sum_columns<Type, Height, Width>
        <<<sb_grid(grid.blocks * tiles.down.value * tiles.along.value), SB_BLOCK, 0, sb_stream(call)>>>(
            *work, grid, tiles);
}

/* The walk counts rows, and offsets down a column, in 32 bits. */
static bool can_walk(const sb_depthwise *work) {
    const sb_filter_axis *down = &work->down;
    int64_t rows =
        sb_tap_input(down, work->columns.height + 32, down->taps) + 2 * down->before + down->inputs;
    return work->input.count > 0 && rows < INT32_MAX / 2 &&
           llabs(work->input.stride[SB_ROW_DIM]) * down->inputs < INT32_MAX &&
           llabs(work->grad_output.stride[SB_ROW_DIM]) * work->columns.height < INT32_MAX;
}

template <sb_type Type> static void choose_tile(const sb_call *call, const sb_depthwise *work) {
    if constexpr (Type != SB_FLOAT64)
        if (can_walk(work)) {
            /* Instructions for a row of input: a square tile's products, and its loads. */
            auto cost = [&](int side) {
                return sb_ceil_div(work->down.taps, side) * sb_ceil_div(work->along.taps, side) *
                       (side * side + 4 * side + 8);
            };
            if (work->down.dilation > 1 || work->down.taps == 1)
                return launch<Type, 1, 3>(call, work);
            if (cost(3) <= sb_min(cost(5), cost(7)))
                return launch<Type, 3, 3>(call, work);
            return cost(5) <= cost(7) ? launch<Type, 5, 5>(call, work) : launch<Type, 7, 7>(call, work);
        }
    launch<Type, 1, 1>(call, work);
}

SB_API sb_status sb_depthwise_filter_backward_cuda(sb_call *call, const void *problem) {
    sb_depthwise work = *(const sb_depthwise *)problem;
    sb_depthwise_plan(call, &work);
    SB_TRY(sb_workspace_ready(call));
    sb_tree tree = work.columns.tree;
    if (tree.rows == 0)
        return SB_OK;
    if (tree.count > 0)
        SB_WITH_FLOAT_TYPE(work.input.type, choose_tile, call, &work);
    sb_tree_shorten(call, &tree, sb_tree_cuda);
    finish<<<sb_grid_for_threads(tree.rows * SB_WARP), SB_BLOCK, 0, sb_stream(call)>>>(
        tree, work.grad_filter, sb_walk_of(&work.grad_filter));
    return SB_OK;
}
