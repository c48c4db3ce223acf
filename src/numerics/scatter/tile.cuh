/* A block that holds a tile of entries in its registers, and puts them in the order of a digit. */
#ifndef SB_NUMERICS_SCATTER_TILE_CUH
#define SB_NUMERICS_SCATTER_TILE_CUH

#include "core/cuda.cuh"

/* The block has a thread for each digit. */
enum {
    SB_DIGIT_BITS = 9,
    SB_TILE_BLOCK = 1 << SB_DIGIT_BITS,
    SB_TILE_WARPS = SB_TILE_BLOCK / SB_WARP,
    SB_HELD = 8,
    SB_TILE = SB_TILE_BLOCK * SB_HELD,
    SB_NO_DIGIT = -1
};

#define SB_EACH_HELD(i) SB_UNROLL for (int i = 0; i < SB_HELD; i++)

/* Where a thread's entry `i` stands in the tile. Each warp holds a stretch of its own. */
SB_DEVICE uint32_t sb_held_place(int i) {
    return threadIdx.x / SB_WARP * (SB_WARP * SB_HELD) + i * SB_WARP + threadIdx.x % SB_WARP;
}

SB_DEVICE int sb_lanes_below(unsigned lanes) {
    return __popc(lanes & ((1u << threadIdx.x % SB_WARP) - 1));
}

template <int Lanes> SB_DEVICE uint32_t sb_running_sum_in_warp(uint32_t sum) {
    SB_UNROLL
    for (int distance = 1; distance < Lanes; distance *= 2) {
        uint32_t below = __shfl_up_sync(SB_WHOLE_WARP, sum, distance);
        sum += threadIdx.x % SB_WARP >= distance ? below : 0;
    }
    return sum;
}

/* A thread's share of something that the block's threads divide in turn. */
typedef struct {
    uint32_t start, count, total;
} sb_share;

/* A barrier must stand between two calls. */
SB_DEVICE sb_share sb_share_of(uint32_t count) {
    __shared__ uint32_t of_warp[SB_TILE_WARPS];
    int warp = threadIdx.x / SB_WARP, lane = threadIdx.x % SB_WARP;
    uint32_t in_warp = sb_running_sum_in_warp<SB_WARP>(count);
    if (lane == SB_WARP - 1)
        of_warp[warp] = in_warp;
    __syncthreads();
    uint32_t own = of_warp[lane % SB_TILE_WARPS], warps = sb_running_sum_in_warp<SB_TILE_WARPS>(own);
    return {__shfl_sync(SB_WHOLE_WARP, warps - own, warp) + in_warp - count, count,
            __shfl_sync(SB_WHOLE_WARP, warps, SB_TILE_WARPS - 1)};
}

typedef struct alignas(16) {
    uint16_t of_warp[SB_TILE_WARPS][SB_TILE_BLOCK];
} sb_digit_counts;

/* The lanes that have the same digit. This is faster than the GPU's own match, where most digits differ. */
SB_DEVICE unsigned sb_peers_of(int digit, int bits) {
    unsigned peers = __ballot_sync(SB_WHOLE_WARP, digit != SB_NO_DIGIT);
    SB_UNROLL
    for (int bit = 0; bit < SB_DIGIT_BITS; bit++) {
        if (bit % 3 == 0 && bit >= bits)
            break;
        /* The compiler's own code for this is a third longer. */
        asm volatile("{ .reg .pred is_set; .reg .b32 lanes;\n"
                     "and.b32 lanes, %1, %2; setp.ne.u32 is_set, lanes, 0;\n"
                     "vote.sync.ballot.b32 lanes, is_set, 0xffffffff;\n"
                     "@!is_set not.b32 lanes, lanes; and.b32 %0, %0, lanes; }"
                     : "+r"(peers)
                     : "r"(digit), "r"(1 << bit));
    }
    return peers;
}

/* Each entry's place among those of its warp and digit, which it counts in `counts`. */
SB_DEVICE void sb_order_in_warp(const int *digits, int bits, uint16_t *counts, uint32_t *places) {
    const unsigned own_lane = 1u << threadIdx.x % SB_WARP;
    SB_EACH_HELD(i) {
        unsigned peers = sb_peers_of(digits[i], bits);
        __syncwarp();
        places[i] = counts[max(digits[i], 0)] + __popc(peers & (own_lane - 1));
        __syncwarp();
        if ((peers & -own_lane) == own_lane)
            counts[digits[i]] = (uint16_t)(places[i] + 1);
    }
}

/* Gives each entry that has a digit its place in a stable sort, and thread d the places of digit d.
 * `counts` must be out of use at the call, and is so again at the return. */
SB_DEVICE sb_share sb_order_by_digit(const int *digits, int bits, sb_digit_counts *counts, uint32_t *places) {
    uint16_t *own = counts->of_warp[threadIdx.x / SB_WARP];
    SB_UNROLL
    for (int at = 0; at < (int)(sizeof counts->of_warp[0] / sizeof(uint4)); at += SB_WARP)
        ((uint4 *)own)[at + threadIdx.x % SB_WARP] = uint4{};
    int all_digits = SB_NO_DIGIT;
    SB_EACH_HELD(i) {
        all_digits &= digits[i];
        places[i] = 0;
    }
    if (__any_sync(SB_WHOLE_WARP, all_digits != SB_NO_DIGIT))
        sb_order_in_warp(digits, bits, own, places);
    __syncthreads();
    bool has_digit = threadIdx.x < 1u << bits;
    uint32_t count = 0;
    SB_UNROLL
    for (int warp = 0; has_digit && warp < SB_TILE_WARPS; warp++)
        count += counts->of_warp[warp][threadIdx.x];
    sb_share share = sb_share_of(count);
    uint32_t start = share.start;
    SB_UNROLL
    for (int warp = 0; has_digit && warp < SB_TILE_WARPS; warp++) {
        uint32_t in_warp = counts->of_warp[warp][threadIdx.x];
        counts->of_warp[warp][threadIdx.x] = (uint16_t)start;
        start += in_warp;
    }
    __syncthreads();
    SB_EACH_HELD(i) {
        places[i] += own[max(digits[i], 0)];
    }
    __syncthreads();
    return share;
}

/* A tile of 8-byte entries in shared memory takes the place of the counts that ordered it. */
template <typename Entry> union sb_ordered_tile {
    sb_digit_counts counts;
    Entry entries[SB_TILE];
};

template <typename Entry>
SB_DEVICE sb_share sb_order_tile(const Entry *held, const int *digits, int bits,
                                 sb_ordered_tile<Entry> *tile) {
    uint32_t places[SB_HELD];
    sb_share share = sb_order_by_digit(digits, bits, &tile->counts, places);
    SB_EACH_HELD(i) {
        if (digits[i] != SB_NO_DIGIT)
            tile->entries[places[i]] = held[i];
    }
    __syncthreads();
    return share;
}

#endif
