#include "core/parallel.h"
#include "numerics/gather/gather.h"
#include "numerics/real.h"

static double weight(sb_type type, const sb_taps *taps, int32_t target, int32_t source) {
    return sb_real_load(sb_working_type(type), taps->weights, sb_tap_row(taps, target) + source);
}

static double column_sum(const sb_gather *gather, int64_t top, int32_t z, int32_t y) {
    const sb_view *source = &gather->source;
    sb_tap_range deep = gather->depth.ranges[z], high = gather->height.ranges[y];
    sb_type type = source->type;
    double sum = 0;
    for (int32_t from_z = deep.begin; from_z < deep.end; from_z++)
        for (int32_t from_y = high.begin; from_y < high.end; from_y++) {
            double both = weight(type, &gather->depth, z, from_z) * weight(type, &gather->height, y, from_y);
            int64_t offset = top + from_z * source->stride[SB_DEPTH] + from_y * source->stride[SB_HEIGHT];
            sum = sb_real_fma(type, sb_round(type, both), sb_real_load(type, source->data, offset), sum);
        }
    return sum;
}

static void gather_elements(const void *work, int64_t begin, int64_t end) {
    const sb_gather *gather = work;
    const sb_view *source = &gather->source, *target = &gather->target;
    for (int64_t position = begin; position < end; position++) {
        int64_t at[SB_GATHER_RANK], rest = position, offset = 0;
        for (int dim = SB_WIDTH; dim >= 0; dim--) {
            at[dim] = rest % target->shape[dim];
            rest /= target->shape[dim];
            offset += at[dim] * target->stride[dim];
        }
        int64_t plane = at[SB_BATCH] * source->stride[SB_BATCH] + at[SB_CHANNEL] * source->stride[SB_CHANNEL];
        int32_t z = (int32_t)at[SB_DEPTH], y = (int32_t)at[SB_HEIGHT], x = (int32_t)at[SB_WIDTH];
        double sum = 0;
        for (int32_t from_x = gather->width.ranges[x].begin; from_x < gather->width.ranges[x].end; from_x++) {
            double column = column_sum(gather, plane + from_x * source->stride[SB_WIDTH], z, y);
            sum = sb_real_fma(target->type, weight(target->type, &gather->width, x, from_x), column, sum);
        }
        sb_real_store(target->type, target->data, offset, sum + 0.0);
    }
}

void sb_gather_reference(const sb_call *call, const sb_gather *gather) {
    int64_t cost = 8 * sb_ceil_div(gather->source.count, gather->target.count);
    sb_parallel_for(call->threads, gather->target.count, cost, gather_elements, gather);
}
