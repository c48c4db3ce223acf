/* Dense rows that grow, as in the gradient of a pool or of a shrinking resize. A run of neighbouring targets
 * then has few sources, which a thread loads as one window. It waits for nobody. */
#include "numerics/gather/plan.cuh"

/* Pools, whose sources have one weight each, mostly reach a run with a multiple of three. */
enum { RUN = 4, POOL_WINDOW = 3, RESIZE_WINDOW = 4 };

/* Adds a row to a window's columns. All its loads are in flight before the first is used. */
template <sb_type Type, int Window>
SB_DEVICE void add_row(const gather_plan *plan, const sb_stored<Type> *row, float weight,
                       float (*columns)[Window]) {
    sb_stored<Type> terms[PLANES][Window];
    SB_UNROLL
    for (int i = 0; i < PLANES * Window; i++)
        terms[i / Window][i % Window] =
            __ldg((const sb_stored<Type> *)((const char *)row + plan->plane_bytes[i / Window]) + i % Window);
    SB_UNROLL
    for (int i = 0; i < PLANES * Window; i++) {
        float *column = &columns[i / Window][i % Window];
        *column = fmaf(weight, sb_vec_read(Type, terms[i / Window], i % Window, 1), *column);
    }
}

template <sb_type Type, int Window>
static __global__ void __launch_bounds__(SB_BLOCK, 2)
    gather_windows(const __grid_constant__ gather_plan plan, int64_t first_block) {
    const sb_view *source = &plan.gather.source, *target = &plan.gather.target;
    const sb_taps *taps = &plan.gather.width;
    int64_t batch = (first_block + blockIdx.x) * SB_BLOCK + threadIdx.x;
    int32_t left = (int32_t)sb_split_off(&batch, &plan.width) * RUN;
    int32_t y = (int32_t)sb_split_off(&batch, &plan.height), z = (int32_t)sb_split_off(&batch, &plan.depth);
    /* The last group steps back to stay inside, and leaves what it then repeats to the group before. */
    int64_t own_channel = sb_split_off(&batch, &plan.channels) * PLANES;
    int64_t channel = sb_min(own_channel, target->shape[SB_CHANNEL] - plan.planes);
    int first_plane = (int)(own_channel - channel);
    if (batch >= target->shape[SB_BATCH])
        return;

    target_taps<float> deep = taps_of<float>(&plan.gather.depth, &plan.depth_span, z);
    target_taps<float> high = taps_of<float>(&plan.gather.height, &plan.height_span, y);
    target_taps<float> wide[RUN];
    SB_UNROLL
    for (int lane = 0; lane < RUN; lane++)
        wide[lane] = taps_of<float>(taps, &plan.width_span, min(left + lane, taps->targets - 1));
    auto plane = (const sb_stored<Type> *)source->data + sb_plane_offset(source, batch, channel);
    float sums[PLANES][RUN] = {{0}};
#pragma unroll 1
    for (int32_t next = wide[0].begin; next < wide[RUN - 1].end; next += Window) {
        /* So does the last window. */
        int32_t x = min(next, taps->sources - Window);
        float columns[PLANES][Window] = {{0}};
#pragma unroll 1
        for (int32_t layer = deep.begin; layer < deep.end; layer++) {
            float depth_weight = weight_of(&deep, layer);
#pragma unroll 1
            for (int32_t row = high.begin; row < high.end; row++)
                add_row<Type>(&plan, plane + sb_pixel_offset(source, layer, row, x),
                              depth_weight * weight_of(&high, row), columns);
        }
        SB_UNROLL
        for (int lane = 0; lane < RUN; lane++) {
            int32_t begin = max(wide[lane].begin, next) - x, end = wide[lane].end - x;
            float weights[Window];
            SB_UNROLL
            for (int i = 0; i < Window; i++)
                weights[i] = i >= begin && i < end ? __ldg(wide[lane].weights + x + i) : 0;
            SB_UNROLL
            for (int i = 0; i < Window; i++) {
                SB_UNROLL
                for (int p = 0; p < PLANES; p++)
                    sums[p][lane] = i >= begin && i < end ? fmaf(weights[i], columns[p][i], sums[p][lane])
                                                          : sums[p][lane];
            }
        }
    }

    auto result = (sb_stored<Type> *)target->data + sb_plane_offset(target, batch, channel) +
                  sb_pixel_offset(target, z, y, left);
    SB_UNROLL
    for (int p = 0; p < PLANES; p++, result += target->stride[SB_CHANNEL]) {
        if (p < first_plane || p >= plan.planes)
            continue;
        SB_UNROLL
        for (int lane = 0; lane < RUN; lane++)
            sums[p][lane] += 0;
        if (plan.in_packs) {
            sb_write_pack<Type, RUN>(result, sums[p]);
        } else {
            SB_UNROLL
            for (int lane = 0; lane < RUN; lane++)
                if (left + lane < taps->targets)
                    sb_write_pack<Type, 1>(result + lane, &sums[p][lane]);
        }
    }
}

template <int Window> static auto kernel_for(sb_type type) {
    return type == SB_FLOAT32    ? gather_windows<SB_FLOAT32, Window>
           : type == SB_BFLOAT16 ? gather_windows<SB_BFLOAT16, Window>
                                 : gather_windows<SB_FLOAT16, Window>;
}

bool sb_gather_in_windows(const sb_call *call, gather_plan *plan) {
    const sb_view *target = &plan->gather.target;
    const sb_taps *taps = &plan->gather.width;
    bool is_pool = taps->span == 1;
    if (plan->channels_fastest || !sb_gather_is_tuned(&plan->gather) || taps->box ||
        taps->sources > taps->targets || taps->sources < (is_pool ? POOL_WINDOW : RESIZE_WINDOW))
        return false;
    group_planes(plan);
    plan->in_packs = sb_moves_in_packs(target, SB_WIDTH, RUN);
    plan->width = sb_divisor_of(sb_ceil_div(taps->targets, RUN));
    const int64_t *shape = target->shape;
    int64_t rows = shape[SB_BATCH] * plan->channels.value * shape[SB_DEPTH] * shape[SB_HEIGHT];
    launch_blocks(call, (is_pool ? kernel_for<POOL_WINDOW> : kernel_for<RESIZE_WINDOW>)(target->type), plan,
                  sb_ceil_div(rows * plan->width.value, SB_BLOCK));
    return true;
}
