#include <samebits/ops/median.h>

#include <math.h>

#include "core/status.h"
#include "ops/median/problem.h"
#include "ops/op.h"

extern sb_op sb_median_op;

static sb_status describe_format(const sb_view *input, sb_median_format *format) {
    static const uint64_t infinities[] = {[SB_FLOAT32] = 0x7f800000,
                                          [SB_BFLOAT16] = 0x7f80,
                                          [SB_FLOAT16] = 0x7c00,
                                          [SB_FLOAT64] = 0x7ffull << 52};
    int code = input->dtype.code, bits = input->dtype.bits;
    if (!sb_is_float(input->type) && ((code != SB_CODE_INT && code != SB_CODE_UINT) || bits > 64))
        return sb_fail(SB_UNSUPPORTED, "input is not float32, bfloat16, float16, float64 or an integer");
    *format = (sb_median_format){.size = input->element_size,
                                 .sign = code == SB_CODE_UINT ? 0 : (uint64_t)1 << (bits - 1),
                                 .infinity = sb_is_float(input->type) ? infinities[input->type] : 0,
                                 .top_key = UINT64_MAX >> (64 - bits)};
    return SB_OK;
}

static sb_status walk_to(const char *name, const sb_view *output, const sb_view *input, int dim,
                         sb_walk *walk) {
    SB_TRY(sb_check_beside("input", input, output));
    if (output->rank != input->rank - 1)
        return sb_fail(SB_INVALID, "%s has %d dimensions, not %d", name, output->rank, input->rank - 1);
    for (int own = 0; own < output->rank; own++) {
        int other = own + (own >= dim);
        if (output->shape[own] != input->shape[other])
            return sb_fail(SB_INVALID, "%s has size %lld in dimension %d, not %lld", name,
                           (long long)output->shape[own], own, (long long)input->shape[other]);
        sb_walk_append(walk, output->shape[own], input->stride[other], output->stride[own]);
    }
    return SB_OK;
}

sb_status sb_median(sb_context *context, const sb_tensor *input, const sb_tensor *values,
                    const sb_tensor *indices, int dim, bool ignore_nan) {
    sb_view from, value_view, index_view;
    SB_TRY(sb_view_input("input", input, &from));
    SB_TRY(sb_view_output("values", values, &value_view));
    SB_TRY(sb_view_output("indices", indices, &index_view));
    SB_TRY(sb_check_same_dtype("input", &from, &value_view));
    SB_TRY(sb_check_beside("indices", &index_view, &value_view));
    if (index_view.type != SB_INT64)
        return sb_fail(SB_INVALID, "indices is not int64");
    if (dim < 0 || dim >= from.rank)
        return sb_fail(SB_INVALID, "input has %d dimensions, so there is no dimension %d", from.rank, dim);
    if (from.shape[dim] == 0)
        return sb_fail(SB_INVALID, "dimension %d is empty, so it has no median", dim);
    if (from.shape[dim] > UINT32_MAX)
        return sb_fail(SB_UNSUPPORTED, "dimension %d has 2^32 elements or more", dim);
    sb_median_problem problem = {.ignore_nan = ignore_nan,
                                 .input = from.data,
                                 .values = value_view.data,
                                 .indices = (int64_t *)index_view.data,
                                 .line_count = value_view.count,
                                 .length = from.shape[dim],
                                 .step = from.stride[dim]};
    SB_TRY(describe_format(&from, &problem.format));
    SB_TRY(walk_to("values", &value_view, &from, dim, &problem.to_values));
    SB_TRY(walk_to("indices", &index_view, &from, dim, &problem.to_indices));
    return sb_dispatch(&sb_median_op, context, from.device, &problem);
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_median(context, arguments->tensors[0], arguments->tensors[1], arguments->tensors[2],
                     sb_boxed_int(arguments, 0), arguments->integers[1]);
}

static uint64_t key_at(const sb_median_problem *problem, const char *line, int64_t index) {
    return sb_median_key(&problem->format, sb_median_bits(problem->format.size, line, index * problem->step));
}

static int64_t count_below(const sb_median_problem *problem, const char *line, uint64_t key) {
    int64_t count = 0;
    for (int64_t index = 0; index < problem->length; index++)
        count += key_at(problem, line, index) < key;
    return count;
}

/* Finds the median's key bit by bit. */
static sb_status reference(sb_call *call, const void *untyped) {
    const sb_median_problem *problem = untyped;
    const sb_median_format *format = &problem->format;
    (void)call;
    for (int64_t number = 0; number < problem->line_count; number++) {
        const char *line = sb_median_line(problem, number);
        int64_t nans = format->infinity ? problem->length - count_below(problem, line, format->top_key) : 0;
        int64_t rank = sb_median_rank(problem, nans), index = -1;
        uint64_t key = 0;
        for (uint64_t bit = format->top_key / 2 + 1; bit > 0; bit /= 2)
            key |= count_below(problem, line, key | bit) <= rank ? bit : 0;
        for (rank -= count_below(problem, line, key); rank >= 0;)
            rank -= key_at(problem, line, ++index) == key;
        sb_median_store(problem, number, index);
    }
    return SB_OK;
}

sb_kernel SB_EACH_ISA(sb_median_simd);
sb_sampler sb_median_sample;

sb_op sb_median_op = {
    .name = "median",
    .call = call,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_median_simd),
    .cuda_name = "sb_median_cuda",
    .draw_sample = sb_median_sample,
    .golden = {{0x22d74cd0, 0xf6ea47d1, 0x0fa4c6f3, 0xf605dccc}},
};
