/* What the box ops' argument checks have in common. */
#ifndef SB_OPS_BOXES_FRONT_H
#define SB_OPS_BOXES_FRONT_H

#include "core/status.h"
#include "ops/boxes/problem.h"
#include "ops/op.h"

/* Views an input that is on the output's device, and has `rank` dimensions. */
sb_status sb_box_view_input(const char *name, const sb_tensor *tensor, int rank, const sb_view *output,
                            sb_view *view);

/* Views grad_output and the boxes, which have `columns` numbers each. */
sb_status sb_box_view_boxes(const sb_tensor *grad_output, const sb_tensor *boxes, int columns,
                            const sb_view *output, sb_box_problem *problem);

/* Checks grad_output against the image, and on the CPU the indices; then runs the op.
 * An op's own problem may go on beyond the struct. */
sb_status sb_box_finish(sb_op *op, sb_context *context, const sb_box_problem *problem);

sb_kernel sb_box_gather_reference, SB_EACH_ISA(sb_box_gather_simd);
sb_kernel sb_roi_pool_backward_reference, SB_EACH_ISA(sb_roi_pool_backward_simd);
sb_kernel sb_corners_reference, SB_EACH_ISA(sb_corners_simd);
sb_sampler sb_roi_align_backward_sample, sb_ps_roi_pool_backward_sample, sb_roi_pool_backward_sample,
    sb_crop_and_resize_backward_sample, sb_crop_and_resize_backward_boxes_sample;

#endif
