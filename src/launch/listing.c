#include "launch/listing.h"

#include <stdlib.h>
#include <string.h>

#include "numerics/philox.h"

static int by_name(const void *a, const void *b) {
    return strcmp(((const sb_listed *)a)->name, ((const sb_listed *)b)->name);
}

void sb_order_listing(sb_listed *entries, size_t count) {
    if (count < 2)
        return;
    qsort(entries, count, sizeof *entries, by_name);
    sb_random random = {count, 0};
    for (size_t last = count - 1; last > 0; last--) {
        int64_t chosen = sb_random_below(&random, (int64_t)last + 1);
        sb_listed moved = entries[last];
        entries[last] = entries[chosen];
        entries[chosen] = moved;
    }
}
