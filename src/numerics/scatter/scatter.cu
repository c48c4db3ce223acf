#include "numerics/scatter/sort.cuh"

SB_API sb_status sb_scatter_cuda(sb_call *call, const void *problem) {
    const sb_scatter *scatter = (const sb_scatter *)problem;
    if (sb_scatter_is_empty(scatter))
        return SB_OK;
    if (scatter->options.reduction == SB_SCATTER_ASSIGN)
        return sb_scatter_assign_cuda(call, scatter);
    return (sb_scatter_fits_buckets(scatter) ? sb_scatter_in_buckets : sb_scatter_reduce_cuda)(call, scatter);
}
