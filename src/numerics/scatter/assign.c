/* SB_SCATTER_ASSIGN on the CPU. It only moves bytes, so one build serves every ISA and dtype. */
#include <string.h>

#include "core/parallel.h"
#include "numerics/scatter/pairs.h"

/* Below this many bytes in a run, writing every entry in turn costs less than sorting them. */
enum { WORTH_SORTING = 128 };

SB_INLINE void assign_as(int64_t size, const sb_scatter *scatter, int64_t run, const sb_pair *pairs,
                         int64_t count) {
    const sb_numbering source = scatter->source, target = scatter->target;
    const sb_offsets at = sb_walk_offsets(&scatter->runs, run), step = scatter->step;
    const int64_t width = scatter->width;
    const bool dense = width > 1 && sb_scatter_runs_are_dense(scatter);
    for (const sb_pair *pair = pairs, *end = pairs + count; pair < end; pair++) {
        /* Of neighbours with one key, only the last is written. */
        if (pair + 1 < end && pair[1].key == pair->key)
            continue;
        const char *from = source.data + (sb_numbered_offset(&source, pair->source) + at.source) * size;
        char *to = target.data + (sb_numbered_offset(&target, pair->key) + at.target) * size;
        if (dense)
            memcpy(to, from, (size_t)(width * size));
        else
            for (int64_t i = 0; i < width; i++)
                memcpy(to + i * step.target * size, from + i * step.source * size, (size_t)size);
    }
}

static void assign_run(const void *work, int64_t run, const sb_pair *pairs, int64_t count) {
    const sb_scatter *scatter = work;
    int size = scatter->element_size;
    if (size == 2)
        assign_as(2, scatter, run, pairs, count);
    else if (size == 4)
        assign_as(4, scatter, run, pairs, count);
    else if (size == 8)
        assign_as(8, scatter, run, pairs, count);
    else
        assign_as(size, scatter, run, pairs, count);
}

/* A key is written by the range that holds its last pair. */
static void assign_sorted_entries(const void *work, int64_t begin, int64_t end) {
    const sb_pairs *sorted = work;
    const sb_pair *pairs = sorted->pairs;
    while (end > begin && end < sorted->count && pairs[end - 1].key == pairs[end].key)
        end--;
    for (int64_t run = 0; run < sorted->scatter->run_count; run++)
        assign_run(sorted->scatter, run, pairs + begin, end - begin);
}

void sb_pairs_assign(sb_pairs *pairs) {
    const sb_scatter *scatter = pairs->scatter;
    if (scatter->width * scatter->element_size >= WORTH_SORTING)
        sb_parallel_for(pairs->threads, sb_pairs_sort(pairs), scatter->run_count * scatter->width,
                        assign_sorted_entries, pairs);
    else
        sb_pairs_visit(pairs, scatter->run_count, scatter->width, assign_run, scatter);
}
