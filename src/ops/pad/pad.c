#include "core/parallel.h"
#include "ops/op.h"
#include "ops/pad/problem.h"

extern sb_op sb_pad_backward_op;

static sb_status check_axis(sb_pad_mode mode, int axis, long long before, long long after, long long inputs,
                            long long outputs) {
    if (sb_min(before, after) < -SB_MAX_AXIS || sb_max(before, after) >= SB_MAX_AXIS)
        return sb_fail(SB_UNSUPPORTED, "axis %d is padded or cropped by 2^30 or more", axis);
    if (mode == SB_PAD_REFLECT && sb_max(before, after) >= inputs)
        return sb_fail(SB_INVALID, "axis %d has size %lld, too small to reflect %lld and %lld", axis, inputs,
                       before, after);
    if (before + inputs + after != outputs)
        return sb_fail(SB_INVALID, "axis %d is padded to %lld, but grad_output has size %lld there", axis,
                       before + inputs + after, outputs);
    return SB_OK;
}

sb_status sb_pad_backward(sb_context *context, const sb_tensor *grad_output, const sb_tensor *grad_input,
                          sb_pad_mode mode, const int64_t *before, const int64_t *after) {
    sb_pad_problem problem = {.mode = mode};
    int unused;
    SB_TRY(sb_view_planes(grad_output, grad_input, &problem.source, &problem.target, &unused));
    if ((unsigned)mode > SB_PAD_REPLICATE)
        return sb_fail(SB_INVALID, "%d is not a padding mode", (int)mode);
    if (!before || !after)
        return sb_fail(SB_INVALID, "before or after is missing");
    for (int axis = 0, dim = SB_DEPTH + unused; dim < SB_GATHER_RANK; axis++, dim++) {
        SB_TRY(check_axis(mode, axis, before[axis], after[axis], problem.target.shape[dim],
                          problem.source.shape[dim]));
        problem.before[dim - SB_DEPTH] = (int32_t)before[axis];
    }
    return sb_dispatch(&sb_pad_backward_op, context, problem.target.device, &problem);
}

/* Each list has three places, whatever the number of axes. */
static sb_status call(sb_context *context, const sb_arguments *arguments) {
    const int64_t *integers = arguments->integers;
    return sb_pad_backward(context, arguments->tensors[0], arguments->tensors[1],
                           (sb_pad_mode)sb_boxed_int(arguments, 0), &integers[1], &integers[4]);
}

static double sum_copies(const sb_pad_problem *problem, const int64_t *at) {
    const sb_view *source = &problem->source;
    sb_copies deep = sb_copies_of(problem, SB_DEPTH, (int32_t)at[SB_DEPTH]);
    sb_copies high = sb_copies_of(problem, SB_HEIGHT, (int32_t)at[SB_HEIGHT]);
    sb_copies wide = sb_copies_of(problem, SB_WIDTH, (int32_t)at[SB_WIDTH]);
    int64_t plane = sb_plane_offset(source, at[SB_BATCH], at[SB_CHANNEL]);
    double sum = 0;
    for (int32_t x = 0; x < wide.count; x++) {
        double column = 0;
        for (int32_t z = 0; z < deep.count; z++)
            for (int32_t y = 0; y < high.count; y++) {
                int64_t pixel =
                    sb_pixel_offset(source, sb_copy_at(&deep, z), sb_copy_at(&high, y), sb_copy_at(&wide, x));
                column =
                    sb_round(source->type, column + sb_real_load(source->type, source->data, plane + pixel));
            }
        sum = sb_round(source->type, sum + column);
    }
    return sum;
}

static void sum_rows(const void *work, int64_t begin, int64_t end) {
    const sb_view *target = &((const sb_pad_problem *)work)->target;
    for (int64_t row = begin; row < end; row++) {
        int64_t at[SB_GATHER_RANK] = {0}, start = 0, rest = row;
        for (int dim = SB_HEIGHT; dim >= 0; rest /= target->shape[dim--]) {
            at[dim] = rest % target->shape[dim];
            start += at[dim] * target->stride[dim];
        }
        for (; at[SB_WIDTH] < target->shape[SB_WIDTH]; at[SB_WIDTH]++)
            sb_real_store(target->type, target->data, start + at[SB_WIDTH] * target->stride[SB_WIDTH],
                          sum_copies(work, at));
    }
}

static sb_status reference(sb_call *call, const void *problem) {
    const sb_view *target = &((const sb_pad_problem *)problem)->target;
    int64_t width = target->shape[SB_WIDTH];
    sb_parallel_for(call->threads, target->count / width, 8 * width, sum_rows, problem);
    return SB_OK;
}

sb_kernel SB_EACH_ISA(sb_pad_backward_simd);
sb_sampler sb_pad_backward_sample;

sb_op sb_pad_backward_op = {
    .name = "pad_backward",
    .call = call,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_pad_backward_simd),
    .cuda_name = "sb_pad_backward_cuda",
    .draw_sample = sb_pad_backward_sample,
    .golden = {{0xee160339, 0x24e62e9e, 0x2398017a, 0x92cdafc4}},
};
