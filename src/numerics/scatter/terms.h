/* On the CPU, reads a scatter of single elements as keys and values, a batch of entries at a time. */
#ifndef SB_NUMERICS_SCATTER_TERMS_H
#define SB_NUMERICS_SCATTER_TERMS_H

#include "numerics/real.h"
#include "numerics/scatter/scatter.h"
#include "numerics/vector.h"

/* An entry's source number and key before its indices count, and where those stand. */
typedef struct {
    sb_offsets numbers;
    int64_t index[SB_MAX_RANK];
} sb_entry_place;

SB_INLINE void sb_entry_move(const sb_scatter *scatter, int dim, int64_t steps, sb_entry_place *place) {
    place->numbers.source += steps * scatter->entries.stride[dim].source;
    place->numbers.target += steps * scatter->entries.stride[dim].target;
    for (int i = 0; i < scatter->index_count; i++)
        place->index[i] += steps * scatter->index[i].stride[dim];
}

/* Adds one index's share to the keys, which is right unless a value is out of range: then it returns true. */
SB_INLINE bool sb_add_positions(sb_type type, const sb_scatter_index *index, int64_t wrap, int64_t offset,
                                int64_t step, int64_t count, uint32_t *restrict keys) {
    const char *data = index->data;
    const int64_t last = index->limit - 1;
    const uint32_t key_stride = (uint32_t)index->key_stride;
    uint64_t signs = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t value = sb_load_index(type, data, offset + i * step);
        uint64_t position = (uint64_t)(value + (value < 0 ? wrap : 0));
        signs |= position | ((uint64_t)last - position);
        keys[i] += (uint32_t)position * key_stride;
    }
    return signs >> 63;
}

/* The keys of `count` entries along the last dimension. True if any is dropped. */
SB_INLINE bool sb_read_line_keys(const sb_scatter *scatter, const sb_entry_place *place, int64_t count,
                                 uint32_t *restrict keys) {
    const int last = scatter->entries.rank - 1;
    const uint32_t first_key = (uint32_t)place->numbers.target;
    const uint32_t key_step = (uint32_t)scatter->entries.stride[last].target;
    for (uint32_t i = 0, key = first_key, *to = keys; i < count; i++, key += key_step)
        *to++ = key;
    bool any_outside = false, any_dropped = false;
    for (int i = 0; i < scatter->index_count; i++) {
        const sb_scatter_index *index = &scatter->index[i];
        int64_t wrap = scatter->options.wraps_negative ? index->limit : 0, step = index->stride[last];
        /* The compiler makes vectors of the dense loops. */
        any_outside |= step != 1
                           ? sb_add_positions(index->type, index, wrap, place->index[i], step, count, keys)
                       : index->type == SB_INT64
                           ? sb_add_positions(SB_INT64, index, wrap, place->index[i], 1, count, keys)
                           : sb_add_positions(SB_INT32, index, wrap, place->index[i], 1, count, keys);
    }
    for (int64_t at = 0; any_outside && at < count; at++) {
        int64_t key = place->numbers.target + at * scatter->entries.stride[last].target, position = 0;
        for (int i = 0; i < scatter->index_count && position >= 0; i++) {
            const sb_scatter_index *index = &scatter->index[i];
            int64_t value =
                sb_load_index(index->type, index->data, place->index[i] + at * index->stride[last]);
            position = sb_scatter_position(&scatter->options, value, index->limit);
            key += position * index->key_stride;
        }
        keys[at] = (uint32_t)(position < 0 ? scatter->target.count : key);
        any_dropped |= position < 0;
    }
    return any_dropped;
}

SB_INLINE void sb_read_line_values(sb_type type, const void *source, int64_t offset, int64_t step,
                                   int64_t count, float *restrict values) {
    int64_t i = 0;
    for (; SB_VEC_WIDTH > 1 && step == 1 && i + SB_VEC_WIDTH <= count; i += SB_VEC_WIDTH)
        sb_vec_store(values + i, SB_VEC_WIDTH, sb_vec_read(type, source, offset + i, SB_VEC_WIDTH));
    for (; i < count; i++)
        values[i] = (float)sb_real_load(type, source, offset + i * step);
}

/* Where the next entries' first index and values are likely to stand, and the bytes from one to the next. */
typedef struct {
    uintptr_t index, source;
    int64_t index_step, source_step;
} sb_term_forecast;

SB_INLINE sb_term_forecast sb_forecast_terms(const sb_scatter *scatter, const sb_entry_place *place) {
    const int last = scatter->entries.rank - 1;
    const sb_scatter_index *index = &scatter->index[0];
    const int64_t index_size = index->type == SB_INT64 ? 8 : 4, size = scatter->element_size;
    int64_t source = sb_numbered_offset(&scatter->source, place->numbers.source);
    return (sb_term_forecast){(uintptr_t)index->data + (uintptr_t)(place->index[0] * index_size),
                              (uintptr_t)scatter->source.data + (uintptr_t)(source * size),
                              index->stride[last] * index_size,
                              scatter->entries.stride[last].source * scatter->source.unit * size};
}

/* Lets memory work while the batch before is folded. The guess may lie outside the tensors. */
SB_INLINE void sb_fetch_term(sb_term_forecast next, int64_t entry) {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)(next.index + (uintptr_t)(entry * next.index_step)), 0, 2);
    __builtin_prefetch((const void *)(next.source + (uintptr_t)(entry * next.source_step)), 0, 2);
    // NOLINTEND(performance-no-int-to-ptr)
}

/* Reads `count` entries from `first` on, of a tuned dtype and not wide. True if any is dropped. */
static inline bool sb_read_terms(const sb_scatter *scatter, int64_t first, int64_t count,
                                 uint32_t *restrict keys, float *restrict values, sb_term_forecast *next) {
    const sb_walk *entries = &scatter->entries;
    const int last = entries->rank - 1;
    sb_entry_place place = {{scatter->source.origin, scatter->target.origin}, {0}};
    int64_t at[SB_MAX_RANK] = {0};
    for (int dim = last; dim >= 0; first /= entries->size[dim--])
        sb_entry_move(scatter, dim, at[dim] = first % entries->size[dim], &place);
    bool any_dropped = false;
    for (int64_t done = 0, line; done < count; done += line) {
        line = sb_min(count - done, entries->size[last] - at[last]);
        any_dropped |= sb_read_line_keys(scatter, &place, line, keys + done);
        SB_WITH_TUNED_TYPE(scatter->type, sb_read_line_values, scatter->source.data,
                           sb_numbered_offset(&scatter->source, place.numbers.source),
                           entries->stride[last].source * scatter->source.unit, line, values + done);
        for (int64_t dim = last, steps = line; dim >= 0 && steps > 0; dim--) {
            bool wraps = at[dim] + steps == entries->size[dim];
            steps = wraps ? -at[dim] : steps;
            if (steps != 0)
                sb_entry_move(scatter, (int)dim, steps, &place);
            at[dim] += steps;
            steps = wraps;
        }
    }
    *next = sb_forecast_terms(scatter, &place);
    return any_dropped;
}

#endif
