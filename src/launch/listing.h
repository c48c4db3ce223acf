#ifndef SB_LAUNCH_LISTING_H
#define SB_LAUNCH_LISTING_H

#include "core/base.h"

typedef struct {
    const char *name;
    size_t position; /* the caller's, to find the entry again */
} sb_listed;

/* Sorts by the names' bytes, then shuffles by a permutation that depends on `count` alone. Left sorted, the
 * first 80% of a data set would hold only its first classes. */
void sb_order_listing(sb_listed *entries, size_t count);

#endif
