#ifndef SB_CORE_PARALLEL_H
#define SB_CORE_PARALLEL_H

#include "core/base.h"

typedef void sb_range_task(const void *work, int64_t begin, int64_t end);

/* Runs `task` over pieces that cover [0, count), on up to `threads` threads, in IEEE 754's default mode.
 * How it is cut varies, so no result may depend on that. `cost` is roughly how many elements one item
 * touches: small jobs stay on the calling thread. */
void sb_parallel_for(int threads, int64_t count, int64_t cost, sb_range_task *task, const void *work);

#endif
