/* A GPU thread is one lane. */
#ifndef SB_NUMERICS_VECTOR_CUDA_H
#define SB_NUMERICS_VECTOR_CUDA_H

#include <cuda_fp16.h>

#include "numerics/vector/one_lane.h"

SB_INLINE sb_vec sb_vec_from_float16(sb_halves halves) {
    return __half2float(__ushort_as_half(halves));
}

/* The GPU's own NaN has every payload bit set. */
SB_INLINE sb_halves sb_vec_to_float16(sb_vec value) {
    return value != value ? (sb_halves)SB_NAN_FLOAT16 : __half_as_ushort(__float2half_rn(value));
}

#endif
