#include <string.h>

#include "core/parallel.h"
#include "numerics/scatter/pairs.h"
#include "numerics/scatter/strip.h"
#include "numerics/scatter/weighted_fold.h"
#include "numerics/vector/spaced.h"

typedef struct {
    const sb_weighted_scatter *scatter;
    sb_pairs pairs;
    const void *terms; /* sorted */
    sb_source_rows source;
    int level;
} folding;

static void make_pairs(const void *work, int64_t begin, int64_t end) {
    const folding *job = work;
    const uint32_t *keys = job->scatter->entry_keys;
    for (int64_t entry = begin; entry < end; entry++)
        job->pairs.pairs[entry] = (sb_pair){keys[entry], (uint32_t)entry};
}

static void gather_terms(const void *work, int64_t begin, int64_t end) {
    const folding *job = work;
    const sb_narrow_term *terms = job->scatter->entry_terms;
    for (int64_t at = begin; at < end; at++)
        memcpy(&job->pairs.spare[at], &terms[job->pairs.pairs[at].source], sizeof *terms);
}

static void find_begins(const void *work, int64_t key, int64_t end) {
    const folding *job = work;
    for (int64_t at = 0; key < end; key++)
        job->scatter->begins[key] = at = key > 0 ? sb_pairs_skip(&job->pairs, at, (uint32_t)key - 1) : 0;
}

/* Counting is one pass where the radix sort makes several, but it runs on one thread. */
static const void *sort_terms(const sb_call *call, folding *job) {
    const sb_weighted_scatter *scatter = job->scatter;
    int64_t count = scatter->entry_count;
    if (scatter->is_wide || call->threads <= 2 || count == 0)
        return sb_weighted_sort_by_counting(scatter);
    sb_call earlier = sb_weighted_scratch_call(call, scatter);
    job->pairs = sb_pairs_take_for_sort(&earlier, count, scatter->key_count);
    sb_parallel_for(call->threads, count, 1, make_pairs, job);
    sb_pairs_sort(&job->pairs);
    sb_parallel_for(call->threads, count, 2, gather_terms, job);
    sb_parallel_for(call->threads, scatter->key_count + 1, 8, find_begins, job);
    return job->pairs.spare;
}

static void find_long_keys(const void *work, int64_t probe, int64_t end) {
    const sb_weighted_scatter *scatter = work;
    for (; probe < end; probe++)
        scatter->long_keys[probe] = sb_long_key_at(scatter, probe);
}

/* The offsets of up to a vector of positions. True if they are neighbours in memory. */
SB_INLINE bool locate_group(const sb_walk *walk, bool in_target, int64_t first, int count, int64_t *offsets) {
    int last = walk->rank - 1;
    bool in_line = last == 0 || (last > 0 && first % walk->size[last] + count <= walk->size[last]);
    int64_t stride = !in_line ? 0 : in_target ? walk->stride[last].target : walk->stride[last].source;
    for (int i = 0; i < sb_vec_lanes(count); i++)
        if (i > 0 && in_line) {
            offsets[i] = offsets[i - 1] + stride;
        } else {
            sb_offsets both = sb_walk_offsets(walk, first + i);
            offsets[i] = in_target ? both.target : both.source;
        }
    return stride == 1;
}

SB_INLINE void copy_group(sb_type type, const sb_weighted_scatter *scatter, int64_t first, int count) {
    int64_t rows[SB_VEC_WIDTH] = {0}, pitch = sb_weighted_dense_pitch(scatter), step = scatter->step.source;
    bool transposes = locate_group(&scatter->rows, false, first, count, rows);
    for (int64_t column = 0; column < scatter->width; column += SB_VEC_WIDTH) {
        int lanes = sb_vec_lanes(scatter->width - column);
        sb_vec square[SB_VEC_WIDTH];
        if (transposes) {
            for (int i = 0; i < SB_VEC_WIDTH; i++)
                square[i] = sb_vec_read(type, scatter->source,
                                        rows[0] + (column + sb_min(i, lanes - 1)) * step, count);
            sb_vec_transpose(square);
        }
        for (int i = 0; i < count; i++)
            sb_vec_write(
                type, scatter->dense_source, (first + i) * pitch + column, lanes,
                transposes ? square[i]
                           : sb_vec_read_spaced(type, scatter->source, rows[i] + column * step, step, lanes));
    }
}

static void copy_groups(const void *work, int64_t group, int64_t end) {
    const sb_weighted_scatter *scatter = work;
    int64_t rows = sb_walk_count(&scatter->rows);
    for (int64_t first = group * SB_VEC_WIDTH; first < end * SB_VEC_WIDTH; first += SB_VEC_WIDTH)
        SB_WITH_TUNED_TYPE(scatter->type, copy_group, scatter, first, sb_vec_lanes(rows - first));
}

