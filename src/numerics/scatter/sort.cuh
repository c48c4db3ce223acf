/* On the GPU, each entry's key and source number, and their stable sort. */
#ifndef SB_NUMERICS_SCATTER_SORT_CUH
#define SB_NUMERICS_SCATTER_SORT_CUH

#include <initializer_list>

#include "core/cuda.cuh"
#include "numerics/scatter/scatter.h"

/* Numbers of 32 bits, or of 64 if the scatter is wide. */
typedef struct {
    void *data;
    bool wide;
} sb_numbers;

SB_DEVICE int64_t sb_number_at(sb_numbers numbers, int64_t at) {
    return numbers.wide ? __ldg((const int64_t *)numbers.data + at)
                        : __ldg((const uint32_t *)numbers.data + at);
}

SB_DEVICE void sb_set_number(sb_numbers numbers, int64_t at, int64_t value) {
    if (numbers.wide)
        ((int64_t *)numbers.data)[at] = value;
    else
        ((uint32_t *)numbers.data)[at] = (uint32_t)value;
}

typedef struct {
    sb_numbers keys, sources;
    void *spare_keys, *spare_sources, *scratch;
    size_t scratch_size;
    int64_t count, key_count;
    bool sorts;
} sb_gpu_entries;

static inline sb_gpu_entries sb_gpu_entries_of(int64_t count, int64_t key_count, bool wide, bool sorts) {
    return sb_gpu_entries{{NULL, wide}, {NULL, wide}, NULL, NULL, NULL, 0, count, key_count, sorts};
}

/* A reduction of single elements sorts their bits in place of their source numbers. It then reads the source
 * once, in order, and not at random after the sort. */
SB_INLINE bool sb_scatter_sorts_terms(const sb_scatter *scatter) {
    return scatter->options.reduction != SB_SCATTER_ASSIGN && scatter->run_count == 1 &&
           scatter->width == 1 && scatter->type != SB_FLOAT64 && !sb_scatter_is_wide(scatter);
}

/* Takes the memory. Each array of sources lies just behind its keys. */
sb_status sb_gpu_entries_take(sb_call *call, sb_gpu_entries *entries);

/* Afterwards the spare arrays are those that the sorted entries are not in. */
sb_status sb_gpu_entries_sort(sb_call *call, sb_gpu_entries *entries);

/* Locates the entries, sorts them if that was asked for, and sets `counter_count` counters to 0 on the way.
 */
sb_status sb_gpu_entries_fill(sb_call *call, const sb_scatter *scatter, sb_gpu_entries *entries,
                              unsigned long long *counters, int counter_count);

/* The most bytes, up to 16, that every run can be moved in at a time. */
static inline int64_t sb_scatter_alignment(const sb_scatter *scatter) {
    int64_t offsets = sb_scatter_runs_are_dense(scatter) ? scatter->width : 1;
    for (const sb_numbering *numbering : {&scatter->source, &scatter->target})
        offsets |= numbering->count > 1 ? numbering->unit : 0;
    for (int dim = 0; dim < scatter->runs.rank; dim++)
        offsets |= scatter->runs.stride[dim].source | scatter->runs.stride[dim].target;
    int64_t bytes = offsets * scatter->element_size | (intptr_t)scatter->source.data |
                    (intptr_t)scatter->target.data | 16;
    return bytes & -bytes;
}

bool sb_scatter_fits_buckets(const sb_scatter *scatter);

/* The three ways of sb_scatter_cuda. */
sb_status sb_scatter_in_buckets(sb_call *call, const sb_scatter *scatter);
sb_status sb_scatter_assign_cuda(sb_call *call, const sb_scatter *scatter);
sb_status sb_scatter_reduce_cuda(sb_call *call, const sb_scatter *scatter);

#endif
