/* torchvision's ops. */
#include "ops/boxes/front.h"
#include "ops/boxes/roi_pool.h"

/* Beyond this, torchvision's count of a bin's samples overflows. */
enum { MAX_SAMPLING_RATIO = 46340 };

/* roi_pool counts a plane's elements in 32 bits, with room to step past the end. */
#define MAX_PLANE ((int64_t)1 << 30)

extern sb_op sb_roi_align_backward_op, sb_ps_roi_pool_backward_op, sb_roi_pool_backward_op;

static sb_status view_tensors(const sb_tensor *grad_output, const sb_tensor *boxes,
                              const sb_tensor *grad_input, sb_box_problem *problem) {
    SB_TRY(sb_view_output("grad_input", grad_input, &problem->image));
    if (problem->image.rank != SB_BOX_RANK)
        return sb_fail(SB_INVALID, "grad_input has %d dimensions; it needs 4", problem->image.rank);
    SB_TRY(sb_box_view_boxes(grad_output, boxes, 5, &problem->image, problem));
    problem->indices = problem->boxes;
    return sb_check_same_dtype("grad_output", &problem->grad_output, &problem->image);
}

sb_status sb_roi_align_backward(sb_context *context, const sb_tensor *grad_output, const sb_tensor *boxes,
                                const sb_tensor *grad_input, double spatial_scale, int64_t sampling_ratio,
                                bool aligned, bool position_sensitive, sb_index_policy policy) {
    if (sampling_ratio > MAX_SAMPLING_RATIO)
        return sb_fail(SB_UNSUPPORTED, "sampling_ratio is above %d", MAX_SAMPLING_RATIO);
    sb_box_problem problem = {.policy = policy,
                              .kind = SB_BOX_ALIGN,
                              .spatial_scale = spatial_scale,
                              .sampling_ratio = (int32_t)sb_max(sampling_ratio, 0),
                              .aligned = aligned,
                              .position_sensitive = position_sensitive};
    SB_TRY(view_tensors(grad_output, boxes, grad_input, &problem));
    return sb_box_finish(&sb_roi_align_backward_op, context, &problem);
}

sb_status sb_ps_roi_pool_backward(sb_context *context, const sb_tensor *grad_output, const sb_tensor *boxes,
                                  const sb_tensor *grad_input, double spatial_scale, sb_index_policy policy) {
    sb_box_problem problem = {
        .policy = policy, .kind = SB_BOX_AVERAGE, .spatial_scale = spatial_scale, .position_sensitive = true};
    SB_TRY(view_tensors(grad_output, boxes, grad_input, &problem));
    return sb_box_finish(&sb_ps_roi_pool_backward_op, context, &problem);
}

static bool has_long_planes(const sb_view *view) {
    return view->shape[SB_BOX_X] > 0 && view->shape[SB_BOX_Y] > MAX_PLANE / view->shape[SB_BOX_X];
}

sb_status sb_roi_pool_backward(sb_context *context, const sb_tensor *grad_output, const sb_tensor *boxes,
                               const sb_tensor *argmax, const sb_tensor *grad_input, sb_index_policy policy) {
    sb_box_problem problem = {.policy = policy};
    SB_TRY(view_tensors(grad_output, boxes, grad_input, &problem));
    SB_TRY(sb_box_view_input("argmax", argmax, SB_BOX_RANK, &problem.image, &problem.argmax));
    if (!sb_is_index(problem.argmax.type))
        return sb_fail(SB_INVALID, "argmax is not int32 or int64");
    if (memcmp(problem.argmax.shape, problem.grad_output.shape, SB_BOX_RANK * sizeof(int64_t)) != 0)
        return sb_fail(SB_INVALID, "argmax does not have grad_output's shape");
    if (has_long_planes(&problem.image) || has_long_planes(&problem.argmax))
        return sb_fail(SB_UNSUPPORTED, "a channel has more than 2^30 pixels or bins");
    return sb_box_finish(&sb_roi_pool_backward_op, context, &problem);
}

static sb_status call_align(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_roi_align_backward(context, tensors[0], tensors[1], tensors[2], arguments->reals[0],
                                 arguments->integers[0], arguments->integers[1], arguments->integers[2],
                                 (sb_index_policy)sb_boxed_int(arguments, 3));
}

static sb_status call_average(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_ps_roi_pool_backward(context, tensors[0], tensors[1], tensors[2], arguments->reals[0],
                                   (sb_index_policy)sb_boxed_int(arguments, 0));
}

static sb_status call_maximum(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_roi_pool_backward(context, tensors[0], tensors[1], tensors[2], tensors[3],
                                (sb_index_policy)sb_boxed_int(arguments, 0));
}

sb_op sb_roi_align_backward_op = {
    .name = "roi_align_backward",
    .call = call_align,
    .reference = sb_box_gather_reference,
    .simd = SB_ISA_TABLE(sb_box_gather_simd),
    .cuda_name = "sb_box_gather_cuda",
    .draw_sample = sb_roi_align_backward_sample,
    .golden = {{0xc7fbe233, 0xfd95c02c, 0x42e5614f, 0xe0728d19}},
};

sb_op sb_ps_roi_pool_backward_op = {
    .name = "ps_roi_pool_backward",
    .call = call_average,
    .reference = sb_box_gather_reference,
    .simd = SB_ISA_TABLE(sb_box_gather_simd),
    .cuda_name = "sb_box_gather_cuda",
    .draw_sample = sb_ps_roi_pool_backward_sample,
    .golden = {{0x0f782e7d, 0x89ac0801, 0x0cb07771, 0x331fa772}},
};

sb_op sb_roi_pool_backward_op = {
    .name = "roi_pool_backward",
    .call = call_maximum,
    .reference = sb_roi_pool_backward_reference,
    .simd = SB_ISA_TABLE(sb_roi_pool_backward_simd),
    .cuda_name = "sb_roi_pool_backward_cuda",
    .draw_sample = sb_roi_pool_backward_sample,
    .golden = {{0xab5e0e16, 0x54d50eb7, 0x76e58de8, 0x28382cd2}},
};
