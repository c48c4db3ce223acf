/* Philox4x32 (Salmon, Moraes, Dror and Shaw, SC 2011): a keyed permutation of 128 bits. */
#ifndef SB_NUMERICS_PHILOX_H
#define SB_NUMERICS_PHILOX_H

#include "core/base.h"

#define SB_PHILOX_FACTOR_A 0xD2511F53u
#define SB_PHILOX_FACTOR_C 0xCD9E8D57u
#define SB_PHILOX_KEY_STEP_LOW 0x9E3779B9u
#define SB_PHILOX_KEY_STEP_HIGH 0xBB67AE85u

typedef struct {
    uint32_t word[4];
} sb_bits128;

SB_INLINE sb_bits128 sb_philox_rounds(sb_bits128 counter, uint64_t key, int rounds) {
    uint32_t a = counter.word[0], b = counter.word[1], c = counter.word[2], d = counter.word[3];
    uint32_t key_low = (uint32_t)key, key_high = (uint32_t)(key >> 32);
    SB_UNROLL
    for (int round = 0; round < rounds; round++) {
        uint64_t first = (uint64_t)SB_PHILOX_FACTOR_A * a, second = (uint64_t)SB_PHILOX_FACTOR_C * c;
        a = (uint32_t)(second >> 32) ^ b ^ key_low;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ key_high;
        d = (uint32_t)first;
        key_low += SB_PHILOX_KEY_STEP_LOW;
        key_high += SB_PHILOX_KEY_STEP_HIGH;
    }
    sb_bits128 result = {{a, b, c, d}};
    return result;
}

/* The standard Philox4x32-10. */
SB_INLINE sb_bits128 sb_philox(sb_bits128 counter, uint64_t key) {
    return sb_philox_rounds(counter, key, 10);
}

/* A stream of random numbers: {key} starts one. */
typedef struct {
    uint64_t key, position;
} sb_random;

SB_INLINE uint64_t sb_random_bits(sb_random *random) {
    sb_bits128 counter = {{(uint32_t)random->position, (uint32_t)(random->position >> 32), 0, 0}};
    random->position++;
    sb_bits128 bits = sb_philox(counter, random->key);
    return (uint64_t)bits.word[1] << 32 | bits.word[0];
}

/* In [0, bound). The bias is below bound / 2^64. */
SB_INLINE int64_t sb_random_below(sb_random *random, int64_t bound) {
    return (int64_t)(sb_random_bits(random) % (uint64_t)bound);
}

#endif
