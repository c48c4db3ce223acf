#ifndef SB_OPS_RESIZE_PROBLEM_H
#define SB_OPS_RESIZE_PROBLEM_H

#include <samebits/ops/resize.h>

#include "numerics/gather/gather.h"

/* The backward pass gathers from the forward pass's outputs into its inputs. */
typedef struct {
    sb_view grad_output, grad_input; /* in the gather's five dimensions */
    int unused_axes;                 /* the leading ones, which a resize in 1 or 2 dimensions lacks */
    sb_resize_mode mode;
    bool align_corners;
    double scale_factors[SB_GATHER_AXES];
} sb_resize_problem;

#endif
