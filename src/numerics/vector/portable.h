#ifndef SB_NUMERICS_VECTOR_PORTABLE_H
#define SB_NUMERICS_VECTOR_PORTABLE_H

#include "numerics/vector/one_lane.h"

/* clang-format off */
SB_INLINE sb_vec sb_vec_from_float16(sb_halves halves) { return sb_from_float16(halves); }
SB_INLINE sb_halves sb_vec_to_float16(sb_vec value) { return sb_to_float16(value); }
/* clang-format on */

#endif
