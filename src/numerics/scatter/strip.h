/* On the CPU, the columns that a fold takes in one pass over its entries. */
#ifndef SB_NUMERICS_SCATTER_STRIP_H
#define SB_NUMERICS_SCATTER_STRIP_H

#include "numerics/vector.h"

/* Vectors folded side by side, and how many entries ahead the source is fetched. */
enum {
    SB_STRIP = SB_VEC_WIDTH == 16 ? 4 : 8,
    SB_STRIP_LANES = SB_STRIP * SB_VEC_WIDTH,
    SB_STRIP_LOOKAHEAD = 12
};

/* Several vectors are all whole. Where they have more lanes than there are columns, the last ones overlap,
 * and work some columns out twice. So an odd width takes no more passes than a round one. */
typedef struct {
    int vectors, lanes;
    int64_t columns;
} sb_strip;

SB_INLINE int64_t sb_strip_column(sb_strip strip, int64_t vector) {
    return vector == 0 ? 0 : sb_min(vector * SB_VEC_WIDTH, strip.columns - SB_VEC_WIDTH);
}

/* Calls an SB_INLINE `function(strip, ...)` with a constant count of vectors. */
#define SB_WITH_STRIP(columns, function, ...)                                          \
    do {                                                                               \
        if ((columns) == SB_STRIP_LANES)                                               \
            function((sb_strip){SB_STRIP, SB_VEC_WIDTH, SB_STRIP_LANES}, __VA_ARGS__); \
        else if ((columns) > SB_STRIP_LANES / 2)                                       \
            function((sb_strip){SB_STRIP, SB_VEC_WIDTH, columns}, __VA_ARGS__);        \
        else if ((columns) > SB_VEC_WIDTH)                                             \
            function((sb_strip){SB_STRIP / 2, SB_VEC_WIDTH, columns}, __VA_ARGS__);    \
        else                                                                           \
            function((sb_strip){1, sb_vec_lanes(columns), columns}, __VA_ARGS__);      \
    } while (0)

/* An odd width's rows begin anywhere in a cache line, so the last column may be in one more. */
SB_INLINE void sb_strip_fetch(sb_strip strip, sb_type type, const char *data, int64_t offset) {
    const int64_t size = sb_type_size(type), last = (strip.columns - 1) * size;
    SB_UNROLL
    for (int64_t byte = 0; byte < size * strip.vectors * SB_VEC_WIDTH; byte += SB_CACHE_LINE)
        __builtin_prefetch(data + offset * size + sb_min(byte, last));
    __builtin_prefetch(data + offset * size + last);
}

#endif
