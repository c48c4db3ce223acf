#include "launch/own_seed.h"

#include <string.h>

enum { N = SB_TWISTER_WORDS, MIDDLE = 397, LONGEST_KEY = 256, MOST_TWISTS = 1000 };
static const uint32_t top_bit = 0x80000000u;

static uint32_t spread(uint32_t word) {
    return word ^ (word >> 30);
}

/* Seeding stirs the key, repeated, into a constant array, and then stirs again. Undoing both passes leaves
 * the repeated key, in all but the first few words. */
static bool key_repeats(const uint32_t state[N]) {
    enum { FIRST = 4, EVIDENCE = 8 };
    uint32_t key[N], constant = 19650218u, before = 0;
    for (uint32_t i = 1; i < N; i++) {
        constant = 1812433253u * spread(constant) + i;
        uint32_t stirred = (state[i] + i) ^ (spread(state[i - 1]) * 1566083941u);
        key[i] = stirred - (constant ^ (spread(before) * 1664525u));
        before = stirred;
    }
    for (int period = 1; period <= LONGEST_KEY; period++)
        if (memcmp(key + FIRST, key + FIRST + period, EVIDENCE * sizeof *key) == 0)
            return true;
    return false;
}

/* The twist makes word i from word i + 397 and from this join of words i and i + 1. */
static uint32_t joined_bits(const uint32_t state[N], int i) {
    uint32_t shifted = state[i] ^ state[(i + MIDDLE) % N];
    return shifted & top_bit ? (shifted ^ 0x9908B0DFu) << 1 | 1 : shifted << 1;
}

static void untwist(uint32_t state[N]) {
    for (int i = N - 1; i >= 0; i--)
        state[i] = (joined_bits(state, i) & top_bit) | (joined_bits(state, (i + N - 1) % N) & ~top_bit);
}

bool sb_twister_has_own_seed(const uint32_t state[N]) {
    uint32_t earlier[N];
    memcpy(earlier, state, sizeof earlier);
    for (int twists = 0; twists <= MOST_TWISTS; twists++, untwist(earlier))
        if (key_repeats(earlier))
            return true;
    return false;
}

bool sb_is_own_seed(uint64_t seed) {
    return seed >> 32 == 0 || seed >> 32 == UINT32_MAX;
}
