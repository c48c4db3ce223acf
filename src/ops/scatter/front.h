/* What the scatter ops' argument checks have in common. */
#ifndef SB_OPS_SCATTER_FRONT_H
#define SB_OPS_SCATTER_FRONT_H

#include "core/status.h"
#include "numerics/scatter/describe.h"
#include "ops/op.h"

/* The boxed integers; sb_scatter_put has its index count in the place of dim. The one real is alpha. */
enum { SB_SCATTER_DIM, SB_SCATTER_REDUCTION, SB_SCATTER_INCLUDE_TARGET, SB_SCATTER_POLICY };

/* Checks the options, and starts the geometry with the target and the source. */
sb_status sb_scatter_begin(const sb_context *context, const sb_tensor *target, const sb_tensor *source,
                           sb_scatter_options options, sb_scatter_geometry *geometry);

/* Adds an index, as it is, for a dimension of the target. */
sb_status sb_scatter_add_index(const sb_tensor *index, int dim, sb_scatter_geometry *geometry);

sb_status sb_scatter_finish(sb_op *op, sb_context *context, const sb_scatter_geometry *geometry,
                            sb_scatter_options options);

sb_sampler sb_scatter_rows_sample, sb_scatter_elements_sample, sb_scatter_put_sample;

#endif
