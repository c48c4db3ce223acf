/* The words that portable C and CUDA share: a vector of one lane. */
#ifndef SB_NUMERICS_VECTOR_ONE_LANE_H
#define SB_NUMERICS_VECTOR_ONE_LANE_H

#include "numerics/formats.h"

#define SB_VEC_WIDTH 1

typedef float sb_vec;
typedef uint32_t sb_words;  /* 32 bits a lane */
typedef uint16_t sb_halves; /* 16 bits a lane */
typedef bool sb_mask;

/* clang-format off */
SB_INLINE sb_vec sb_vec_splat(float value) { return value; }
SB_INLINE sb_vec sb_vec_add(sb_vec a, sb_vec b) { return a + b; }
SB_INLINE sb_vec sb_vec_sub(sb_vec a, sb_vec b) { return a - b; }
SB_INLINE sb_vec sb_vec_mul(sb_vec a, sb_vec b) { return a * b; }
SB_INLINE sb_vec sb_vec_div(sb_vec a, sb_vec b) { return a / b; }
SB_INLINE sb_vec sb_vec_fma(sb_vec a, sb_vec b, sb_vec c) { return fmaf(a, b, c); }

/* Comparisons with a NaN are false. So `larger` and `smaller` give b on a tie, and if either is a NaN. */
SB_INLINE sb_mask sb_vec_less(sb_vec a, sb_vec b) { return a < b; }
SB_INLINE sb_mask sb_vec_equal(sb_vec a, sb_vec b) { return a == b; }
SB_INLINE sb_mask sb_vec_is_nan(sb_vec a) { return a != a; }
SB_INLINE sb_vec sb_vec_select(sb_mask mask, sb_vec yes, sb_vec no) { return mask ? yes : no; }
SB_INLINE sb_vec sb_vec_larger(sb_vec a, sb_vec b) { return a > b ? a : b; }
SB_INLINE sb_vec sb_vec_smaller(sb_vec a, sb_vec b) { return a < b ? a : b; }

SB_INLINE sb_words sb_vec_bits(sb_vec value) { return sb_float_bits(value); }
SB_INLINE sb_vec sb_vec_from_bits(sb_words bits) { return sb_float_from_bits(bits); }
SB_INLINE sb_words sb_words_splat(uint32_t value) { return value; }
SB_INLINE sb_words sb_words_add(sb_words a, sb_words b) { return a + b; }
SB_INLINE sb_words sb_words_and(sb_words a, sb_words b) { return a & b; }
SB_INLINE sb_words sb_words_xor(sb_words a, sb_words b) { return a ^ b; }
SB_INLINE sb_words sb_words_shift_left(sb_words a, int bits) { return a << bits; }
SB_INLINE sb_words sb_words_shift_right(sb_words a, int bits) { return a >> bits; }

/* Narrowing is for lanes below 2^16. */
SB_INLINE sb_words sb_halves_widen(sb_halves halves) { return halves; }
SB_INLINE sb_halves sb_words_narrow(sb_words words) { return (sb_halves)words; }

/* The first `count` lanes, from 1 to the width, at any alignment. The others load as 0. */
SB_INLINE sb_vec sb_vec_load(const float *from, int count) { (void)count; return *from; }
SB_INLINE void sb_vec_store(float *to, int count, sb_vec value) { (void)count; *to = value; }
SB_INLINE sb_halves sb_halves_load(const uint16_t *from, int count) { (void)count; return *from; }
SB_INLINE void sb_halves_store(uint16_t *to, int count, sb_halves value) { (void)count; *to = value; }
/* clang-format on */

/* Returns the low half of the 64-bit product. */
SB_INLINE sb_words sb_words_multiply(sb_words a, uint32_t factor, sb_words *high) {
    uint64_t product = (uint64_t)a * factor;
    *high = (uint32_t)(product >> 32);
    return (uint32_t)product;
}

#endif
