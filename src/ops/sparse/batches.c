#include "ops/sparse/batches.h"

SB_INLINE bool read_list(sb_type type, const sb_sparse_axis *axis, int64_t first, int64_t count,
                         int64_t *restrict positions) {
    const sb_sparse_axis own = *axis;
    bool all_count = true;
    for (int64_t i = 0; i < count; i++) {
        positions[i] = sb_load_index(type, own.list.data, (first + i) * own.list.stride);
        all_count &= ((uint64_t)positions[i] < (uint64_t)own.size) & (positions[i] != own.padding);
    }
    return all_count;
}

bool sb_batch_positions(const sb_sparse_problem *problem, const sb_sparse_axis *axis, int64_t first,
                        int64_t count, int64_t *guess, int64_t *positions) {
    if (!axis->is_offsets)
        return axis->list.type == SB_INT64 ? read_list(SB_INT64, axis, first, count, positions)
                                           : read_list(SB_INT32, axis, first, count, positions);
    int64_t position = *guess;
    for (int64_t i = 0; i < count;) {
        position = sb_axis_position(problem, axis, first + i, position);
        if (position < 0 || position == axis->padding)
            return false;
        int64_t end = position + 1 < axis->size ? sb_list_index(&axis->list, position + 1) - first : count;
        for (end = sb_min(end, count); i < end; i++)
            positions[i] = position;
    }
    *guess = position;
    return true;
}

SB_INLINE void set_terms(sb_type type, sb_list values, int64_t first, int64_t count, const int64_t *columns,
                         sb_narrow_term *restrict terms) {
    for (int64_t i = 0; i < count; i++) {
        float weight = values.data ? (float)sb_real_load(type, values.data, (first + i) * values.stride) : 1;
        terms[first + i] = (sb_narrow_term){(int32_t)columns[i], weight};
    }
}

bool sb_batch_set_entries(const sb_sparse_problem *problem, const sb_weighted_scatter *scatter, int64_t first,
                          int64_t count, sb_sparse_place *place) {
    const sb_list entry_rows = problem->entry_rows;
    const bool needs_rows = !scatter->is_sorted || entry_rows.data;
    int64_t rows[SB_SPARSE_BATCH] = {0}, columns[SB_SPARSE_BATCH];
    sb_sparse_place next = *place;
    if (scatter->is_wide || problem->column_sizes.data ||
        !sb_batch_positions(problem, &problem->columns, first, count, &next.column, columns) ||
        (needs_rows && !sb_batch_positions(problem, &problem->rows, first, count, &next.row, rows)))
        return false;
    *place = next;
    if (problem->values.type == SB_FLOAT32)
        set_terms(SB_FLOAT32, problem->values, first, count, columns, scatter->entry_terms);
    else
        set_terms(problem->values.type, problem->values, first, count, columns, scatter->entry_terms);
    uint32_t *keys = scatter->is_sorted ? NULL : scatter->entry_keys;
    for (int64_t i = 0; keys && i < count; i++)
        keys[first + i] = (uint32_t)rows[i];
    for (int64_t i = 0; entry_rows.data && i < count; i++)
        sb_sparse_store_index(entry_rows.type, entry_rows.data, (first + i) * entry_rows.stride, rows[i]);
    return true;
}
