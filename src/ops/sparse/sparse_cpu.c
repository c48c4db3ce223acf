/* The walk through the entries on the CPU, and the references. */
#include <stdatomic.h>

#include "core/parallel.h"
#include "core/search.h"
#include "core/status.h"
#include "numerics/tree/tree.h"
#include "ops/sparse/batches.h"

typedef struct {
    const sb_sparse_problem *problem;
    sb_weighted_scatter *scatter;
    sb_row_product *product;
    atomic_bool *any_bad;
    bool in_batches; /* the references take each entry by itself */
} entry_walk;

static int64_t find_bad_offset(const void *work, int64_t at, int64_t end) {
    while (at < end && !sb_offset_is_bad(work, at))
        at++;
    return at;
}

static sb_status check_offsets(const sb_call *call, const sb_sparse_problem *problem) {
    int64_t at = sb_parallel_search(call->threads, sb_offset_count(problem), 2, find_bad_offset, problem);
    if (at == sb_offset_count(problem))
        return SB_OK;
    return sb_fail(SB_BAD_INDEX,
                   "offsets must rise from 0 to the number of entries, %lld, but offset %lld is %lld",
                   (long long)problem->entry_count, (long long)at,
                   (long long)sb_sparse_offset(problem, sb_compressed_axis(problem), at));
}

static sb_status name_bad_index(const sb_sparse_problem *problem) {
    for (int64_t entry = 0; entry < problem->entry_count; entry++)
        for (int side = 0; side < 2; side++) {
            const sb_sparse_axis *axis = side == 0 ? &problem->rows : &problem->columns;
            if (!axis->is_offsets && sb_axis_position(problem, axis, entry, -1) < 0)
                return sb_fail(SB_BAD_INDEX, "index %lld, of entry %lld, is out of range for a size of %lld",
                               (long long)sb_list_index(&axis->list, entry), (long long)entry,
                               (long long)axis->size);
        }
    return SB_OK;
}

static int64_t find_bad_index(const void *work, int64_t entry, int64_t end) {
    const sb_sparse_axis axis = *(const sb_sparse_axis *)work;
    while (entry < end && (uint64_t)sb_list_index(&axis.list, entry) < (uint64_t)axis.size)
        entry++;
    return entry;
}

/* For a walk that writes outputs as it goes: after a bad index, nothing may have been written. */
static sb_status check_indices_ahead(const sb_call *call, const sb_sparse_problem *problem) {
    const int64_t count = problem->entry_count;
    for (int side = 0; side < 2 && problem->policy == SB_INDEX_ERROR; side++) {
        const sb_sparse_axis *axis = side == 0 ? &problem->rows : &problem->columns;
        if (!axis->is_offsets && sb_parallel_search(call->threads, count, 1, find_bad_index, axis) < count)
            return name_bad_index(problem);
    }
    return SB_OK;
}

static void set_entries(const void *work, int64_t entry, int64_t end) {
    const entry_walk *job = work;
    /* Copies, which the stores cannot alias. */
    const sb_sparse_problem problem = *job->problem;
    const sb_weighted_scatter scatter = *job->scatter;
    sb_sparse_place place = sb_no_place();
    for (int64_t stop; entry < end; entry = stop) {
        stop = sb_min(entry + SB_SPARSE_BATCH, end);
        if (job->in_batches && sb_batch_set_entries(&problem, &scatter, entry, stop - entry, &place))
            continue;
        for (; entry < stop; entry++) {
            sb_sparse_set_entry(&problem, &scatter, entry, &place);
            if (sb_place_is_reported(&problem, place))
                *job->any_bad = true;
        }
    }
}

static void begin_rows(const void *work, int64_t row, int64_t end) {
    const entry_walk *job = work;
    const sb_sparse_problem problem = *job->problem;
    const sb_weighted_scatter scatter = *job->scatter;
    for (; row < end; row++)
        sb_sparse_begin_row(&problem, &scatter, row);
}

static void take_maxima(const void *work, int64_t bag, int64_t end) {
    const entry_walk *job = work;
    for (; bag < end; bag++)
        for (int64_t column = 0; column < job->problem->width; column++)
            sb_bag_maximum(job->problem, job->scatter, bag, column);
}

