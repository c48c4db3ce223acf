#include "ops/grid_sample/front.h"

extern sb_op sb_grid_sample_backward_op;

static sb_status check_shapes(const sb_view *grad_output, const sb_view *input, const sb_view *grid) {
    int rank = input->rank;
    if (rank != 4 && rank != 5)
        return sb_fail(SB_INVALID, "input has %d dimensions, and needs 4 or 5", rank);
    int64_t grid_shape[5] = {input->shape[0]}, output_shape[5] = {input->shape[0], input->shape[1]};
    for (int dim = 2; dim < rank; dim++) {
        if (input->shape[dim] == 0)
            return sb_fail(SB_INVALID, "dimension %d of input is empty, so it cannot be sampled", dim);
        grid_shape[dim - 1] = output_shape[dim] = grid->shape[dim - 1];
    }
    grid_shape[rank - 1] = rank - 2;
    SB_TRY(sb_points_check_shape("grid", grid, rank, grid_shape));
    return sb_points_check_shape("grad_output", grad_output, rank, output_shape);
}

static sb_status check_options(sb_grid_mode mode, sb_grid_padding padding, int axes) {
    if ((unsigned)mode > SB_GRID_CUBIC)
        return sb_fail(SB_INVALID, "%d is not a sampling mode", (int)mode);
    if ((unsigned)padding > SB_GRID_REFLECTION)
        return sb_fail(SB_INVALID, "%d is not a padding mode", (int)padding);
    if (mode == SB_GRID_CUBIC && axes != 2)
        return sb_fail(SB_UNSUPPORTED, "cubic sampling is for images, and not for volumes");
    return SB_OK;
}

static sb_strided strided_grid(const sb_view *grid, int axes) {
    sb_strided tensor = {grid->data, grid->stride[0], 0, grid->stride[axes + 1], {0}};
    for (int axis = 0; axis < axes; axis++)
        tensor.axis[axis] = grid->stride[axes - axis];
    return tensor;
}

sb_status sb_grid_sample_backward(sb_context *context, const sb_tensor *grad_output, const sb_tensor *input,
                                  const sb_tensor *grid, const sb_tensor *grad_input,
                                  const sb_tensor *grad_grid, sb_grid_mode mode, sb_grid_padding padding,
                                  bool align_corners) {
    struct {
        sb_view grad_output, input, grid, grad_input, grad_grid;
    } views;
    const sb_points_argument arguments[] = {
        {"grad_output", grad_output, false, NULL, &views.grad_output},
        {"input", input, false, NULL, &views.input},
        {"grid", grid, false, NULL, &views.grid},
        {"grad_input", grad_input, true, &views.input, &views.grad_input},
        {"grad_grid", grad_grid, true, &views.grid, &views.grad_grid},
    };
    SB_TRY(sb_points_view_arguments(arguments, SB_COUNT_OF(arguments)));
    SB_TRY(check_shapes(&views.grad_output, &views.input, &views.grid));
    int axes = views.input.rank - 2;
    SB_TRY(check_options(mode, padding, axes));

    sb_points points = {
        .type = views.input.type,
        .axes = axes,
        .mode = mode,
        .padding = padding,
        .align_corners = align_corners,
        .batch = views.input.shape[0],
        .groups = 1,
        .channels = views.input.shape[1],
        .input = sb_strided_of(&views.input, 0),
        .grad_input = sb_strided_of(&views.grad_input, 0),
        .grad_output = sb_strided_of(&views.grad_output, 0),
        .coordinates = strided_grid(&views.grid, axes),
        .grad_coordinates = strided_grid(&views.grad_grid, axes),
    };
    for (int axis = 0; axis < SB_MAX_AXES; axis++) {
        points.size[axis] = axis < axes ? views.input.shape[axes + 1 - axis] : 1;
        points.extent[axis] = axis < axes ? views.grid.shape[axes - axis] : 1;
    }
    return sb_points_run(&sb_grid_sample_backward_op, context, views.input.device, &points);
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_grid_sample_backward(context, tensors[0], tensors[1], tensors[2], tensors[3], tensors[4],
                                   (sb_grid_mode)sb_boxed_int(arguments, 0),
                                   (sb_grid_padding)sb_boxed_int(arguments, 1), arguments->integers[2]);
}

sb_sampler sb_grid_sample_backward_sample;

sb_op sb_grid_sample_backward_op = {
    .name = "grid_sample_backward",
    .call = call,
    .reference = sb_points_reference,
    .simd = SB_ISA_TABLE(sb_points_simd),
    .cuda_name = "sb_points_cuda",
    .draw_sample = sb_grid_sample_backward_sample,
    .golden = {{0x9dfd3ee3, 0x88cafe7b, 0x41fa10e5, 0x8012dd64}},
};
