#ifndef SB_NUMERICS_VECTOR_AVX512_H
#define SB_NUMERICS_VECTOR_AVX512_H

#include <immintrin.h>

#include "core/base.h"

#define SB_VEC_WIDTH 16

typedef __m512 sb_vec;
typedef __m512i sb_words;
typedef __m256i sb_halves;
typedef __mmask16 sb_mask;

/* clang-format off */
SB_INLINE sb_vec sb_vec_splat(float value) { return _mm512_set1_ps(value); }
SB_INLINE sb_vec sb_vec_add(sb_vec a, sb_vec b) { return _mm512_add_ps(a, b); }
SB_INLINE sb_vec sb_vec_sub(sb_vec a, sb_vec b) { return _mm512_sub_ps(a, b); }
SB_INLINE sb_vec sb_vec_mul(sb_vec a, sb_vec b) { return _mm512_mul_ps(a, b); }
SB_INLINE sb_vec sb_vec_div(sb_vec a, sb_vec b) { return _mm512_div_ps(a, b); }
SB_INLINE sb_vec sb_vec_fma(sb_vec a, sb_vec b, sb_vec c) { return _mm512_fmadd_ps(a, b, c); }

SB_INLINE sb_mask sb_vec_less(sb_vec a, sb_vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
SB_INLINE sb_mask sb_vec_equal(sb_vec a, sb_vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
SB_INLINE sb_mask sb_vec_is_nan(sb_vec a) { return _mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q); }
SB_INLINE sb_vec sb_vec_select(sb_mask mask, sb_vec yes, sb_vec no) { return _mm512_mask_blend_ps(mask, no, yes); }
SB_INLINE sb_vec sb_vec_larger(sb_vec a, sb_vec b) { return _mm512_max_ps(a, b); }
SB_INLINE sb_vec sb_vec_smaller(sb_vec a, sb_vec b) { return _mm512_min_ps(a, b); }

SB_INLINE sb_words sb_vec_bits(sb_vec value) { return _mm512_castps_si512(value); }
SB_INLINE sb_vec sb_vec_from_bits(sb_words bits) { return _mm512_castsi512_ps(bits); }
SB_INLINE sb_words sb_words_splat(uint32_t value) { return _mm512_set1_epi32((int)value); }
SB_INLINE sb_words sb_words_add(sb_words a, sb_words b) { return _mm512_add_epi32(a, b); }
SB_INLINE sb_words sb_words_and(sb_words a, sb_words b) { return _mm512_and_si512(a, b); }
SB_INLINE sb_words sb_words_xor(sb_words a, sb_words b) { return _mm512_xor_si512(a, b); }
SB_INLINE sb_words sb_words_shift_left(sb_words a, int bits) { return _mm512_slli_epi32(a, (unsigned)bits); }
SB_INLINE sb_words sb_words_shift_right(sb_words a, int bits) { return _mm512_srli_epi32(a, (unsigned)bits); }

SB_INLINE sb_words sb_halves_widen(sb_halves halves) { return _mm512_cvtepu16_epi32(halves); }
SB_INLINE sb_halves sb_words_narrow(sb_words words) { return _mm512_cvtepi32_epi16(words); }
SB_INLINE sb_vec sb_vec_from_float16(sb_halves halves) { return _mm512_cvtph_ps(halves); }
SB_INLINE sb_halves sb_vec_to_float16(sb_vec value) { return _mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT); }

SB_INLINE sb_mask sb_first_lanes(int count) { return (sb_mask)((1u << count) - 1); }
SB_INLINE sb_vec sb_vec_load(const float *from, int count) { return _mm512_maskz_loadu_ps(sb_first_lanes(count), from); }
SB_INLINE void sb_vec_store(float *to, int count, sb_vec value) { _mm512_mask_storeu_ps(to, sb_first_lanes(count), value); }
SB_INLINE sb_halves sb_halves_load(const uint16_t *from, int count) { return _mm256_maskz_loadu_epi16(sb_first_lanes(count), from); }
SB_INLINE void sb_halves_store(uint16_t *to, int count, sb_halves value) { _mm256_mask_storeu_epi16(to, sb_first_lanes(count), value); }
/* clang-format on */

SB_INLINE sb_words sb_words_multiply(sb_words a, uint32_t factor, sb_words *high) {
    sb_vec first = sb_vec_from_bits(_mm512_mul_epu32(_mm512_unpacklo_epi32(a, a), sb_words_splat(factor)));
    sb_vec second = sb_vec_from_bits(_mm512_mul_epu32(_mm512_unpackhi_epi32(a, a), sb_words_splat(factor)));
    *high = sb_vec_bits(_mm512_shuffle_ps(first, second, _MM_SHUFFLE(3, 1, 3, 1)));
    return sb_vec_bits(_mm512_shuffle_ps(first, second, _MM_SHUFFLE(2, 0, 2, 0)));
}

SB_INLINE sb_vec sb_vec_zip_low(sb_vec a, sb_vec b) {
    sb_words order = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return _mm512_permutex2var_ps(a, order, b);
}

SB_INLINE sb_vec sb_vec_zip_high(sb_vec a, sb_vec b) {
    sb_words order = _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    return _mm512_permutex2var_ps(a, order, b);
}

#endif