sb_status sb_sparse_product_with(sb_call *call, const sb_sparse_problem *problem, sb_weighted_step *sum) {
    sb_weighted_scatter scatter = problem->scatter;
    SB_TRY(sb_weighted_take(call, &scatter));
    SB_TRY(sb_workspace_ready(call));
    SB_TRY(check_offsets(call, problem));
    if (problem->row_sizes.data)
        SB_TRY(check_indices_ahead(call, problem));
    atomic_bool any_bad = false;
    entry_walk job = {problem, &scatter, NULL, &any_bad, sum != sb_weighted_sum_reference};
    if (scatter.is_sorted)
        sb_parallel_for(call->threads, problem->rows.size + 1, 4, begin_rows, &job);
    sb_parallel_for(call->threads, problem->entry_count, 4, set_entries, &job);
    if (any_bad)
        return name_bad_index(problem);
    if (problem->mode != SB_BAG_MAX)
        return sum(call, &scatter);
    int64_t bag_cost = (problem->entry_count / sb_max(problem->rows.size, 1) + 1) * problem->width;
    sb_parallel_for(call->threads, problem->rows.size, bag_cost, take_maxima, &job);
    return SB_OK;
}

SB_INLINE void fetch_row(const sb_matrix *matrix, int64_t row, int64_t width) {
    enum { MOST_FETCHED = 8 * SB_CACHE_LINE };
    int64_t size = sb_type_size(matrix->type);
    for (int64_t byte = 0; byte < sb_min(width * size, MOST_FETCHED); byte += SB_CACHE_LINE)
        __builtin_prefetch(matrix->data + row * matrix->row_stride * size + byte);
}

/* False, with nothing written, unless all the entries count. */
static bool sample_batch(const entry_walk *job, int64_t first, int64_t count, sb_sparse_place *place) {
    enum { LOOKAHEAD = 8 };
    const sb_sparse_problem *problem = job->problem;
    const sb_list values = problem->values;
    const sb_matrix by_column = problem->by_column;
    int64_t rows[SB_SPARSE_BATCH], columns[SB_SPARSE_BATCH];
    sb_sparse_place next = *place;
    if (!sb_batch_positions(problem, &problem->rows, first, count, &next.row, rows) ||
        !sb_batch_positions(problem, &problem->columns, first, count, &next.column, columns))
        return false;
    *place = next;
    for (int64_t i = 0; i < count; i++) {
        fetch_row(&by_column, columns[sb_min(i + LOOKAHEAD, count - 1)], problem->width);
        sb_real_store(values.type, values.data, (first + i) * values.stride,
                      job->product(problem, (sb_sparse_place){rows[i], columns[i]}));
    }
    return true;
}

static void sample_entries(const void *work, int64_t entry, int64_t end) {
    const entry_walk *job = work;
    const sb_sparse_problem *problem = job->problem;
    const sb_list *values = &problem->values;
    sb_sparse_place place = sb_no_place();
    for (int64_t stop; entry < end; entry = stop) {
        stop = sb_min(entry + SB_SPARSE_BATCH, end);
        if (job->in_batches && sample_batch(job, entry, stop - entry, &place))
            continue;
        for (; entry < stop; entry++) {
            place = sb_place_of(problem, entry, place);
            sb_real_store(values->type, values->data, entry * values->stride,
                          sb_place_counts(problem, place) ? job->product(problem, place) : 0);
        }
    }
}

sb_status sb_sampled_product_with(sb_call *call, const sb_sparse_problem *problem, sb_row_product *product) {
    SB_TRY(check_offsets(call, problem));
    SB_TRY(check_indices_ahead(call, problem));
    sb_parallel_for(call->threads, problem->entry_count, problem->width + 8, sample_entries,
                    &(entry_walk){problem, NULL, product, NULL, product != sb_row_product_reference});
    return SB_OK;
}

double sb_row_product_reference(const sb_sparse_problem *problem, sb_sparse_place place) {
    const sb_matrix *left = &problem->by_row, *right = &problem->by_column;
    sb_type type = left->type;
    sb_tree_lanes lanes = {{0}};
    for (int64_t i = 0; i < problem->width; i++) {
        double a = sb_real_load(type, left->data, place.row * left->row_stride + i * left->step);
        double b = sb_real_load(type, right->data, place.column * right->row_stride + i * right->step);
        sb_tree_add(type, &lanes, (int)(i % SB_TREE_LANES), sb_round(type, a * b));
    }
    return sb_tree_fold(type, &lanes);
}

sb_status sb_sparse_product_reference(sb_call *call, const void *problem) {
    return sb_sparse_product_with(call, problem, sb_weighted_sum_reference);
}

sb_status sb_sampled_product_reference(sb_call *call, const void *problem) {
    return sb_sampled_product_with(call, problem, sb_row_product_reference);
}
