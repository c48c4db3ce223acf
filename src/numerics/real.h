/* Scalar arithmetic in a dtype's working precision: float64 for float64, and float32 for the others.
 * Values travel as doubles, so that one plain reference serves every dtype. A sum, product or quotient of
 * two floats that is rounded to double and then to float equals the float operation's result. */
#ifndef SB_NUMERICS_REAL_H
#define SB_NUMERICS_REAL_H

#include "core/view.h"
#include "numerics/formats.h"

SB_INLINE sb_type sb_working_type(sb_type type) {
    return type == SB_FLOAT64 ? SB_FLOAT64 : SB_FLOAT32;
}

/* Wrap each operation: sb_round(type, a * b). */
SB_INLINE double sb_round(sb_type type, double value) {
    if (type == SB_FLOAT64)
        return value;
    float narrow = (float)value;
#ifndef __CUDA_ARCH__
    /* Out of the optimiser's sight: gcc 12 drops the rounding when it vectorises two side by side. */
    __asm__("" : "+r"(narrow));
#endif
    return narrow;
}

SB_INLINE double sb_real_fma(sb_type type, double a, double b, double c) {
    return type == SB_FLOAT64 ? fma(a, b, c) : (double)fmaf((float)a, (float)b, (float)c);
}

SB_INLINE double sb_real_load(sb_type type, const void *data, int64_t offset) {
    switch (type) {
    case SB_FLOAT64:
        return ((const double *)data)[offset];
    case SB_BFLOAT16:
        return sb_from_bfloat16(((const uint16_t *)data)[offset]);
    case SB_FLOAT16:
        return sb_from_float16(((const uint16_t *)data)[offset]);
    default:
        return ((const float *)data)[offset];
    }
}

SB_INLINE void sb_real_store(sb_type type, void *data, int64_t offset, double value) {
    switch (type) {
    case SB_FLOAT64:
        ((double *)data)[offset] = sb_canonical_double(value);
        break;
    case SB_BFLOAT16:
        ((uint16_t *)data)[offset] = sb_to_bfloat16((float)value);
        break;
    case SB_FLOAT16:
        ((uint16_t *)data)[offset] = sb_to_float16((float)value);
        break;
    default:
        ((float *)data)[offset] = sb_canonical_float((float)value);
    }
}

#endif
