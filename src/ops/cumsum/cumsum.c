#include <samebits/ops/cumsum.h>

#include "core/lines.h"
#include "core/parallel.h"
#include "core/status.h"
#include "numerics/real.h"
#include "ops/cumsum/problem.h"
#include "ops/op.h"

extern sb_op sb_cumsum_op;

static sb_status check_tensors(const sb_view *input, const sb_view *output) {
    SB_TRY(sb_check_float("output", output));
    SB_TRY(sb_check_same_dtype("input", input, output));
    if (input->rank != output->rank || memcmp(input->shape, output->shape, sizeof input->shape) != 0)
        return sb_fail(SB_INVALID, "input and output differ in shape");
    sb_view read = *input;
    /* In place, only the devices are left to compare. */
    if (input->data == output->data && memcmp(input->stride, output->stride, sizeof input->stride) == 0)
        read.count = 0;
    return sb_check_beside("input", &read, output);
}

sb_status sb_cumsum(sb_context *context, const sb_tensor *input, const sb_tensor *output, int dim) {
    sb_view from, to;
    SB_TRY(sb_view_input("input", input, &from));
    SB_TRY(sb_view_output("output", output, &to));
    SB_TRY(check_tensors(&from, &to));
    if (dim < 0 || dim >= to.rank)
        return sb_fail(SB_INVALID, "input has %d dimensions, so there is no dimension %d", to.rank, dim);
    sb_cumsum_problem problem = {.type = to.type,
                                 .input = from.data,
                                 .output = to.data,
                                 .lines = sb_walk_lines(&from, &to, dim),
                                 .line_count = to.count / sb_max(to.shape[dim], 1),
                                 .length = to.shape[dim],
                                 .step = {from.stride[dim], to.stride[dim]}};
    return sb_dispatch(&sb_cumsum_op, context, to.device, &problem);
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_cumsum(context, arguments->tensors[0], arguments->tensors[1], sb_boxed_int(arguments, 0));
}

static void sum_lines(const void *untyped, int64_t begin, int64_t end) {
    const sb_cumsum_problem problem = *(const sb_cumsum_problem *)untyped;
    sb_cumsum_nodes nodes = {0};
    for (int64_t line = begin; line < end; line++) {
        sb_offsets at = sb_walk_offsets(&problem.lines, line);
        nodes.count = nodes.depth = 0;
        for (int64_t first = 0; first < problem.length; first += SB_CUMSUM_RUN) {
            double total = 0, sum = sb_cumsum_carry(&nodes);
            for (int64_t i = first; i < sb_min(first + SB_CUMSUM_RUN, problem.length); i++) {
                double term = sb_real_load(problem.type, problem.input, at.source + i * problem.step.source);
                total += term;
                sum += term;
                sb_real_store(problem.type, problem.output, at.target + i * problem.step.target, sum);
            }
            sb_cumsum_append(&nodes, total);
        }
    }
}

static sb_status reference(sb_call *call, const void *untyped) {
    const sb_cumsum_problem *problem = untyped;
    sb_parallel_for(call->threads, problem->line_count, problem->length, sum_lines, problem);
    return SB_OK;
}

sb_kernel SB_EACH_ISA(sb_cumsum_simd);
sb_sampler sb_cumsum_sample;

sb_op sb_cumsum_op = {
    .name = "cumsum",
    .call = call,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_cumsum_simd),
    .cuda_name = "sb_cumsum_cuda",
    .draw_sample = sb_cumsum_sample,
    .golden = {{0x86978b31, 0x345d85b1, 0x1b8436da, 0x54efbaff}},
};
