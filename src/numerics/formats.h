/* The float formats, bit by bit. Narrowing rounds to nearest even, and every NaN that an op computes is
 * stored as the positive quiet NaN with no payload: processors disagree on all else about NaNs. */
#ifndef SB_NUMERICS_FORMATS_H
#define SB_NUMERICS_FORMATS_H

#include <math.h>
#include <string.h>

#include "core/base.h"

#define SB_NAN_FLOAT32 0x7fc00000u
#define SB_NAN_BFLOAT16 0x7fc0u
#define SB_NAN_FLOAT16 0x7e00u
#define SB_NAN_FLOAT64 0x7ff8000000000000ull

SB_INLINE uint32_t sb_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SB_INLINE float sb_float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

SB_INLINE uint64_t sb_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

SB_INLINE double sb_double_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

SB_INLINE float sb_canonical_float(float value) {
    return sb_float_from_bits(value != value ? SB_NAN_FLOAT32 : sb_float_bits(value));
}

SB_INLINE double sb_canonical_double(double value) {
    return sb_double_from_bits(value != value ? SB_NAN_FLOAT64 : sb_double_bits(value));
}

SB_INLINE float sb_from_bfloat16(uint16_t half) {
    return sb_float_from_bits((uint32_t)half << 16);
}

SB_INLINE uint16_t sb_to_bfloat16(float value) {
    uint32_t bits = sb_float_bits(value);
    return (uint16_t)(value != value ? SB_NAN_BFLOAT16 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

SB_INLINE float sb_from_float16(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = (uint32_t)(half & 0x7fff) << 13;
    if ((half & 0x7c00) == 0x7c00)
        return sb_float_from_bits(sign | 0x7f800000 | magnitude);
    /* The product moves the exponent from one bias to the other, subnormals included. */
    return sb_float_from_bits(sign | magnitude) * 0x1p112f;
}

SB_INLINE uint16_t sb_to_float16(float value) {
    uint32_t sign = sb_float_bits(value) >> 16 & 0x8000;
    float magnitude = fabsf(value);
    if (value != value)
        return SB_NAN_FLOAT16;
    if (magnitude >= 65520.0f)
        return (uint16_t)(sign | 0x7c00);
    /* Beside 0.5 a float's last bit is worth 2^-24, as a subnormal float16's is: the sum does the rounding.
     */
    if (magnitude < 0x1p-14f)
        return (uint16_t)(sign | (sb_float_bits(magnitude + 0.5f) - sb_float_bits(0.5f)));
    uint32_t rebiased = sb_float_bits(magnitude) - (112u << 23);
    return (uint16_t)(sign | (rebiased + 0xfff + (rebiased >> 13 & 1)) >> 13);
}

#endif
