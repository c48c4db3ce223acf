/* The vocabulary that kernels are written in. Each file in vector/ defines the same words for one ISA, with
 * the same bits in every lane; one_lane.h says what they mean. What can be built from those stands here. */
#ifndef SB_NUMERICS_VECTOR_H
#define SB_NUMERICS_VECTOR_H

#include "core/view.h"
#include "numerics/formats.h"

#if defined(__CUDACC__)
#include "numerics/vector/cuda.h"
#elif defined(SB_BUILD_AVX512)
#include "numerics/vector/avx512.h"
#elif defined(SB_BUILD_AVX2)
#include "numerics/vector/avx2.h"
#elif defined(SB_BUILD_NEON)
#include "numerics/vector/neon.h"
#else
#include "numerics/vector/portable.h"
#endif

/* Calls an SB_INLINE `function(type, ...)` with a constant type, so that each dtype gets its own loop. */
#define SB_WITH_TUNED_TYPE(type, function, ...)                   \
    ((type) == SB_FLOAT32    ? function(SB_FLOAT32, __VA_ARGS__)  \
     : (type) == SB_BFLOAT16 ? function(SB_BFLOAT16, __VA_ARGS__) \
                             : function(SB_FLOAT16, __VA_ARGS__))

SB_INLINE sb_vec sb_vec_canonical(sb_vec value) {
    return sb_vec_select(sb_vec_is_nan(value), sb_vec_from_bits(sb_words_splat(SB_NAN_FLOAT32)), value);
}

/* `count` elements of a tuned type from `offset` on; the other lanes are 0. Nothing beyond them is read. */
SB_INLINE sb_vec sb_vec_read(sb_type type, const void *data, int64_t offset, int count) {
    if (type == SB_FLOAT32)
        return sb_vec_load((const float *)data + offset, count);
    sb_halves halves = sb_halves_load((const uint16_t *)data + offset, count);
    if (type == SB_FLOAT16)
        return sb_vec_from_float16(halves);
    return sb_vec_from_bits(sb_words_shift_left(sb_halves_widen(halves), 16));
}

/* Rounds the first `count` lanes to a tuned type and stores them, with canonical NaNs. */
SB_INLINE void sb_vec_write(sb_type type, void *data, int64_t offset, int count, sb_vec value) {
    value = sb_vec_canonical(value);
    if (type == SB_FLOAT32) {
        sb_vec_store((float *)data + offset, count, value);
    } else if (type == SB_FLOAT16) {
        sb_halves_store((uint16_t *)data + offset, count, sb_vec_to_float16(value));
    } else {
        sb_words bits = sb_vec_bits(value);
        sb_words odd = sb_words_and(sb_words_shift_right(bits, 16), sb_words_splat(1));
        bits = sb_words_add(sb_words_add(bits, sb_words_splat(0x7fff)), odd);
        sb_halves_store((uint16_t *)data + offset, count, sb_words_narrow(sb_words_shift_right(bits, 16)));
    }
}

/* How many lanes `remaining` elements fill. */
SB_INLINE int sb_vec_lanes(int64_t remaining) {
    return (int)sb_min(remaining, SB_VEC_WIDTH);
}

/* Transposes a square of SB_VEC_WIDTH vectors, by log2(width) perfect shuffles. */
SB_INLINE void sb_vec_transpose(sb_vec *square) {
#if SB_VEC_WIDTH > 1
    SB_UNROLL
    for (int pass = 1; pass < SB_VEC_WIDTH; pass *= 2) {
        sb_vec shuffled[SB_VEC_WIDTH];
        SB_UNROLL
        for (int i = 0; i < SB_VEC_WIDTH; i += 2) {
            shuffled[i] = sb_vec_zip_low(square[i / 2], square[(i + SB_VEC_WIDTH) / 2]);
            shuffled[i + 1] = sb_vec_zip_high(square[i / 2], square[(i + SB_VEC_WIDTH) / 2]);
        }
        SB_UNROLL
        for (int i = 0; i < SB_VEC_WIDTH; i++)
            square[i] = shuffled[i];
    }
#else
    (void)square;
#endif
}

#endif
