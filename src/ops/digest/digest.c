#include <samebits/ops/digest.h>

#include "core/status.h"
#include "ops/digest/problem.h"
#include "ops/op.h"

extern sb_op sb_digest_op;

sb_status sb_digest(sb_context *context, const sb_tensor *tensor, const sb_tensor *digest) {
    sb_view input, output;
    SB_TRY(sb_view_input("tensor", tensor, &input));
    SB_TRY(sb_view_output("digest", digest, &output));
    SB_TRY(sb_check_beside("tensor", &input, &output));
    if (output.dtype.code > SB_CODE_UINT || output.element_size != 4 || output.rank != 1 ||
        output.count != 4 || !sb_is_dense_along(&output, 0))
        return sb_fail(SB_INVALID, "digest is not a contiguous int32[4] or uint32[4]");
    sb_digest_problem problem = {.data = input.data,
                                 .elements = sb_walk_of(&input),
                                 .element_size = input.element_size,
                                 .bytes = input.count * input.element_size,
                                 .of_header = sb_digest_of_header(&input),
                                 .digest = (uint32_t *)output.data};
    return sb_dispatch(&sb_digest_op, context, output.device, &problem);
}

static sb_status reference(sb_call *call, const void *untyped) {
    (void)call;
    const sb_digest_problem *problem = untyped;
    sb_bits128 digest = problem->of_header;
    for (int64_t block = 0; block * SB_DIGEST_BLOCK_BYTES < problem->bytes; block++)
        sb_digest_absorb(&digest, sb_digest_collect(problem, block), (uint64_t)block);
    memcpy(problem->digest, &digest, sizeof digest);
    return SB_OK;
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_digest(context, arguments->tensors[0], arguments->tensors[1]);
}

sb_kernel SB_EACH_ISA(sb_digest_simd);
sb_sampler sb_digest_sample;

sb_op sb_digest_op = {
    .name = "digest",
    .call = call,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_digest_simd),
    .cuda_name = "sb_digest_cuda",
    .draw_sample = sb_digest_sample,
    .golden = {{0x687c96fd, 0xb4cc0da7, 0xa4bcb049, 0x8e3c7527}},
};
