#ifndef SB_NUMERICS_VECTOR_SPACED_H
#define SB_NUMERICS_VECTOR_SPACED_H

#include "numerics/real.h"
#include "numerics/vector.h"

/* `count` elements that lie `stride` apart. */
SB_INLINE sb_vec sb_vec_read_spaced(sb_type type, const void *data, int64_t offset, int64_t stride,
                                    int count) {
    if (stride == 1)
        return sb_vec_read(type, data, offset, count);
    float lanes[SB_VEC_WIDTH] = {0};
    for (int lane = 0; lane < count; lane++)
        lanes[lane] = (float)sb_real_load(type, data, offset + lane * stride);
    return sb_vec_load(lanes, SB_VEC_WIDTH);
}

#endif
