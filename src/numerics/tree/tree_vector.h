/* A block of the Tree in vectors, in float32. Either the vectors run along one sum, and SB_TREE_VECTORS of
 * them hold its lanes; or they run across many sums, and each of the Tree's lanes is a vector. */
#ifndef SB_NUMERICS_TREE_TREE_VECTOR_H
#define SB_NUMERICS_TREE_TREE_VECTOR_H

#include "numerics/tree/tree.h"
#include "numerics/vector.h"

enum { SB_TREE_VECTORS = SB_TREE_LANES / SB_VEC_WIDTH };

SB_INLINE void sb_tree_clear(sb_vec *lanes, int vectors) {
    SB_UNROLL
    for (int i = 0; i < vectors; i++)
        lanes[i] = sb_vec_splat(0);
}

/* `vectors` is a power of two. With SB_TREE_LANES of them, this is the whole fold across many sums. */
SB_INLINE sb_vec sb_tree_fold_vectors(sb_vec *lanes, int vectors) {
    /* Both loops have fixed bounds: only then does nvcc unroll them and keep the lanes in registers. */
    SB_UNROLL
    for (int step = 1; step <= 5; step++) {
        SB_UNROLL
        for (int i = 0; i < SB_TREE_LANES / 2; i++)
            if (i < vectors >> step)
                lanes[i] = sb_vec_add(lanes[i], lanes[i + (vectors >> step)]);
    }
    return lanes[0];
}

SB_INLINE float sb_tree_fold_along(sb_vec *lanes) {
    sb_vec sum = sb_tree_fold_vectors(lanes, SB_TREE_VECTORS);
#if SB_VEC_WIDTH > 1
    /* Zipping a vector's halves with itself lines up lane i with lane i + width / 2, and doubles each. */
    SB_UNROLL
    for (int copies = 1; copies < SB_VEC_WIDTH; copies *= 2)
        sum = sb_vec_add(sb_vec_zip_low(sum, sum), sb_vec_zip_high(sum, sum));
#endif
    float first;
    sb_vec_store(&first, 1, sum);
    return first;
}

#endif
