/* The weighted scatter's memory on the CPU, and its reference. */
#include <string.h>

#include "numerics/scatter/fold.h"
#include "numerics/scatter/pairs.h"
#include "numerics/scatter/weighted_fold.h"

_Static_assert(1 << SB_CHUNK_BITS == SB_SCATTER_CHUNK, "levels are counted in bits");

sb_status sb_weighted_take(sb_call *call, sb_weighted_scatter *scatter) {
    sb_weighted_take_shared(call, scatter);
    if (scatter->is_sorted)
        return SB_OK;
    int64_t count = scatter->entry_count;
    scatter->entry_keys =
        sb_workspace_take(call, count, scatter->is_wide ? sizeof(uint64_t) : sizeof(uint32_t));
    /* The reference keeps its sorted terms here, and a narrow term is as large as a pair. */
    scatter->scratch = scatter->is_wide ? sb_workspace_take(call, count, sizeof(sb_wide_term))
                                        : sb_pairs_take_for_sort(call, count, scatter->key_count).pairs;
    return SB_OK;
}

static int64_t key_of_entry(const sb_weighted_scatter *scatter, int64_t entry) {
    return sb_load_index(scatter->is_wide ? SB_INT64 : SB_INT32, scatter->entry_keys, entry);
}

const void *sb_weighted_sort_by_counting(const sb_weighted_scatter *scatter) {
    int64_t *begins = memset(scatter->begins, 0, (size_t)(scatter->key_count + 1) * sizeof *begins);
    size_t size = sb_weighted_term_size(scatter);
    for (int64_t entry = 0; entry < scatter->entry_count; entry++)
        begins[key_of_entry(scatter, entry)]++;
    for (int64_t key = 1; key <= scatter->key_count; key++)
        begins[key] += begins[key - 1];
    for (int64_t entry = scatter->entry_count - 1; entry >= 0; entry--)
        memcpy((char *)scatter->scratch + (size_t)--begins[key_of_entry(scatter, entry)] * size,
               (const char *)scatter->entry_terms + (size_t)entry * size, size);
    return scatter->scratch;
}

static void sum_key(const sb_weighted_scatter *scatter, const void *terms, int64_t key, double *results) {
    int64_t begin = scatter->begins[key], end = scatter->begins[key + 1];
    for (int64_t column = 0; column < scatter->width; column++) {
        double sum = 0;
        int64_t chunks = 0;
        for (int64_t first = begin; first < end; first += SB_SCATTER_CHUNK) {
            sum =
                sb_weighted_plain_chunk(scatter, terms, first, sb_min(SB_SCATTER_CHUNK, end - first), column);
            if (end - begin > SB_SCATTER_CHUNK)
                results[chunks++] = sum;
        }
        if (chunks > 0)
            sum = sb_fold_in_chunks(scatter->type, SB_SCATTER_SUM, 1, 0, results, chunks);
        sb_weighted_plain_store(scatter, key, column, sum);
    }
}

sb_status sb_weighted_sum_reference(sb_call *call, sb_weighted_scatter *scatter) {
    (void)call;
    if (sb_weighted_is_empty(scatter))
        return SB_OK;
    const void *terms = scatter->is_sorted ? scatter->entry_terms : sb_weighted_sort_by_counting(scatter);
    /* There are two slots, of a float at least, for each chunk. */
    for (int64_t key = 0; key < scatter->key_count; key++)
        sum_key(scatter, terms, key, scatter->slots);
    return SB_OK;
}
