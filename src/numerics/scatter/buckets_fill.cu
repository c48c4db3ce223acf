#include "numerics/scatter/buckets.cuh"

enum { TALLY_BITS = SB_DIGIT_BITS + 3, MOST_SAMPLES_OF_THREAD = 4, HOT_IN_SAMPLE = 5 };

/* A hash table of the sampled keys, at most half full. */
typedef struct alignas(16) {
    uint32_t keys[1 << TALLY_BITS], counts[1 << TALLY_BITS];
} key_tally;

/* How often the key has been met now. */
SB_DEVICE uint32_t count_key(key_tally *tally, uint32_t key, uint32_t none) {
    uint32_t at = sb_scramble(key, TALLY_BITS), found;
    while ((found = atomicCAS(&tally->keys[at], none, key)) != none && found != key)
        at = (at + 1) % (1 << TALLY_BITS);
    return atomicAdd(&tally->counts[at], 1) + 1;
}

/* Every block takes the same sample, and keeps in each place of `hot` the greatest (count, key) that falls
 * on it. So all agree, in whatever order their threads come. False if no key is hot. */
SB_DEVICE bool find_hot_keys(const sb_buckets *plan, key_tally *tally, unsigned long long *hot) {
    const sb_scatter *scatter = &plan->locator.scatter;
    const uint32_t none = (uint32_t)scatter->target.count;
    SB_UNROLL
    for (int first = 0; first < 1 << TALLY_BITS; first += 4 * SB_TILE_BLOCK) {
        ((uint4 *)(tally->keys + first))[threadIdx.x] = {none, none, none, none};
        ((uint4 *)(tally->counts + first))[threadIdx.x] = {};
    }
    if (threadIdx.x < SB_HOT_KEYS)
        hot[threadIdx.x] = none;
    __syncthreads();
    bool found = false;
#pragma unroll 1
    for (uint32_t round = 0; round < min(plan->tiles / gridDim.x, MOST_SAMPLES_OF_THREAD); round++) {
        /* Steps of the golden ratio fall in with no period of the indices. */
        uint32_t share = sb_scramble(round * SB_TILE_BLOCK + threadIdx.x, 32), key;
        uint32_t entry = __umulhi(share, (uint32_t)scatter->entry_count);
        bool is_dropped = sb_locate_keys<1>(&plan->locator, &entry, &key);
        unsigned long long count = is_dropped ? 0 : count_key(tally, key, none);
        if (count >= HOT_IN_SAMPLE) {
            atomicMax(&hot[sb_scramble(key, SB_HOT_KEY_BITS)], count << 32 | key);
            found = true;
        }
    }
    bool any = __syncthreads_or(found);
    if (blockIdx.x == 0 && threadIdx.x < SB_HOT_KEYS)
        plan->hot[threadIdx.x] = {(uint32_t)hot[threadIdx.x], 0};
    return any;
}

/* `hot` is NULL if no key is hot. True if one of the thread's entries is dropped. */
SB_DEVICE bool fill_tile(const sb_buckets *plan, uint32_t tile, const unsigned long long *hot,
                         sb_ordered_tile<sb_slotted> *ordered) {
    const sb_scatter *scatter = &plan->locator.scatter;
    uint32_t keys[SB_HELD], terms[SB_HELD], count = (uint32_t)scatter->entry_count - tile * SB_TILE;
    bool any_dropped = sb_locate_tile(&plan->locator, tile, true, keys, terms);
    sb_slotted held[SB_HELD];
    int digits[SB_HELD];
    SB_EACH_HELD(i) {
        held[i] = {keys[i] >> plan->bucket_bits, __uint_as_float(terms[i])};
        digits[i] = sb_bucket_of(plan, keys[i]);
    }
    if (scatter->type != SB_FLOAT32) {
        SB_EACH_HELD(i) {
            uint16_t half = (uint16_t)terms[i];
            held[i].term = sb_vec_read(scatter->type == SB_FLOAT16 ? SB_FLOAT16 : SB_BFLOAT16, &half, 0, 1);
        }
    }
    if (hot) {
        SB_EACH_HELD(i) {
            int place = sb_scramble(keys[i], SB_HOT_KEY_BITS);
            digits[i] = keys[i] == (uint32_t)hot[place] ? (1 << plan->bucket_bits) + place : digits[i];
        }
    }
    if (any_dropped || count < SB_TILE) {
        SB_EACH_HELD(i) {
            digits[i] = keys[i] == (uint32_t)scatter->target.count || sb_held_place(i) >= count ? SB_NO_DIGIT
                                                                                                : digits[i];
        }
    }
    sb_share run = sb_order_tile(held, digits, 32 - __clz(plan->runs_in_tile - 1), ordered);
    if (threadIdx.x < plan->runs_in_tile)
        plan->runs[tile * plan->runs_in_tile + threadIdx.x] = {(uint16_t)run.start, (uint16_t)run.count};
    sb_slotted *entries = plan->entries + tile * SB_TILE + threadIdx.x;
    SB_EACH_HELD(i) {
        if (threadIdx.x + i * SB_TILE_BLOCK < run.total)
            entries[i * SB_TILE_BLOCK] = ordered->entries[threadIdx.x + i * SB_TILE_BLOCK];
    }
    return any_dropped;
}

static __global__ void __launch_bounds__(SB_TILE_BLOCK, 2)
    fill_buckets(const __grid_constant__ sb_buckets plan) {
    __shared__ union {
        sb_ordered_tile<sb_slotted> ordered;
        key_tally tally;
    } in_turn;
    __shared__ unsigned long long hot[SB_HOT_KEYS];
    bool any_is_hot = plan.hot_blocks && find_hot_keys(&plan, &in_turn.tally, hot);
#pragma unroll 1
    for (uint32_t tile = blockIdx.x; tile < plan.tiles; tile += gridDim.x)
        sb_report_drops(&plan.locator, fill_tile(&plan, tile, any_is_hot ? hot : NULL, &in_turn.ordered));
}

/* In a long list, a block takes several tiles for its one sample, which can then be larger. */
void sb_buckets_fill(const sb_call *call, const sb_buckets *plan, int processors) {
    fill_buckets<<<sb_grid(sb_min(plan->tiles, 2 * processors)), SB_TILE_BLOCK, 0, sb_stream(call)>>>(*plan);
}
