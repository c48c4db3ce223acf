#include "core/search.h"

#include <stdatomic.h>

#include "core/parallel.h"

typedef struct {
    sb_range_search *search;
    const void *work;
    _Atomic int64_t *first;
} searching;

static void search_range(const void *work, int64_t begin, int64_t end) {
    const searching *job = work;
    int64_t found = job->search(job->work, begin, end), first = *job->first;
    while (found < end && found < first && !atomic_compare_exchange_weak(job->first, &first, found))
        continue;
}

int64_t sb_parallel_search(int threads, int64_t count, int64_t cost, sb_range_search *search,
                           const void *work) {
    _Atomic int64_t first = count;
    sb_parallel_for(threads, count, cost, search_range, &(searching){search, work, &first});
    return first;
}
