/* The third way to sum: terms whose destinations depend on data.
 *
 * A destination's terms are listed in the source's row-major order, and cut into chunks of SB_SCATTER_CHUNK.
 * Each chunk is folded from left to right in the working precision: the first from the target's old value,
 * the others from the reduction's identity. While there is more than one result, the results are cut and
 * folded in the same way, each chunk from the identity. So a hot destination is many independent chunks.
 *
 * The source is seen as entries, each with a destination of its own, times a slice that moves with its entry.
 * Which dimensions are which depends on strides, but changes no destination's list, and so no bit. */
#ifndef SB_NUMERICS_SCATTER_SCATTER_H
#define SB_NUMERICS_SCATTER_SCATTER_H

#include <samebits/ops/scatter.h>

#include "core/call.h"
#include "core/isa.h"
#include "core/walk.h"

#define SB_SCATTER_CHUNK 128

/* Numbers the offsets that a tensor's entries can have, compactly: number n is offset base + n * unit. */
typedef struct {
    char *data;
    int64_t base, unit, count;
    int64_t origin; /* the number of offset 0 */
} sb_numbering;

typedef struct {
    const char *data;
    sb_type type;
    int target_dim;
    int64_t limit, key_stride;
    int64_t stride[SB_MAX_RANK]; /* along each dimension of the entries */
} sb_scatter_index;

typedef struct {
    sb_scatter_reduction reduction;
    bool include_target, wraps_negative;
    double alpha;
    sb_index_policy policy;
} sb_scatter_options;

typedef struct {
    sb_scatter_options options;
    sb_type type;
    int element_size;

    /* A target number is called a key. The key `target.count` marks a dropped entry, and sorts last. */
    sb_numbering source, target;
    sb_walk entries; /* in numbers, not offsets; of rank 1 at least */
    int64_t entry_count;
    int index_count;
    sb_scatter_index index[SB_MAX_RANK];
    bool has_rivals; /* false if entries that share a key must also share their source */

    /* A slice is some runs, each of `width` elements. */
    sb_walk runs;
    int64_t run_count, width;
    sb_offsets step;
} sb_scatter;

SB_INLINE int64_t sb_numbered_offset(const sb_numbering *numbering, int64_t number) {
    return numbering->base + number * numbering->unit;
}

SB_INLINE bool sb_scatter_is_empty(const sb_scatter *scatter) {
    return scatter->entry_count == 0 || scatter->run_count == 0 || scatter->width == 0;
}

/* An empty target has keys too, but no old values to read. */
SB_INLINE bool sb_scatter_has_target(const sb_scatter *scatter) {
    for (int i = 0; i < scatter->index_count; i++)
        if (scatter->index[i].limit <= 0)
            return false;
    return true;
}

SB_INLINE bool sb_scatter_runs_are_dense(const sb_scatter *scatter) {
    return scatter->step.source == 1 && scatter->step.target == 1;
}

/* True if entries, keys or source numbers need more than 32 bits. */
SB_INLINE bool sb_scatter_is_wide(const sb_scatter *scatter) {
    return scatter->entry_count > INT32_MAX ||
           sb_max(scatter->target.count, scatter->source.count) >= UINT32_MAX;
}

/* The bits that a sort must look at: `key_count` itself is a key too, that of dropped entries. */
SB_INLINE int sb_key_bits(int64_t key_count) {
    int bits = 1;
    while (key_count >> bits)
        bits++;
    return bits;
}

/* The position that an index value means, or -1 if its entry is dropped. */
SB_INLINE int64_t sb_scatter_position(const sb_scatter_options *options, int64_t value, int64_t limit) {
    if (value < 0 && options->wraps_negative)
        value += limit;
    if ((uint64_t)value < (uint64_t)limit)
        return value;
    return options->policy == SB_INDEX_CLIP && limit > 0 ? sb_clamp(value, 0, limit - 1) : -1;
}

SB_INLINE int64_t sb_scatter_index_value(const sb_scatter *scatter, const sb_scatter_index *index,
                                         int64_t entry) {
    int64_t offset = 0;
    for (int dim = scatter->entries.rank - 1; dim > 0; dim--) {
        int64_t outer = entry / scatter->entries.size[dim];
        offset += (entry - outer * scatter->entries.size[dim]) * index->stride[dim];
        entry = outer;
    }
    return sb_load_index(index->type, index->data, offset + entry * index->stride[0]);
}

/* An entry's source number and key. */
SB_INLINE sb_offsets sb_scatter_locate(const sb_scatter *scatter, int64_t entry) {
    sb_offsets numbers = sb_walk_offsets(&scatter->entries, entry);
    numbers.source += scatter->source.origin;
    numbers.target += scatter->target.origin;
    for (const sb_scatter_index *index = scatter->index; index < scatter->index + scatter->index_count;
         index++) {
        int64_t value = sb_scatter_index_value(scatter, index, entry);
        int64_t position = sb_scatter_position(&scatter->options, value, index->limit);
        if (position < 0) {
            numbers.target = scatter->target.count;
            break;
        }
        numbers.target += position * index->key_stride;
    }
    return numbers;
}

/* Under SB_INDEX_CLIP too an entry can be dropped, as nothing can be clipped into an empty axis. */
SB_INLINE bool sb_scatter_reports_drops(const sb_scatter *scatter) {
    return scatter->options.policy == SB_INDEX_ERROR;
}

/* SB_BAD_INDEX, with a message that names the first bad index; SB_OK if there is none. For the CPU. */
sb_status sb_scatter_check_indices(const sb_scatter *scatter);

/* `problem` is an sb_scatter. The CUDA library exports sb_scatter_cuda. */
sb_kernel sb_scatter_reference, SB_EACH_ISA(sb_scatter_simd);

#endif
