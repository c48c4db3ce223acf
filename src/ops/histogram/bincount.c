#include "ops/histogram/bincount.h"

#include <samebits/ops/histogram.h>

#include "core/status.h"
#include "ops/op.h"

extern sb_op sb_bincount_op;

sb_status sb_bincount(sb_context *context, const sb_tensor *index, const sb_tensor *weights,
                      const sb_tensor *sums, sb_index_policy policy) {
    sb_bincount_problem problem = {.policy = policy};
    SB_TRY(sb_view_input("index", index, &problem.index));
    SB_TRY(sb_view_input("weights", weights, &problem.weights));
    SB_TRY(sb_view_output("sums", sums, &problem.sums));
    SB_TRY(sb_check_float("sums", &problem.sums));
    SB_TRY(sb_check_same_dtype("weights", &problem.weights, &problem.sums));
    SB_TRY(sb_check_beside("index", &problem.index, &problem.sums));
    SB_TRY(sb_check_beside("weights", &problem.weights, &problem.sums));
    SB_TRY(sb_check_index_policy(context, problem.sums.device, policy));
    if (!sb_is_index(problem.index.type))
        return sb_fail(SB_INVALID, "index is not int32 or int64");
    if (problem.index.rank != 1 || problem.weights.rank != 1 || problem.sums.rank != 1)
        return sb_fail(SB_INVALID, "index, weights and sums have %d, %d and %d dimensions; each needs 1",
                       problem.index.rank, problem.weights.rank, problem.sums.rank);
    if (problem.index.count != problem.weights.count)
        return sb_fail(SB_INVALID, "there are %lld indices and %lld weights", (long long)problem.index.count,
                       (long long)problem.weights.count);
    if (problem.index.count >= SB_BINCOUNT_MOST_TERMS)
        return sb_fail(SB_UNSUPPORTED, "there are 2^39 weights or more");
    return sb_dispatch(&sb_bincount_op, context, problem.sums.device, &problem);
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_bincount(context, arguments->tensors[0], arguments->tensors[1], arguments->tensors[2],
                       (sb_index_policy)sb_boxed_int(arguments, 0));
}

static int64_t index_at(const sb_bincount_problem *problem, int64_t i) {
    return sb_load_index(problem->index.type, problem->index.data, i * problem->index.stride[0]);
}

sb_status sb_bincount_check_indices(const sb_bincount_problem *problem) {
    for (int64_t i = 0; problem->policy == SB_INDEX_ERROR && i < problem->index.count; i++)
        if (sb_bin_of_index(index_at(problem, i), problem->sums.count, problem->policy) < 0)
            return sb_fail(SB_BAD_INDEX, "index %lld is out of range for %lld bins",
                           (long long)index_at(problem, i), (long long)problem->sums.count);
    return SB_OK;
}

static sb_status reference(sb_call *call, const void *untyped) {
    const sb_bincount_problem *problem = untyped;
    const sb_view *weights = &problem->weights;
    struct {
        uint32_t peak;
        int64_t halves[SB_BIN_MOST_HALVES];
    } *bins = sb_workspace_take(call, problem->sums.count, sizeof *bins);
    SB_TRY(sb_workspace_ready(call));
    SB_TRY(sb_bincount_check_indices(problem));
    if (problem->sums.count == 0)
        return SB_OK;
    memset(bins, 0, (size_t)problem->sums.count * sizeof *bins);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t i = 0; i < weights->count; i++) {
            int64_t bin = sb_bin_of_index(index_at(problem, i), problem->sums.count, problem->policy);
            if (bin < 0)
                continue;
            double weight = sb_real_load(weights->type, weights->data, i * weights->stride[0]);
            int64_t halves[SB_BIN_MOST_HALVES] = {0};
            if (pass == 0)
                bins[bin].peak = (uint32_t)sb_max(bins[bin].peak, sb_bin_peak_of(weight));
            else
                sb_bin_split(weights->type, weight, bins[bin].peak, halves);
            for (int half = 0; half < SB_BIN_MOST_HALVES; half++)
                bins[bin].halves[half] += halves[half];
        }
    for (int64_t bin = 0; bin < problem->sums.count; bin++)
        sb_bin_store(&problem->sums, bin, bins[bin].peak, bins[bin].halves);
    return SB_OK;
}

sb_kernel SB_EACH_ISA(sb_bincount_simd);
sb_sampler sb_bincount_sample;

sb_op sb_bincount_op = {
    .name = "bincount",
    .call = call,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_bincount_simd),
    .cuda_name = "sb_bincount_cuda",
    .draw_sample = sb_bincount_sample,
    .golden = {{0xf406e6c3, 0x5495aeb1, 0x690d1313, 0xe7b380bf}},
};