SB_INLINE void fold_vectors(sb_strip strip, sb_type type, const folding *job, sb_chunk chunk, int64_t column,
                            int64_t step, sb_vec *results) {
    const sb_source_rows source = job->source;
    const sb_narrow_term *terms = job->terms;
    const int64_t last = job->scatter->begins[job->scatter->key_count] - 1;
    sb_vec sums[SB_STRIP];
    for (int i = 0; i < strip.vectors; i++)
        sums[i] = sb_vec_splat(0);
    for (int64_t at = chunk.first; at < chunk.first + chunk.count; at++) {
        int64_t ahead = terms[at + SB_STRIP_LOOKAHEAD <= last ? at + SB_STRIP_LOOKAHEAD : at].row;
        if (ahead != SB_NO_NARROW_ROW && step == 1)
            sb_strip_fetch(strip, type, source.data, ahead * source.row_stride + column);
        if (terms[at].row == SB_NO_NARROW_ROW)
            continue;
        sb_vec weight = sb_vec_splat(terms[at].weight);
        int64_t from = terms[at].row * source.row_stride + column * step;
        for (int i = 0; i < strip.vectors; i++) {
            sb_vec row =
                sb_vec_read_spaced(type, source.data, from + sb_strip_column(strip, i), step, strip.lanes);
            sums[i] = sb_vec_fma(weight, row, sums[i]);
        }
    }
    /* The lanes after the last column are not used, but are read. */
    results[(strip.columns - 1) / SB_VEC_WIDTH] = sb_vec_splat(0);
    for (int i = 0; i < strip.vectors; i++)
        sb_vec_store((float *)results + sb_strip_column(strip, i), SB_VEC_WIDTH, sums[i]);
}

/* A matrix times a vector, which is small enough to stay in a cache. */
SB_INLINE float fold_only_column(sb_type type, const folding *job, sb_chunk chunk) {
    const sb_source_rows source = job->source;
    const sb_narrow_term *terms = job->terms;
    float sum = 0;
    for (int64_t at = chunk.first; at < chunk.first + chunk.count; at++)
        if (terms[at].row != SB_NO_NARROW_ROW)
            sum = fmaf(terms[at].weight,
                       (float)sb_real_load(type, source.data, terms[at].row * source.row_stride), sum);
    return sum;
}

SB_INLINE void fold_strip_as(sb_type type, const folding *job, sb_chunk chunk, int64_t column,
                             int64_t columns, sb_vec *results) {
    if (job->scatter->width == 1)
        results[0] = sb_vec_splat(fold_only_column(type, job, chunk));
    else if (job->source.step == 1)
        SB_WITH_STRIP(columns, fold_vectors, type, job, chunk, column, 1, results);
    else
        for (int64_t done = 0; done < columns; done += SB_VEC_WIDTH, results++) {
            sb_strip one = {1, sb_vec_lanes(columns - done), sb_vec_lanes(columns - done)};
            fold_vectors(one, type, job, chunk, column + done, job->source.step, results);
        }
}

static void fold_strip(const folding *job, sb_chunk chunk, int64_t column, int64_t columns, sb_vec *results) {
    SB_WITH_TUNED_TYPE(job->scatter->type, fold_strip_as, job, chunk, column, columns, results);
}

static void fold_slots(const void *work, int64_t slot, int64_t end) {
    const folding *job = work;
    int64_t width = job->scatter->width;
    for (; slot < end; slot++) {
        sb_chunk chunk = sb_chunk_of_slot(job->scatter, slot);
        for (int64_t column = 0; chunk.count > 0 && column < width; column += SB_STRIP_LANES) {
            int64_t columns = sb_min(SB_STRIP_LANES, width - column);
            sb_vec results[SB_STRIP];
            fold_strip(job, chunk, column, columns, results);
            memcpy((float *)job->scatter->slots + slot * width + column, results,
                   (size_t)columns * sizeof(float));
        }
    }
}

/* Writes one vector of columns for each of a group's keys. */
SB_INLINE void write_square(sb_type type, const sb_weighted_scatter *scatter, const int64_t *rows, int count,
                            bool transposes, int64_t column, sb_vec *square) {
    int64_t step = scatter->step.target;
    int lanes = sb_vec_lanes(scatter->width - column);
    if (step == 1 || lanes == 1) {
        for (int i = 0; i < count; i++)
            sb_vec_write(type, scatter->target, rows[i] + column * step, lanes, square[i]);
    } else if (transposes) {
        sb_vec_transpose(square);
        for (int i = 0; i < lanes; i++)
            sb_vec_write(type, scatter->target, rows[0] + (column + i) * step, count, square[i]);
    } else {
        for (int i = 0; i < count; i++) {
            float values[SB_VEC_WIDTH];
            sb_vec_store(values, SB_VEC_WIDTH, square[i]);
            for (int lane = 0; lane < lanes; lane++)
                sb_real_store(type, scatter->target, rows[i] + (column + lane) * step, values[lane]);
        }
    }
}

