#include "ops/histogram/histogram.h"

#include <samebits/ops/histogram.h>

#include "core/float_mode.h"
#include "core/lines.h"
#include "core/status.h"
#include "ops/op.h"

extern sb_op sb_histogram_op;

static double moved_away(sb_type type, double end, double direction) {
    double moved = sb_round(type, end + direction);
    if (moved != end)
        return moved;
    return type == SB_FLOAT64 ? nextafter(end, direction * INFINITY)
                              : nextafterf((float)end, (float)direction * INFINITY);
}

/* Not inlined, so that no arithmetic moves out from under the caller's floating-point mode. */
static __attribute__((noinline)) sb_status set_range(sb_histogram_problem *problem, double low, double high) {
    sb_type type = problem->type;
    problem->low = sb_round(type, low);
    problem->high = sb_round(type, high);
    if (problem->low == problem->high) {
        problem->low = moved_away(type, problem->low, -1);
        problem->high = moved_away(type, problem->high, 1);
    }
    if (!isfinite(low) || !isfinite(high) || !isfinite(problem->low) || !isfinite(problem->high))
        return sb_fail(SB_INVALID, "the range [%g, %g] is not finite", low, high);
    if (low > high)
        return sb_fail(SB_INVALID, "the range [%g, %g] ends before it begins", low, high);
    double bins = sb_round(type, (double)problem->bins);
    problem->scale =
        isfinite(sb_round(type, sb_round(type, problem->high - problem->low) * bins)) ? 1 : 0x1p-64;
    problem->width = sb_round(type, sb_round(type, problem->high * problem->scale) -
                                        sb_round(type, problem->low * problem->scale));
    return SB_OK;
}

sb_status sb_histogram(sb_context *context, const sb_tensor *input, const sb_tensor *counts, double low,
                       double high) {
    sb_view from, to;
    SB_TRY(sb_view_input("input", input, &from));
    SB_TRY(sb_view_output("counts", counts, &to));
    SB_TRY(sb_check_float("input", &from));
    SB_TRY(sb_check_beside("input", &from, &to));
    if (to.type != SB_INT64 || to.rank != 1 || to.count == 0)
        return sb_fail(SB_INVALID, "counts is not int64, with one dimension and at least one bin");
    sb_histogram_problem problem = {.type = from.type,
                                    .input = from.data,
                                    .elements = sb_walk_lines(&from, &from, -1),
                                    .count = from.count,
                                    .counts = (int64_t *)to.data,
                                    .bins = to.count,
                                    .bin_stride = to.stride[0]};
    sb_float_mode saved = sb_float_mode_enter();
    sb_status status = set_range(&problem, low, high);
    sb_float_mode_set(saved);
    return status == SB_OK ? sb_dispatch(&sb_histogram_op, context, to.device, &problem) : status;
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_histogram(context, arguments->tensors[0], arguments->tensors[1], arguments->reals[0],
                        arguments->reals[1]);
}

static sb_status reference(sb_call *call, const void *untyped) {
    const sb_histogram_problem *problem = untyped;
    (void)call;
    for (int64_t bin = 0; bin < problem->bins; bin++)
        problem->counts[bin * problem->bin_stride] = 0;
    for (int64_t i = 0; i < problem->count; i++) {
        double value =
            sb_real_load(problem->type, problem->input, sb_walk_offsets(&problem->elements, i).source);
        int64_t bin = problem->type == SB_FLOAT64 ? SB_HISTOGRAM_BIN(double, problem, value)
                                                  : SB_HISTOGRAM_BIN(float, problem, (float)value);
        if (bin >= 0)
            problem->counts[bin * problem->bin_stride]++;
    }
    return SB_OK;
}

sb_kernel SB_EACH_ISA(sb_histogram_simd);
sb_sampler sb_histogram_sample;

sb_op sb_histogram_op = {
    .name = "histogram",
    .call = call,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_histogram_simd),
    .cuda_name = "sb_histogram_cuda",
    .draw_sample = sb_histogram_sample,
    .golden = {{0x3e58b2da, 0xd68c8467, 0x29f5ca10, 0xde5e19ea}},
};
