/* A warp adds a term from each lane to sums in shared memory, in the order of the lanes. */
#ifndef SB_NUMERICS_SCATTER_IN_TURNS_CUH
#define SB_NUMERICS_SCATTER_IN_TURNS_CUH

#include "core/cuda.cuh"

/* Words of shared memory that a warp needs. They start as 0, and each call leaves them so. */
enum { SB_TURN_BUCKETS = 256 };

/* Lanes with one slot meet in a bucket, which is much faster than __match_any_sync. A stranger in the bucket
 * only costs a turn. A negative slot adds nothing. */
template <typename Real> SB_DEVICE void sb_add_in_turns(Real *sums, uint32_t *buckets, int slot, Real term) {
    uint32_t *bucket = &buckets[(slot + (uint32_t)slot / SB_TURN_BUCKETS * 37) % SB_TURN_BUCKETS];
    uint32_t own = 1u << threadIdx.x % SB_WARP;
    if (slot >= 0)
        atomicOr(bucket, own);
    __syncwarp();
    int turn = slot >= 0 ? __popc(*bucket & (own - 1)) : -1;
    __syncwarp();
    if (turn == 0)
        *bucket = 0;
    do {
        if (turn-- == 0)
            sums[slot] += term;
        __syncwarp();
    } while (__any_sync(SB_WHOLE_WARP, turn >= 0));
}

#endif
