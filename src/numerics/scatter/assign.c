/* SB_SCATTER_ASSIGN on the CPU. It only moves bytes, so one build serves every ISA and dtype. */
#include <string.h>

#include "core/parallel.h"
#include "numerics/scatter/pairs.h"

/* Below this many bytes in a run, writing every entry in turn costs less than sorting them. */
enum { WORTH_SORTING = 128 };

/* Of neighbours with one key, only the last is written. That is right for sorted and for unsorted pairs. */
SB_INLINE void assign_as(int64_t size, const sb_pairs *pairs, int64_t run, int64_t begin, int64_t end) {
    const sb_scatter *scatter = pairs->scatter;
    const sb_numbering source = scatter->source, target = scatter->target;
    const sb_offsets at = sb_walk_offsets(&scatter->runs, run), step = scatter->step;
    const int64_t width = scatter->width;
    const bool dense = width > 1 && sb_scatter_runs_are_dense(scatter);
    const sb_pair *last = pairs->pairs + scatter->entry_count - 1;
    for (const sb_pair *pair = pairs->pairs + begin, *stop = pairs->pairs + end; pair < stop; pair++) {
        if (pair->key == target.count || (pair < last && pair[1].key == pair->key))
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

static void assign_run(const sb_pairs *pairs, int64_t run, int64_t begin, int64_t end) {
    int size = pairs->scatter->element_size;
    if (size == 2)
        assign_as(2, pairs, run, begin, end);
    else if (size == 4)
        assign_as(4, pairs, run, begin, end);
    else if (size == 8)
        assign_as(8, pairs, run, begin, end);
    else
        assign_as(size, pairs, run, begin, end);
}

static void assign_whole_runs(const void *work, int64_t begin, int64_t end) {
    const sb_pairs *pairs = work;
    for (int64_t run = begin; run < end; run++)
        assign_run(pairs, run, 0, pairs->scatter->entry_count);
}

static void assign_sorted_entries(const void *work, int64_t begin, int64_t end) {
    const sb_pairs *pairs = work;
    for (int64_t run = 0; run < pairs->scatter->run_count; run++)
        assign_run(pairs, run, begin, end);
}

void sb_pairs_assign(sb_pairs *pairs) {
    const sb_scatter *scatter = pairs->scatter;
    if (scatter->width * scatter->element_size >= WORTH_SORTING)
        sb_parallel_for(pairs->threads, sb_pairs_sort(pairs), scatter->run_count * scatter->width,
                        assign_sorted_entries, pairs);
    else
        sb_parallel_for(pairs->threads, scatter->run_count, scatter->entry_count * scatter->width,
                        assign_whole_runs, pairs);
}
