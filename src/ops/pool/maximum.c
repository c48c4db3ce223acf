#include "ops/pool/maximum.h"

#include <samebits/ops/pool.h>

#include "ops/op.h"

extern sb_op sb_max_pool_backward_op;

sb_status sb_max_pool_backward(sb_context *context, const sb_tensor *grad_output, const sb_tensor *indices,
                               const sb_tensor *grad_input, sb_index_policy policy) {
    sb_maximum_problem problem = {.policy = policy};
    int unused;
    SB_TRY(sb_view_planes(grad_output, grad_input, &problem.source, &problem.target, &unused));
    SB_TRY(sb_view_input("indices", indices, &problem.indices));
    SB_TRY(sb_check_beside("indices", &problem.indices, &problem.target));
    SB_TRY(sb_check_index_policy(context, problem.target.device, policy));
    if (!sb_is_index(problem.indices.type))
        return sb_fail(SB_UNSUPPORTED, "indices is not int32 or int64");
    for (int dim = 0; dim < grad_output->ndim; dim++)
        if (indices->ndim != grad_output->ndim || indices->shape[dim] != grad_output->shape[dim])
            return sb_fail(SB_INVALID, "indices does not have grad_output's shape");
    if (sb_plane_size(&problem.target) > INT32_MAX)
        return sb_fail(SB_UNSUPPORTED, "one channel of grad_input has 2^31 elements or more");
    sb_add_unused_axes(&problem.indices);
    problem.pixels = (int32_t)sb_plane_size(&problem.target);
    return sb_dispatch(&sb_max_pool_backward_op, context, problem.target.device, &problem);
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_max_pool_backward(context, arguments->tensors[0], arguments->tensors[1], arguments->tensors[2],
                                (sb_index_policy)sb_boxed_int(arguments, 0));
}

sb_kernel sb_maximum_reference, SB_EACH_ISA(sb_maximum_simd);
sb_sampler sb_max_pool_backward_sample;

sb_op sb_max_pool_backward_op = {
    .name = "max_pool_backward",
    .call = call,
    .reference = sb_maximum_reference,
    .simd = SB_ISA_TABLE(sb_maximum_simd),
    .cuda_name = "sb_maximum_cuda",
    .draw_sample = sb_max_pool_backward_sample,
    .golden = {{0xdcc57493, 0x719989c1, 0xb36234b2, 0x7eb7261a}},
};
