/* What the resizes share in filling their tap tables. */
#ifndef SB_NUMERICS_GATHER_FOOTPRINT_H
#define SB_NUMERICS_GATHER_FOOTPRINT_H

#include <math.h>

#include "numerics/gather/gather.h"

/* The inputs that one output reads, from `first` to `last`, before they are clamped to the axis. */
typedef struct {
    int64_t first, last;
    double position;
} sb_footprint;

/* Keys' cubic, in factors, which lose no digits near its zeros. */
SB_INLINE double sb_keys_cubic(double a, double distance) {
    double x = fabs(distance);
    return x < 1 ? (x - 1) * (((a + 2) * x - 1) * x - 1) : x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

/* An input's range begins at the first output that reaches it, and ends at the first that is past it. */
SB_INLINE void sb_mark_ranges(const sb_taps *taps, int32_t output, sb_footprint before, sb_footprint own) {
    for (int64_t input = before.last + 1; input <= own.last && input < taps->targets; input++)
        taps->ranges[input].begin = output;
    for (int64_t input = sb_max(before.first, 0); input < own.first; input++)
        taps->ranges[input].end = output;
}

#endif
