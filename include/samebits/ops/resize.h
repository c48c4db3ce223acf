#ifndef SAMEBITS_OPS_RESIZE_H
#define SAMEBITS_OPS_RESIZE_H

#include <stdbool.h>

#include "../context.h"
#include "../status.h"
#include "../tensor.h"

/* As in torch.nn.functional.interpolate. */
typedef enum {
    SB_RESIZE_NEAREST = 0,
    SB_RESIZE_NEAREST_EXACT = 1,
    SB_RESIZE_LINEAR = 2,
    SB_RESIZE_CUBIC = 3,
    SB_RESIZE_LINEAR_ANTIALIAS = 4,
    SB_RESIZE_CUBIC_ANTIALIAS = 5
} sb_resize_mode;

/* The gradient of a resize over 1 to 3 axes.
 *
 *   grad_output    [batch, channels, output sizes...]
 *   grad_input     [batch, channels, input sizes...], of the same dtype; overwritten
 *   align_corners  false for the nearest modes
 *   scale_factors  NULL, or one for each resized axis; where it is not positive, the sizes decide */
SB_API sb_status sb_resize_backward(sb_context *context, const sb_tensor *grad_output,
                                    const sb_tensor *grad_input, sb_resize_mode mode, bool align_corners,
                                    const double *scale_factors);

#endif
