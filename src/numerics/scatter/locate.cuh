/* Keys and source numbers of a scatter that is not wide, several entries at a time, so that all the loads of
 * an index are in flight together. */
#ifndef SB_NUMERICS_SCATTER_LOCATE_CUH
#define SB_NUMERICS_SCATTER_LOCATE_CUH

#include "core/divisor.cuh"
#include "numerics/scatter/scatter.h"
#include "numerics/scatter/tile.cuh"
#include "numerics/vector.h"

typedef struct {
    sb_scatter scatter;
    sb_divisor size[SB_MAX_RANK];
    uint32_t *status_word;
} sb_locator;

static inline sb_locator sb_locator_of(const sb_call *call, const sb_scatter *scatter) {
    sb_locator locator = {*scatter, {}, call->status_word};
    for (int dim = 0; dim < scatter->entries.rank; dim++)
        locator.size[dim] = sb_divisor_of(scatter->entries.size[dim]);
    return locator;
}

template <int Count, typename Number, typename Stride>
SB_DEVICE void sb_walk_entries(const sb_locator *locator, const uint32_t *entries, int64_t origin,
                               Stride stride, Number *numbers) {
    uint32_t rest[Count];
    SB_UNROLL
    for (int i = 0; i < Count; i++) {
        rest[i] = entries[i];
        numbers[i] = (Number)origin;
    }
#pragma unroll 1
    for (int dim = locator->scatter.entries.rank - 1; dim > 0; dim--) {
        SB_UNROLL
        for (int i = 0; i < Count; i++) {
            uint32_t outer = sb_quotient(rest[i], &locator->size[dim]);
            numbers[i] += (rest[i] - outer * (uint32_t)locator->size[dim].value) * (Number)stride(dim);
            rest[i] = outer;
        }
    }
    SB_UNROLL
    for (int i = 0; i < Count; i++)
        numbers[i] += rest[i] * (Number)stride(0);
}

/* Numbers are worked out modulo 2^32. True if an entry is dropped. */
template <int Count>
SB_DEVICE bool sb_locate_keys(const sb_locator *locator, const uint32_t *entries, uint32_t *keys) {
    const sb_scatter *scatter = &locator->scatter;
    auto key_stride = [&](int dim) { return scatter->entries.stride[dim].target; };
    sb_walk_entries<Count>(locator, entries, scatter->target.origin, key_stride, keys);
    unsigned dropped = 0;
#pragma unroll 1
    for (int which = 0; which < scatter->index_count; which++) {
        const sb_scatter_index *index = &scatter->index[which];
        auto stride = [&](int dim) { return index->stride[dim]; };
        int64_t values[Count];
        sb_walk_entries<Count>(locator, entries, 0, stride, values);
        if (index->type == SB_INT64) {
            SB_UNROLL
            for (int i = 0; i < Count; i++)
                values[i] = __ldg((const int64_t *)index->data + values[i]);
        } else {
            SB_UNROLL
            for (int i = 0; i < Count; i++)
                values[i] = __ldg((const int32_t *)index->data + values[i]);
        }
        bool all_inside = true;
        SB_UNROLL
        for (int i = 0; i < Count; i++)
            all_inside &= (uint64_t)values[i] < (uint64_t)index->limit;
        if (!all_inside) {
            SB_UNROLL
            for (int i = 0; i < Count; i++) {
                values[i] = sb_scatter_position(&scatter->options, values[i], index->limit);
                dropped |= (values[i] < 0) << i;
            }
        }
        SB_UNROLL
        for (int i = 0; i < Count; i++)
            keys[i] += (uint32_t)values[i] * (uint32_t)index->key_stride;
    }
    SB_UNROLL
    for (int i = 0; dropped && i < Count; i++)
        keys[i] = dropped >> i & 1 ? (uint32_t)scatter->target.count : keys[i];
    return dropped;
}

/* Turns source numbers into the bits of their elements. */
SB_DEVICE void sb_load_terms(const sb_scatter *scatter, uint32_t *sources) {
    const sb_numbering *source = &scatter->source;
    if (scatter->element_size == 4) {
        SB_EACH_HELD(i) {
            sources[i] = __ldg((const uint32_t *)source->data + sb_numbered_offset(source, sources[i]));
        }
    } else {
        SB_EACH_HELD(i) {
            sources[i] = __ldg((const uint16_t *)source->data + sb_numbered_offset(source, sources[i]));
        }
    }
}

/* One store for a block, as the word may be across the bus. */
SB_DEVICE void sb_report_drops(const sb_locator *locator, bool any_dropped) {
    if (__syncthreads_or(any_dropped) && threadIdx.x == 0 && sb_scatter_reports_drops(&locator->scatter))
        *locator->status_word = SB_BAD_INDEX;
}

/* Past the end, the last entry is located again. True if one of the thread's entries is dropped. */
SB_DEVICE bool sb_locate_tile(const sb_locator *locator, uint32_t tile, bool wants_terms, uint32_t *keys,
                              uint32_t *sources) {
    const sb_scatter *scatter = &locator->scatter;
    uint32_t entries[SB_HELD];
    SB_EACH_HELD(i) {
        entries[i] = min(tile * SB_TILE + sb_held_place(i), (uint32_t)scatter->entry_count - 1);
    }
    auto source_stride = [&](int dim) { return scatter->entries.stride[dim].source; };
    sb_walk_entries<SB_HELD>(locator, entries, scatter->source.origin, source_stride, sources);
    if (wants_terms)
        sb_load_terms(scatter, sources);
    return sb_locate_keys<SB_HELD>(locator, entries, keys);
}

#endif
