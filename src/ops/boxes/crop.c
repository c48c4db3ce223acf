/* TensorFlow's crop_and_resize. */
#include "ops/boxes/corners.h"
#include "ops/boxes/front.h"

extern sb_op sb_crop_and_resize_backward_op, sb_crop_and_resize_backward_boxes_op;

static void put_channels_first(sb_view *view) {
    const sb_view last = *view;
    for (int dim = SB_BOX_CHANNEL; dim < SB_BOX_RANK; dim++) {
        int from = dim == SB_BOX_CHANNEL ? SB_BOX_RANK - 1 : dim - 1;
        view->shape[dim] = last.shape[from];
        view->stride[dim] = last.stride[from];
    }
}

/* The image is viewed already. */
static sb_status view_tensors(const sb_tensor *grad_output, const sb_tensor *boxes,
                              const sb_tensor *box_indices, const sb_view *output, sb_box_problem *problem) {
    SB_TRY(sb_check_float("the image", &problem->image));
    SB_TRY(sb_box_view_boxes(grad_output, boxes, 4, output, problem));
    SB_TRY(sb_box_view_input("box_indices", box_indices, 1, output, &problem->indices));
    if (!sb_is_index(problem->indices.type))
        return sb_fail(SB_INVALID, "box_indices is not int32 or int64");
    if (problem->indices.count != sb_box_count(problem))
        return sb_fail(SB_INVALID, "there are %lld box_indices for %lld boxes",
                       (long long)problem->indices.count, (long long)sb_box_count(problem));
    if (problem->grad_output.type != SB_FLOAT32 && problem->grad_output.type != problem->image.type)
        return sb_fail(SB_INVALID, "grad_output is neither float32 nor of the image's dtype");
    put_channels_first(&problem->grad_output);
    put_channels_first(&problem->image);
    return SB_OK;
}

sb_status sb_crop_and_resize_backward(sb_context *context, const sb_tensor *grad_output,
                                      const sb_tensor *boxes, const sb_tensor *box_indices,
                                      const sb_tensor *grad_image, sb_crop_method method,
                                      sb_index_policy policy) {
    if ((unsigned)method > SB_CROP_NEAREST)
        return sb_fail(SB_INVALID, "%d is not a crop method", (int)method);
    sb_box_problem problem = {.policy = policy,
                              .kind = method == SB_CROP_NEAREST ? SB_BOX_CROP_NEAREST : SB_BOX_CROP_BILINEAR};
    SB_TRY(sb_view_output("grad_image", grad_image, &problem.image));
    if (problem.image.rank != SB_BOX_RANK)
        return sb_fail(SB_INVALID, "grad_image has %d dimensions; it needs 4", problem.image.rank);
    SB_TRY(view_tensors(grad_output, boxes, box_indices, &problem.image, &problem));
    return sb_box_finish(&sb_crop_and_resize_backward_op, context, &problem);
}

sb_status sb_crop_and_resize_backward_boxes(sb_context *context, const sb_tensor *grad_output,
                                            const sb_tensor *boxes, const sb_tensor *box_indices,
                                            const sb_tensor *image, const sb_tensor *grad_boxes,
                                            sb_index_policy policy) {
    sb_corner_problem problem = {.boxes = {.policy = policy, .kind = SB_BOX_CROP_BILINEAR}};
    const sb_view *output = &problem.grad_boxes;
    SB_TRY(sb_view_output("grad_boxes", grad_boxes, &problem.grad_boxes));
    SB_TRY(sb_box_view_input("image", image, SB_BOX_RANK, output, &problem.boxes.image));
    SB_TRY(view_tensors(grad_output, boxes, box_indices, output, &problem.boxes));
    SB_TRY(sb_check_same_dtype("boxes", &problem.boxes.boxes, output));
    if (output->rank != 2 || output->shape[0] != sb_box_count(&problem.boxes) ||
        output->shape[1] != SB_BOX_CORNERS)
        return sb_fail(SB_INVALID, "grad_boxes does not have the shape of boxes");
    return sb_box_finish(&sb_crop_and_resize_backward_boxes_op, context, &problem.boxes);
}

static sb_status call_for_boxes(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_crop_and_resize_backward_boxes(context, tensors[0], tensors[1], tensors[2], tensors[3],
                                             tensors[4], (sb_index_policy)sb_boxed_int(arguments, 0));
}

static sb_status call_for_image(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_crop_and_resize_backward(context, tensors[0], tensors[1], tensors[2], tensors[3],
                                       (sb_crop_method)sb_boxed_int(arguments, 0),
                                       (sb_index_policy)sb_boxed_int(arguments, 1));
}

sb_op sb_crop_and_resize_backward_op = {
    .name = "crop_and_resize_backward",
    .call = call_for_image,
    .reference = sb_box_gather_reference,
    .simd = SB_ISA_TABLE(sb_box_gather_simd),
    .cuda_name = "sb_box_gather_cuda",
    .draw_sample = sb_crop_and_resize_backward_sample,
    .golden = {{0x84be7f8f, 0x4968512c, 0x6456a920, 0x4600f90e}},
};

sb_op sb_crop_and_resize_backward_boxes_op = {
    .name = "crop_and_resize_backward_boxes",
    .call = call_for_boxes,
    .reference = sb_corners_reference,
    .simd = SB_ISA_TABLE(sb_corners_simd),
    .cuda_name = "sb_corners_cuda",
    .draw_sample = sb_crop_and_resize_backward_boxes_sample,
    .golden = {{0xd1339ad2, 0x76db16b4, 0x35ac7d63, 0x9d8967d2}},
};
