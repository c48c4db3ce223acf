#ifndef SB_NUMERICS_VECTOR_AVX2_H
#define SB_NUMERICS_VECTOR_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "core/base.h"

#define SB_VEC_WIDTH 8

typedef __m256 sb_vec;
typedef __m256i sb_words;
typedef __m128i sb_halves;
typedef __m256 sb_mask;

/* clang-format off */
SB_INLINE sb_vec sb_vec_splat(float value) { return _mm256_set1_ps(value); }
SB_INLINE sb_vec sb_vec_add(sb_vec a, sb_vec b) { return _mm256_add_ps(a, b); }
SB_INLINE sb_vec sb_vec_sub(sb_vec a, sb_vec b) { return _mm256_sub_ps(a, b); }
SB_INLINE sb_vec sb_vec_mul(sb_vec a, sb_vec b) { return _mm256_mul_ps(a, b); }
SB_INLINE sb_vec sb_vec_div(sb_vec a, sb_vec b) { return _mm256_div_ps(a, b); }
SB_INLINE sb_vec sb_vec_fma(sb_vec a, sb_vec b, sb_vec c) { return _mm256_fmadd_ps(a, b, c); }

SB_INLINE sb_mask sb_vec_less(sb_vec a, sb_vec b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
SB_INLINE sb_mask sb_vec_equal(sb_vec a, sb_vec b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
SB_INLINE sb_mask sb_vec_is_nan(sb_vec a) { return _mm256_cmp_ps(a, a, _CMP_UNORD_Q); }
SB_INLINE sb_vec sb_vec_select(sb_mask mask, sb_vec yes, sb_vec no) { return _mm256_blendv_ps(no, yes, mask); }
SB_INLINE sb_vec sb_vec_larger(sb_vec a, sb_vec b) { return _mm256_max_ps(a, b); }
SB_INLINE sb_vec sb_vec_smaller(sb_vec a, sb_vec b) { return _mm256_min_ps(a, b); }

SB_INLINE sb_words sb_vec_bits(sb_vec value) { return _mm256_castps_si256(value); }
SB_INLINE sb_vec sb_vec_from_bits(sb_words bits) { return _mm256_castsi256_ps(bits); }
SB_INLINE sb_words sb_words_splat(uint32_t value) { return _mm256_set1_epi32((int)value); }
SB_INLINE sb_words sb_words_add(sb_words a, sb_words b) { return _mm256_add_epi32(a, b); }
SB_INLINE sb_words sb_words_and(sb_words a, sb_words b) { return _mm256_and_si256(a, b); }
SB_INLINE sb_words sb_words_xor(sb_words a, sb_words b) { return _mm256_xor_si256(a, b); }
SB_INLINE sb_words sb_words_shift_left(sb_words a, int bits) { return _mm256_slli_epi32(a, bits); }
SB_INLINE sb_words sb_words_shift_right(sb_words a, int bits) { return _mm256_srli_epi32(a, bits); }

SB_INLINE sb_words sb_halves_widen(sb_halves halves) { return _mm256_cvtepu16_epi32(halves); }
SB_INLINE sb_halves sb_words_narrow(sb_words words) { return _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)); }
SB_INLINE sb_vec sb_vec_from_float16(sb_halves halves) { return _mm256_cvtph_ps(halves); }
SB_INLINE sb_halves sb_vec_to_float16(sb_vec value) { return _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT); }

SB_INLINE sb_vec sb_vec_zip_low(sb_vec a, sb_vec b) { return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20); }
SB_INLINE sb_vec sb_vec_zip_high(sb_vec a, sb_vec b) { return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31); }
/* clang-format on */

SB_INLINE sb_words sb_words_multiply(sb_words a, uint32_t factor, sb_words *high) {
    sb_vec first = sb_vec_from_bits(_mm256_mul_epu32(_mm256_unpacklo_epi32(a, a), sb_words_splat(factor)));
    sb_vec second = sb_vec_from_bits(_mm256_mul_epu32(_mm256_unpackhi_epi32(a, a), sb_words_splat(factor)));
    *high = sb_vec_bits(_mm256_shuffle_ps(first, second, _MM_SHUFFLE(3, 1, 3, 1)));
    return sb_vec_bits(_mm256_shuffle_ps(first, second, _MM_SHUFFLE(2, 0, 2, 0)));
}

SB_INLINE sb_words sb_first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

SB_INLINE sb_vec sb_vec_load(const float *from, int count) {
    return count == SB_VEC_WIDTH ? _mm256_loadu_ps(from) : _mm256_maskload_ps(from, sb_first_lanes(count));
}

SB_INLINE void sb_vec_store(float *to, int count, sb_vec value) {
    if (count == SB_VEC_WIDTH)
        _mm256_storeu_ps(to, value);
    else
        _mm256_maskstore_ps(to, sb_first_lanes(count), value);
}

/* There are no masked 16-bit moves: whole pairs move as words, and an odd one by itself. */
SB_INLINE sb_halves sb_halves_load(const uint16_t *from, int count) {
    if (count == SB_VEC_WIDTH)
        return _mm_loadu_si128((const __m128i_u *)from);
    sb_halves pairs =
        _mm_maskload_epi32((const void *)from, _mm256_castsi256_si128(sb_first_lanes(count / 2)));
    sb_halves last =
        _mm_cmpeq_epi16(_mm_set1_epi16((short)(count - 1)), _mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm_blendv_epi8(pairs, _mm_set1_epi16((short)from[count - 1]), last);
}

SB_INLINE void sb_halves_store(uint16_t *to, int count, sb_halves value) {
    memcpy(to, &value, (size_t)count * sizeof *to);
}

#endif
