#include "numerics/tree/tree.cuh"

/* A warp to a block. */
template <typename Real> static __global__ void sum_blocks(const __grid_constant__ sb_tree tree) {
    SB_EACH_THREAD_ITEM(thread, tree.rows * sb_tree_blocks(tree.count) * SB_WARP) {
        sb_tree_span span = sb_tree_span_of(&tree, thread / SB_WARP);
        Real sum = sb_tree_warp_sum_block((const Real *)tree.terms + span.first, span.count);
        if (threadIdx.x % SB_WARP == 0)
            ((Real *)tree.block_sums)[thread / SB_WARP] = sum;
    }
}

void sb_tree_cuda(const sb_call *call, const sb_tree *tree) {
    unsigned grid = sb_grid_for_threads(tree->rows * sb_tree_blocks(tree->count) * SB_WARP);
    if (tree->type == SB_FLOAT64)
        sum_blocks<double><<<grid, SB_BLOCK, 0, sb_stream(call)>>>(*tree);
    else
        sum_blocks<float><<<grid, SB_BLOCK, 0, sb_stream(call)>>>(*tree);
}