/* A group is a vector of keys. A long key gets zeros here, and its sums from an upper level. */
static void fold_groups(const void *work, int64_t group, int64_t end) {
    const folding *job = work;
    const sb_weighted_scatter *scatter = job->scatter;
    sb_vec squares[SB_STRIP][SB_VEC_WIDTH] = {0};
    for (int64_t first = group * SB_VEC_WIDTH; first < end * SB_VEC_WIDTH; first += SB_VEC_WIDTH) {
        int count = sb_vec_lanes(scatter->key_count - first);
        int64_t rows[SB_VEC_WIDTH] = {0};
        bool transposes = locate_group(&scatter->keys, true, first, count, rows);
        for (int64_t column = 0; column < scatter->width; column += SB_STRIP_LANES) {
            int64_t columns = sb_min(SB_STRIP_LANES, scatter->width - column),
                    vectors = sb_ceil_div(columns, SB_VEC_WIDTH);
            for (int i = 0; i < count; i++) {
                sb_vec results[SB_STRIP];
                fold_strip(job, sb_chunk_of_key(scatter, first + i), column, columns, results);
                for (int64_t j = 0; j < vectors; j++)
                    squares[j][i] =
                        scatter->takes_mean
                            ? sb_vec_div(results[j],
                                         sb_vec_splat((float)sb_weighted_divisor(scatter, first + i)))
                            : results[j];
            }
            for (int64_t j = 0; j < vectors; j++)
                SB_WITH_TUNED_TYPE(scatter->type, write_square, scatter, rows, count, transposes,
                                   column + j * SB_VEC_WIDTH, squares[j]);
        }
    }
}

static void fold_wide_tasks(const void *work, int64_t task, int64_t end) {
    const folding *job = work;
    for (; task < end; task++)
        for (int64_t column = 0; column < job->scatter->width; column++)
            sb_fold_wide_task(job->scatter, job->terms, task, column);
}

/* sb_fold_upper_task for narrow slots, a vector of columns at a time. */
static void fold_upper_columns(const sb_weighted_scatter *scatter, const sb_upper_task *task,
                               int64_t column) {
    const int64_t width = scatter->width;
    const int lanes = sb_vec_lanes(width - column);
    float *slots = (float *)scatter->slots + column, sums[SB_VEC_WIDTH];
    sb_vec sum = sb_vec_splat(0);
    for (int64_t i = 0; i < task->count - 1; i++)
        sum = sb_vec_add(sum, sb_vec_load(slots + (task->first + i * task->stride) * width, lanes));
    sum = sb_vec_add(sum, sb_vec_load(slots + task->last * width, lanes));
    sb_vec_store(task->is_final ? sums : slots + task->first * width, lanes, sum);
    for (int i = 0; task->is_final && i < lanes; i++)
        sb_weighted_plain_store(scatter, task->key, column + i, sums[i]);
}

static void fold_upper_tasks(const void *work, int64_t number, int64_t end) {
    const folding *job = work;
    const sb_weighted_scatter *scatter = job->scatter;
    for (; number < end; number++) {
        sb_upper_task task = sb_upper_task_of(scatter, job->level, number);
        if (task.count == 0)
            continue;
        if (scatter->is_wide)
            for (int64_t column = 0; column < scatter->width; column++)
                sb_fold_upper_task(SB_FLOAT64, scatter, &task, column);
        else
            for (int64_t column = 0; column < scatter->width; column += SB_VEC_WIDTH)
                fold_upper_columns(scatter, &task, column);
    }
}

sb_status SB_PER_ISA(sb_weighted_sum_simd)(sb_call *call, sb_weighted_scatter *scatter) {
    if (sb_weighted_is_empty(scatter))
        return SB_OK;
    folding job = {.scatter = scatter, .source = sb_weighted_source_rows(scatter)};
    job.terms = scatter->is_sorted ? scatter->entry_terms : sort_terms(call, &job);
    int threads = call->threads;
    int64_t width = scatter->width, keys = scatter->key_count, probes = sb_probe_count(scatter);
    int64_t key_cost = (scatter->entry_count / keys + 1) * (width + 4);
    sb_parallel_for(threads, probes, 128, find_long_keys, scatter);
    if (sb_weighted_copies_source(scatter))
        sb_parallel_for(threads, sb_ceil_div(sb_walk_count(&scatter->rows), SB_VEC_WIDTH),
                        SB_VEC_WIDTH * width, copy_groups, scatter);
    if (scatter->is_wide) {
        sb_parallel_for(threads, 2 * probes + keys, key_cost, fold_wide_tasks, &job);
    } else {
        sb_parallel_for(threads, 2 * probes, SB_SCATTER_CHUNK / 2 * width, fold_slots, &job);
        sb_parallel_for(threads, sb_ceil_div(keys, SB_VEC_WIDTH), SB_VEC_WIDTH * key_cost, fold_groups, &job);
    }
    for (job.level = 1; sb_upper_task_count(scatter, job.level) > 0; job.level++)
        sb_parallel_for(threads, sb_upper_task_count(scatter, job.level), 4 * width, fold_upper_tasks, &job);
    return SB_OK;
}
