#include "core/status.h"
#include "numerics/gather/planes.h"
#include "ops/image_resize/on_cpu.h"
#include "ops/op.h"

enum { IMAGE_DIM, ROW_DIM, COLUMN_DIM, CHANNEL_DIM, IMAGE_RANK };

extern sb_op sb_image_resize_backward_op, sb_scale_and_translate_backward_op;

static sb_status check_shapes(const sb_view *output, const sb_view *image) {
    if (output->rank != IMAGE_RANK || image->rank != IMAGE_RANK)
        return sb_fail(SB_INVALID, "grad_output and grad_image have %d and %d dimensions; both need 4",
                       output->rank, image->rank);
    for (int dim = 0; dim < IMAGE_RANK; dim++) {
        long long outputs = output->shape[dim], inputs = image->shape[dim];
        bool resized = dim == ROW_DIM || dim == COLUMN_DIM;
        if (resized ? outputs == 0 || inputs == 0 : outputs != inputs)
            return sb_fail(SB_INVALID, "dimension %d cannot be resized from %lld to %lld", dim, inputs,
                           outputs);
        if (resized && sb_max(outputs, inputs) > SB_MAX_AXIS)
            return sb_fail(SB_UNSUPPORTED, "dimension %d is longer than 2^30", dim);
    }
    return SB_OK;
}

static void lay_out_for_gather(sb_view *view) {
    static const int dims[] = {IMAGE_DIM, CHANNEL_DIM, ROW_DIM, COLUMN_DIM};
    const sb_view image = *view;
    for (int dim = 0; dim < IMAGE_RANK; dim++) {
        view->shape[dim] = image.shape[dims[dim]];
        view->stride[dim] = image.stride[dims[dim]];
    }
    sb_add_unused_axes(view);
}

static sb_status run(sb_op *op, sb_context *context, const sb_tensor *grad_output,
                     const sb_tensor *grad_image, sb_image_problem *problem) {
    SB_TRY(sb_view_input("grad_output", grad_output, &problem->grad_output));
    SB_TRY(sb_view_output("grad_image", grad_image, &problem->grad_image));
    SB_TRY(sb_check_float("grad_image", &problem->grad_image));
    SB_TRY(sb_check_same_dtype("grad_output", &problem->grad_output, &problem->grad_image));
    SB_TRY(sb_check_beside("grad_output", &problem->grad_output, &problem->grad_image));
    SB_TRY(check_shapes(&problem->grad_output, &problem->grad_image));
    lay_out_for_gather(&problem->grad_output);
    lay_out_for_gather(&problem->grad_image);
    return sb_dispatch(op, context, problem->grad_image.device, problem);
}

sb_status sb_image_resize_backward(sb_context *context, const sb_tensor *grad_output,
                                   const sb_tensor *grad_image, sb_image_method method, bool align_corners,
                                   bool half_pixel_centers) {
    if ((unsigned)method > SB_IMAGE_BICUBIC)
        return sb_fail(SB_INVALID, "%d is not a resize method", (int)method);
    if (align_corners && half_pixel_centers && method != SB_IMAGE_NEAREST)
        return sb_fail(SB_INVALID, "align_corners and half_pixel_centers cannot both be set");
    sb_image_problem problem = {
        .rule = {.method = method, .align_corners = align_corners, .half_pixel_centers = half_pixel_centers}};
    return run(&sb_image_resize_backward_op, context, grad_output, grad_image, &problem);
}

sb_status sb_scale_and_translate_backward(sb_context *context, const sb_tensor *grad_output,
                                          const sb_tensor *grad_image, sb_image_filter filter, bool antialias,
                                          const double scale[2], const double translation[2]) {
    if ((unsigned)filter > SB_FILTER_MITCHELL_CUBIC)
        return sb_fail(SB_INVALID, "%d is not a filter", (int)filter);
    if (!scale || !translation)
        return sb_fail(SB_INVALID, "scale or translation is missing");
    sb_image_problem problem = {.rule = {.filtered = true, .filter = filter, .antialias = antialias}};
    /* Within these limits every coordinate is a finite float32. */
    for (int axis = 0; axis < 2; axis++) {
        if (!(scale[axis] >= 0x1p-40 && scale[axis] <= 0x1p40))
            return sb_fail(SB_INVALID, "a scale is %g; it must be from 2^-40 to 2^40", scale[axis]);
        if (!(fabs(translation[axis]) <= 0x1p80))
            return sb_fail(SB_INVALID, "a translation is %g; it must be within 2^80 of 0", translation[axis]);
        problem.scale[1 + axis] = scale[axis];
        problem.translation[1 + axis] = translation[axis];
    }
    return run(&sb_scale_and_translate_backward_op, context, grad_output, grad_image, &problem);
}

static sb_status call_resize(sb_context *context, const sb_arguments *arguments) {
    return sb_image_resize_backward(context, arguments->tensors[0], arguments->tensors[1],
                                    (sb_image_method)sb_boxed_int(arguments, 0), arguments->integers[1],
                                    arguments->integers[2]);
}

static sb_status call_scale_and_translate(sb_context *context, const sb_arguments *arguments) {
    return sb_scale_and_translate_backward(context, arguments->tensors[0], arguments->tensors[1],
                                           (sb_image_filter)sb_boxed_int(arguments, 0),
                                           arguments->integers[1], arguments->reals, arguments->reals + 2);
}

static sb_status reference(sb_call *call, const void *problem) {
    return sb_image_backward_on_cpu(call, problem, sb_gather_reference);
}

sb_kernel SB_EACH_ISA(sb_image_backward_simd);
sb_sampler sb_image_resize_backward_sample, sb_scale_and_translate_backward_sample;

sb_op sb_image_resize_backward_op = {
    .name = "image_resize_backward",
    .call = call_resize,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_image_backward_simd),
    .cuda_name = "sb_image_backward_cuda",
    .draw_sample = sb_image_resize_backward_sample,
    .golden = {{0x7eb1e321, 0x4043e3ca, 0x2c5c635f, 0x39966435}},
};

sb_op sb_scale_and_translate_backward_op = {
    .name = "scale_and_translate_backward",
    .call = call_scale_and_translate,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_image_backward_simd),
    .cuda_name = "sb_image_backward_cuda",
    .draw_sample = sb_scale_and_translate_backward_sample,
    .golden = {{0xf7aa92ec, 0xfe24b042, 0x97aab756, 0x1560e812}},
};
