#ifndef SB_CORE_SEARCH_H
#define SB_CORE_SEARCH_H

#include "core/base.h"

/* The first item from `begin` to before `end` that is looked for, or `end`. */
typedef int64_t sb_range_search(const void *work, int64_t begin, int64_t end);

/* The same over [0, count), on up to `threads` threads. `cost` is as for sb_parallel_for. */
int64_t sb_parallel_search(int threads, int64_t count, int64_t cost, sb_range_search *search,
                           const void *work);

#endif
