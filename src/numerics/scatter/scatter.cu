#include "numerics/scatter/sort.cuh"

SB_API sb_status sb_scatter_cuda(sb_call *call, const void *problem) {
    const sb_scatter *scatter = (const sb_scatter *)problem;
    if (sb_scatter_is_empty(scatter))
        return SB_OK;
    bool assigns = scatter->options.reduction == SB_SCATTER_ASSIGN;
    return assigns ? sb_scatter_assign_cuda(call, scatter) : sb_scatter_reduce_cuda(call, scatter);
}
