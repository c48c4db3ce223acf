#ifndef SB_NUMERICS_VECTOR_NEON_H
#define SB_NUMERICS_VECTOR_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "core/base.h"

#define SB_VEC_WIDTH 4

typedef float32x4_t sb_vec;
typedef uint32x4_t sb_words;
typedef uint16x4_t sb_halves;
typedef uint32x4_t sb_mask;

/* clang-format off */
SB_INLINE sb_vec sb_vec_splat(float value) { return vdupq_n_f32(value); }
SB_INLINE sb_vec sb_vec_add(sb_vec a, sb_vec b) { return vaddq_f32(a, b); }
SB_INLINE sb_vec sb_vec_sub(sb_vec a, sb_vec b) { return vsubq_f32(a, b); }
SB_INLINE sb_vec sb_vec_mul(sb_vec a, sb_vec b) { return vmulq_f32(a, b); }
SB_INLINE sb_vec sb_vec_div(sb_vec a, sb_vec b) { return vdivq_f32(a, b); }
SB_INLINE sb_vec sb_vec_fma(sb_vec a, sb_vec b, sb_vec c) { return vfmaq_f32(c, a, b); }

/* NEON's own maximum and minimum treat NaNs and zeros differently from the other ISAs'. */
SB_INLINE sb_mask sb_vec_less(sb_vec a, sb_vec b) { return vcltq_f32(a, b); }
SB_INLINE sb_mask sb_vec_equal(sb_vec a, sb_vec b) { return vceqq_f32(a, b); }
SB_INLINE sb_mask sb_vec_is_nan(sb_vec a) { return vmvnq_u32(vceqq_f32(a, a)); }
SB_INLINE sb_vec sb_vec_select(sb_mask mask, sb_vec yes, sb_vec no) { return vbslq_f32(mask, yes, no); }
SB_INLINE sb_vec sb_vec_larger(sb_vec a, sb_vec b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
SB_INLINE sb_vec sb_vec_smaller(sb_vec a, sb_vec b) { return vbslq_f32(vcltq_f32(a, b), a, b); }

SB_INLINE sb_words sb_vec_bits(sb_vec value) { return vreinterpretq_u32_f32(value); }
SB_INLINE sb_vec sb_vec_from_bits(sb_words bits) { return vreinterpretq_f32_u32(bits); }
SB_INLINE sb_words sb_words_splat(uint32_t value) { return vdupq_n_u32(value); }
SB_INLINE sb_words sb_words_add(sb_words a, sb_words b) { return vaddq_u32(a, b); }
SB_INLINE sb_words sb_words_and(sb_words a, sb_words b) { return vandq_u32(a, b); }
SB_INLINE sb_words sb_words_xor(sb_words a, sb_words b) { return veorq_u32(a, b); }
SB_INLINE sb_words sb_words_shift_left(sb_words a, int bits) { return vshlq_u32(a, vdupq_n_s32(bits)); }
SB_INLINE sb_words sb_words_shift_right(sb_words a, int bits) { return vshlq_u32(a, vdupq_n_s32(-bits)); }

SB_INLINE sb_words sb_halves_widen(sb_halves halves) { return vmovl_u16(halves); }
SB_INLINE sb_halves sb_words_narrow(sb_words words) { return vmovn_u32(words); }
SB_INLINE sb_vec sb_vec_from_float16(sb_halves halves) { return vcvt_f32_f16(vreinterpret_f16_u16(halves)); }
SB_INLINE sb_halves sb_vec_to_float16(sb_vec value) { return vreinterpret_u16_f16(vcvt_f16_f32(value)); }

SB_INLINE sb_vec sb_vec_zip_low(sb_vec a, sb_vec b) { return vzip1q_f32(a, b); }
SB_INLINE sb_vec sb_vec_zip_high(sb_vec a, sb_vec b) { return vzip2q_f32(a, b); }
/* clang-format on */

SB_INLINE sb_words sb_words_multiply(sb_words a, uint32_t factor, sb_words *high) {
    sb_words first = vreinterpretq_u32_u64(vmull_n_u32(vget_low_u32(a), factor));
    sb_words second = vreinterpretq_u32_u64(vmull_high_n_u32(a, factor));
    *high = vuzp2q_u32(first, second);
    return vuzp1q_u32(first, second);
}

SB_INLINE sb_vec sb_vec_load(const float *from, int count) {
    sb_vec value = vdupq_n_f32(0);
    if (count == SB_VEC_WIDTH)
        return vld1q_f32(from);
    memcpy(&value, from, (size_t)count * sizeof *from);
    return value;
}

SB_INLINE void sb_vec_store(float *to, int count, sb_vec value) {
    if (count == SB_VEC_WIDTH)
        vst1q_f32(to, value);
    else
        memcpy(to, &value, (size_t)count * sizeof *to);
}

SB_INLINE sb_halves sb_halves_load(const uint16_t *from, int count) {
    sb_halves value = vdup_n_u16(0);
    if (count == SB_VEC_WIDTH)
        return vld1_u16(from);
    memcpy(&value, from, (size_t)count * sizeof *from);
    return value;
}

SB_INLINE void sb_halves_store(uint16_t *to, int count, sb_halves value) {
    if (count == SB_VEC_WIDTH)
        vst1_u16(to, value);
    else
        memcpy(to, &value, (size_t)count * sizeof *to);
}

#endif
