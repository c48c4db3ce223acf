/* A radix sort for lists so short that launches are most of the time. It needs one for each digit: every
 * block adds up all the tiles' counts for itself, and counts the next digit while it moves its entries. */
#ifndef SB_NUMERICS_SCATTER_SHORT_SORT_CUH
#define SB_NUMERICS_SCATTER_SHORT_SORT_CUH

#include "numerics/scatter/sort.cuh"
#include "numerics/scatter/tile.cuh"

typedef struct {
    uint32_t *counts; /* [passes, tiles, digits]; NULL where this sort is not used */
    uint32_t count;
    int passes, bits;
} sb_short_sort;

static inline bool sb_sort_is_short(const sb_gpu_entries *entries) {
    enum { MOST_TILES = 128 };
    /* CUB sorts one tile in one launch. */
    return entries->sorts && !entries->keys.wide && entries->count > SB_TILE &&
           entries->count <= MOST_TILES * SB_TILE;
}

static inline sb_short_sort sb_short_sort_of(const sb_gpu_entries *entries) {
    int key_bits = sb_key_bits(entries->key_count), passes = (int)sb_ceil_div(key_bits, SB_DIGIT_BITS);
    return {sb_sort_is_short(entries) ? (uint32_t *)entries->scratch : NULL, (uint32_t)entries->count, passes,
            (int)sb_ceil_div(key_bits, passes)};
}

static inline size_t sb_short_sort_bytes(const sb_gpu_entries *entries) {
    sb_short_sort sort = sb_short_sort_of(entries);
    return (size_t)sort.passes * sb_ceil_div(sort.count, SB_TILE) * sizeof *sort.counts << sort.bits;
}

SB_DEVICE uint32_t *sb_counts_of(const sb_short_sort *sort, int pass, uint32_t tile) {
    return sort->counts + ((pass * gridDim.x + tile) << sort->bits);
}

SB_DEVICE int sb_digit_of(const sb_short_sort *sort, int pass, uint32_t key) {
    return (int)(key >> pass * sort->bits) & ((1 << sort->bits) - 1);
}

/* The first step, for a block that holds its tile's keys. */
SB_DEVICE void sb_short_sort_count(const sb_short_sort *sort, const uint32_t *keys) {
    __shared__ uint32_t counts[SB_TILE_BLOCK];
    counts[threadIdx.x] = 0;
    __syncthreads();
    SB_EACH_HELD(i) {
        if (blockIdx.x * SB_TILE + sb_held_place(i) < sort->count)
            atomicAdd(&counts[sb_digit_of(sort, 0, keys[i])], 1);
    }
    __syncthreads();
    for (int pass = 0; pass < sort->passes && threadIdx.x < 1u << sort->bits; pass++)
        sb_counts_of(sort, pass, blockIdx.x)[threadIdx.x] = pass == 0 ? counts[threadIdx.x] : 0;
}

void sb_short_sort_run(const sb_call *call, sb_gpu_entries *entries, bool is_counted);

#endif
