/* The Tree on a GPU. Every thread of a warp must make each of these calls, and each gets the result. */
#ifndef SB_NUMERICS_TREE_TREE_CUH
#define SB_NUMERICS_TREE_TREE_CUH

#include "numerics/element.cuh"
#include "numerics/tree/tree_vector.h"

/* The last steps of the fold, over `Group` neighbouring threads. */
template <int Group, typename Real> SB_DEVICE Real sb_tree_fold_threads(Real sum) {
    SB_UNROLL
    for (int half = Group / 2; half > 0; half /= 2)
        sum += __shfl_xor_sync(SB_WHOLE_WARP, sum, half);
    return sum;
}

/* A group of threads shares a block: member m holds the Tree's lane m + Group * i in lanes[i]. */
template <int Group> SB_DEVICE float sb_tree_fold_group(float *lanes) {
    return sb_tree_fold_threads<Group>(sb_tree_fold_vectors(lanes, SB_TREE_LANES / Group));
}

template <typename Real> SB_DEVICE Real sb_tree_warp_sum_block(const Real *terms, int count) {
    Real sum = 0;
#pragma unroll 8
    for (int j = threadIdx.x % SB_WARP; j < count; j += SB_TREE_LANES)
        sum += terms[j];
    return sb_tree_fold_threads<SB_WARP>(sum);
}

/* The whole Tree on one warp, whose own threads may just have written the terms. Overwrites them. */
template <typename Real> SB_DEVICE Real sb_tree_warp_sum_in_place(Real *terms, int64_t count) {
    __syncwarp();
    for (; count > SB_TREE_BLOCK; count = sb_tree_blocks(count))
        for (int64_t block = 0; block < sb_tree_blocks(count); block++) {
            Real sum =
                sb_tree_warp_sum_block(terms + block * SB_TREE_BLOCK, sb_tree_block_length(count, block));
            __syncwarp();
            if (threadIdx.x % SB_WARP == 0)
                terms[block] = sum;
            __syncwarp();
        }
    return sb_tree_warp_sum_block(terms, (int)count);
}

#endif
