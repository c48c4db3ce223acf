/* On the CPU, reduces single elements without a sort. */
#ifndef SB_NUMERICS_SCATTER_TALLY_H
#define SB_NUMERICS_SCATTER_TALLY_H

#include "numerics/scatter/scatter.h"

/* Every key has a tally, which pays where entries are at least as many. A slice is taken an element at a
 * time.
 */
static inline bool sb_scatter_suits_tallies(const sb_scatter *scatter) {
    enum { LARGEST_SLICE = 4 };
    return sb_scatter_has_target(scatter) && scatter->width * scatter->run_count <= LARGEST_SLICE &&
           scatter->type != SB_FLOAT64 && scatter->options.reduction != SB_SCATTER_ASSIGN &&
           scatter->target.count <= scatter->entry_count;
}

/* The scatter suits tallies, and is neither empty nor wide. */
sb_status SB_PER_ISA(sb_scatter_by_tallies)(sb_call *call, const sb_scatter *scatter);

#endif
