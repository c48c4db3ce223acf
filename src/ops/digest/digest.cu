#include "core/cuda.cuh"
#include "ops/digest/problem.h"

enum { MAX_BLOCKS = 2048 };

/* Integer sums wrap, so the order in which the atomics arrive cannot show. */
static __global__ void digest_blocks(const __grid_constant__ sb_digest_problem problem,
                                     int64_t aligned_blocks) {
    __shared__ uint32_t of_block[4];
    if (threadIdx.x < 4)
        of_block[threadIdx.x] = blockIdx.x == 0 ? problem.of_header.word[threadIdx.x] : 0;
    __syncthreads();
    sb_bits128 digest = {{0}};
    SB_EACH_THREAD_ITEM(block, aligned_blocks) {
        uint4 words = ((const uint4 *)problem.data)[block];
        sb_digest_absorb(&digest, sb_bits128{{words.x, words.y, words.z, words.w}}, block);
    }
    SB_EACH_THREAD_ITEM(rest, sb_ceil_div(problem.bytes, SB_DIGEST_BLOCK_BYTES) - aligned_blocks) {
        sb_digest_absorb(&digest, sb_digest_collect(&problem, aligned_blocks + rest), aligned_blocks + rest);
    }
    SB_UNROLL
    for (int i = 0; i < 4; i++) {
        for (int distance = SB_WARP / 2; distance > 0; distance /= 2)
            digest.word[i] += __shfl_down_sync(SB_WHOLE_WARP, digest.word[i], distance);
        if (threadIdx.x % SB_WARP == 0)
            atomicAdd(&of_block[i], digest.word[i]);
    }
    __syncthreads();
    if (threadIdx.x < 4)
        atomicAdd(&problem.digest[threadIdx.x], of_block[threadIdx.x]);
}

SB_API sb_status sb_digest_cuda(sb_call *call, const void *untyped) {
    const sb_digest_problem *problem = (const sb_digest_problem *)untyped;
    bool aligned = sb_digest_is_contiguous(problem) && (uintptr_t)problem->data % sizeof(uint4) == 0;
    int64_t blocks = problem->bytes / SB_DIGEST_BLOCK_BYTES;
    SB_TRY(sb_cuda_status(call, cudaMemsetAsync(problem->digest, 0, sizeof(sb_bits128), sb_stream(call))));
    unsigned grid = sb_grid_for_threads(sb_min(blocks, MAX_BLOCKS * SB_BLOCK));
    digest_blocks<<<grid, SB_BLOCK, 0, sb_stream(call)>>>(*problem, aligned ? blocks : 0);
    return SB_OK;
}
