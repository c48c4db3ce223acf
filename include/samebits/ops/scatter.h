/* Writes or reduces a source into a target, in place, at positions that indices give.
 *
 * All three ops take:
 *   target, source  of one dtype: any for SB_SCATTER_ASSIGN, and a float type for the reductions
 *   indices         int32 or int64
 *   include_target  whether a target element's old value joins its terms. One without terms is never changed
 *   alpha           multiplies each term of a sum or a mean, and must be 1 otherwise */
#ifndef SAMEBITS_OPS_SCATTER_H
#define SAMEBITS_OPS_SCATTER_H

#include <stdbool.h>

#include "../context.h"
#include "../status.h"
#include "../tensor.h"

typedef enum {
    SB_SCATTER_ASSIGN = 0, /* the last term in the source's row-major order stays, bit for bit */
    SB_SCATTER_SUM = 1,
    SB_SCATTER_MEAN = 2,
    SB_SCATTER_PRODUCT = 3,
    SB_SCATTER_MAX = 4,
    SB_SCATTER_MIN = 5
} sb_scatter_reduction;

/* In the next two ops, a tensor with no dimensions counts as one of size [1]. */

/* target[..., index[i], ...] takes source[..., i, ...], as in index_add and index_copy.
 * The index has one dimension. Outside `dim`, source and target have the same sizes. */
SB_API sb_status sb_scatter_rows(sb_context *context, const sb_tensor *target, const sb_tensor *source,
                                 const sb_tensor *index, int dim, sb_scatter_reduction reduction,
                                 bool include_target, double alpha, sb_index_policy policy);

/* target[i, index[i, j, k], k] takes source[i, j, k] (here for dim 1), as in scatter and scatter_reduce.
 * The index has the same rank, and is no larger than the source, nor than the target outside `dim`. */
SB_API sb_status sb_scatter_elements(sb_context *context, const sb_tensor *target, const sb_tensor *source,
                                     const sb_tensor *index, int dim, sb_scatter_reduction reduction,
                                     bool include_target, double alpha, sb_index_policy policy);

/* target[indices...] takes source, by NumPy's rules for integer array indices, as in index_put_.
 * There is one pointer for each of the first `index_count` dimensions; NULL stands for `:`.
 * The indices and the source are broadcast, and a negative index counts from the end. */
SB_API sb_status sb_scatter_put(sb_context *context, const sb_tensor *target, const sb_tensor *source,
                                const sb_tensor *const *indices, int index_count,
                                sb_scatter_reduction reduction, bool include_target, double alpha,
                                sb_index_policy policy);

#endif
