#include <math.h>

#include "core/status.h"
#include "numerics/gather/planes.h"
#include "ops/op.h"
#include "ops/resize/on_cpu.h"

extern sb_op sb_resize_backward_op;

static sb_status check_options(sb_resize_mode mode, bool align_corners, const double *scale_factors,
                               int axes) {
    if ((unsigned)mode > SB_RESIZE_CUBIC_ANTIALIAS)
        return sb_fail(SB_INVALID, "%d is not a resize mode", (int)mode);
    if (align_corners && (mode == SB_RESIZE_NEAREST || mode == SB_RESIZE_NEAREST_EXACT))
        return sb_fail(SB_INVALID, "the nearest modes do not take align_corners");
    for (int axis = 0; scale_factors && axis < axes; axis++)
        if (isnan(scale_factors[axis]) || (scale_factors[axis] > 0 && scale_factors[axis] < 0x1p-31))
            return sb_fail(SB_INVALID, "%g is not a scale factor that leaves any output",
                           scale_factors[axis]);
    return SB_OK;
}

sb_status sb_resize_backward(sb_context *context, const sb_tensor *grad_output, const sb_tensor *grad_input,
                             sb_resize_mode mode, bool align_corners, const double *scale_factors) {
    sb_resize_problem problem = {.mode = mode, .align_corners = align_corners};
    SB_TRY(sb_view_planes(grad_output, grad_input, &problem.grad_output, &problem.grad_input,
                          &problem.unused_axes));
    int axes = SB_GATHER_AXES - problem.unused_axes;
    SB_TRY(check_options(mode, align_corners, scale_factors, axes));
    for (int axis = 0; scale_factors && axis < axes; axis++)
        problem.scale_factors[problem.unused_axes + axis] = scale_factors[axis];
    return sb_dispatch(&sb_resize_backward_op, context, problem.grad_input.device, &problem);
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_resize_backward(context, arguments->tensors[0], arguments->tensors[1],
                              (sb_resize_mode)sb_boxed_int(arguments, 0), arguments->integers[1],
                              arguments->reals);
}

static sb_status reference(sb_call *call, const void *problem) {
    return sb_resize_backward_on_cpu(call, problem, sb_gather_reference);
}

sb_kernel SB_EACH_ISA(sb_resize_backward_simd);
sb_sampler sb_resize_backward_sample;

sb_op sb_resize_backward_op = {
    .name = "resize_backward",
    .call = call,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_resize_backward_simd),
    .cuda_name = "sb_resize_backward_cuda",
    .draw_sample = sb_resize_backward_sample,
    .golden = {{0xb2eef6e2, 0xab2ebf4e, 0x0fa5531e, 0xa512a260}},
};
