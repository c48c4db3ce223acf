/* Reductions of single elements, in two launches and with no sort of the whole list.
 *
 * The first deals the keys out to buckets, and orders each tile of entries by bucket, where it lies. In the
 * second, a block reads one bucket's runs tile after tile, and so meets each key's terms in their order.
 * A hot key would keep one block busy for long. Those that a sample finds get a bucket to themselves, whose
 * chunks many blocks fold. The sample decides who does the work, and no bit. */
#ifndef SB_NUMERICS_SCATTER_BUCKETS_CUH
#define SB_NUMERICS_SCATTER_BUCKETS_CUH

#include "numerics/scatter/fold.h"
#include "numerics/scatter/locate.cuh"

enum { SB_MOST_BUCKET_BITS = SB_DIGIT_BITS - 1, SB_HOT_KEY_BITS = 7, SB_HOT_KEYS = 1 << SB_HOT_KEY_BITS };

/* Within its bucket a key is known by its slot, which is its upper bits. */
typedef struct alignas(8) {
    uint32_t slot;
    float term;
} sb_slotted;

/* A bucket's entries in one tile. */
typedef struct alignas(4) {
    uint16_t start, count;
} sb_bucket_run;

/* The terms that a key has had, and the result of its last chunk so far. */
typedef struct alignas(8) {
    uint32_t terms;
    float so_far;
} sb_key_state;

typedef struct {
    uint32_t key; /* the dropped entries' key, where there is none */
    uint32_t blocks_done;
} sb_hot_key;

typedef struct {
    sb_locator locator;
    uint32_t tiles, slots, hot_blocks, room_for_chunks;
    int bucket_bits, slot_bits, runs_in_tile;
    sb_slotted *entries;  /* [tiles, SB_TILE] */
    sb_bucket_run *runs;  /* [tiles, runs_in_tile]: the buckets', and then the hot keys' */
    sb_key_state *states; /* [buckets, slots] */
    float *upper;         /* [levels above the first, buckets, slots]: each level's last chunk so far */
    sb_hot_key *hot;
    float *hot_chunks; /* [SB_HOT_KEYS, room_for_chunks] */
} sb_buckets;

SB_DEVICE uint32_t sb_scramble(uint32_t number, int bits) {
    return number * 0x9e3779b1u >> (32 - bits);
}

/* The slot turns the low bits, so that keys with a stride fill all buckets too. */
SB_DEVICE int sb_bucket_of(const sb_buckets *plan, uint32_t key) {
    return (key + sb_scramble(key >> plan->bucket_bits, SB_MOST_BUCKET_BITS)) &
           ((1 << plan->bucket_bits) - 1);
}

SB_DEVICE uint32_t sb_key_in(const sb_buckets *plan, int bucket, uint32_t slot) {
    uint32_t low = (bucket - sb_scramble(slot, SB_MOST_BUCKET_BITS)) & ((1 << plan->bucket_bits) - 1);
    return slot << plan->bucket_bits | low;
}

SB_DEVICE sb_bucket_run sb_run_in(const sb_buckets *plan, uint32_t tile, int bucket) {
    return tile < plan->tiles ? plan->runs[tile * plan->runs_in_tile + bucket] : sb_bucket_run{0, 0};
}

void sb_buckets_fill(const sb_call *call, const sb_buckets *plan, int processors);
sb_status sb_buckets_fold(sb_call *call, const sb_buckets *plan, int most_shared_bytes);

#endif
