#include <stdatomic.h>

#include "core/parallel.h"
#include "core/status.h"
#include "numerics/scatter/fold.h"
#include "numerics/scatter/pairs.h"
#include "numerics/scatter/strip.h"
#include "numerics/scatter/tally.h"

typedef struct {
    const sb_scatter *scatter;
    sb_pairs sorted;
    int64_t kept; /* entries that were not dropped */
    void *slots;
    sb_segment *long_segments;
    _Atomic int64_t *long_count;
    sb_fold_task *tasks;
    int64_t task_count;
    int level;
} folding;

/* Where a task reads and writes, at one column of one run. */
typedef struct {
    int64_t source, target, slot;
} column_offsets;

SB_INLINE void fold_entries(sb_type type, sb_scatter_reduction reduction, const folding *job,
                            const sb_fold_task *task, int64_t offset, sb_strip strip, sb_vec *results) {
    const sb_numbering source = job->scatter->source;
    const sb_pair *pairs = job->sorted.pairs;
    const sb_vec alpha = sb_vec_splat((float)job->scatter->options.alpha);
    const int64_t last = job->kept - 1;
    for (int64_t at = task->first; at < task->first + task->count; at++) {
        int64_t ahead =
            sb_numbered_offset(&source, pairs[sb_min(at + SB_STRIP_LOOKAHEAD, last)].source) + offset;
        sb_strip_fetch(strip, type, source.data, ahead);
        int64_t from = sb_numbered_offset(&source, pairs[at].source) + offset;
        for (int i = 0; i < strip.vectors; i++) {
            sb_vec terms = sb_vec_read(type, source.data, from + sb_strip_column(strip, i), strip.lanes);
            results[i] = sb_vec_fold(reduction, alpha, results[i], terms);
        }
    }
}

SB_INLINE void fold_vectors(sb_strip strip, sb_type type, const folding *job, const sb_fold_task *task,
                            column_offsets at) {
    const int vectors = strip.vectors, lanes = strip.lanes;
    const sb_scatter *scatter = job->scatter;
    sb_scatter_reduction reduction = scatter->options.reduction;
    sb_vec results[SB_STRIP];
    for (int64_t i = 0; i < vectors; i++)
        results[i] = task->starts_from_target ? sb_vec_read(type, scatter->target.data,
                                                            at.target + sb_strip_column(strip, i), lanes)
                                              : sb_vec_splat(sb_reduction_identity(reduction));
    if (job->level > 0) {
        for (int64_t slot = task->first; slot < task->first + task->count; slot++)
            for (int64_t i = 0; i < vectors; i++) {
                int64_t from = sb_slot_offset(scatter, slot, 0) + at.slot + sb_strip_column(strip, i);
                sb_vec terms = sb_vec_read(SB_FLOAT32, job->slots, from, lanes);
                results[i] = sb_vec_fold(reduction, sb_vec_splat(1), results[i], terms);
            }
    } else if (sb_reduction_adds(reduction)) {
        fold_entries(type, SB_SCATTER_SUM, job, task, at.source, strip, results);
    } else {
        fold_entries(type, reduction, job, task, at.source, strip, results);
    }
    for (int64_t i = 0; i < vectors; i++) {
        if (task->is_final && reduction == SB_SCATTER_MEAN)
            results[i] = sb_vec_div(results[i], sb_vec_splat((float)task->slot_or_terms));
        if (task->is_final)
            sb_vec_write(type, scatter->target.data, at.target + sb_strip_column(strip, i), lanes,
                         results[i]);
        else
            sb_vec_store((float *)job->slots + sb_slot_offset(scatter, task->slot_or_terms, 0) + at.slot +
                             sb_strip_column(strip, i),
                         lanes, results[i]);
    }
}

static void fold_float64(const folding *job, const sb_fold_task *task, column_offsets at, int64_t columns) {
    const sb_scatter *scatter = job->scatter;
    sb_scatter_reduction reduction = scatter->options.reduction;
    double *slots = job->slots, *target = (double *)scatter->target.data + at.target, results[SB_STRIP_LANES];
    double alpha = job->level > 0 ? 1 : scatter->options.alpha;
    for (int64_t i = 0; i < columns; i++)
        results[i] = task->starts_from_target ? target[i] : sb_reduction_identity(reduction);
    for (int64_t next = task->first; next < task->first + task->count; next++) {
        const double *terms = job->level > 0
                                  ? slots + sb_slot_offset(scatter, next, 0) + at.slot
                                  : (const double *)scatter->source.data + at.source +
                                        sb_numbered_offset(&scatter->source, job->sorted.pairs[next].source);
        for (int64_t i = 0; i < columns; i++)
            results[i] = sb_real_fold(SB_FLOAT64, reduction, alpha, results[i], terms[i]);
    }
    bool divides = task->is_final && reduction == SB_SCATTER_MEAN;
    double *to = task->is_final ? target : slots + sb_slot_offset(scatter, task->slot_or_terms, 0) + at.slot;
    for (int64_t i = 0; i < columns; i++)
        to[i] = sb_canonical_double(divides ? results[i] / (double)task->slot_or_terms : results[i]);
}

SB_INLINE void fold_columns(sb_type type, const folding *job, const sb_fold_task *task, column_offsets at,
                            int64_t columns) {
    SB_WITH_STRIP(columns, fold_vectors, type, job, task, at);
}

static void fold_task(const folding *job, const sb_fold_task *task, int64_t run, sb_offsets of_run) {
    const sb_scatter *scatter = job->scatter;
    int64_t target = sb_numbered_offset(&scatter->target, task->key) + of_run.target;
    int64_t at_once = sb_scatter_runs_are_dense(scatter) ? SB_STRIP_LANES : 1;
    for (int64_t column = 0; column < scatter->width; column += at_once) {
        column_offsets at = {of_run.source + column * scatter->step.source,
                             target + column * scatter->step.target,
                             sb_slot_offset(scatter, 0, run) + column};
        int64_t columns = sb_min(at_once, scatter->width - column);
        if (scatter->type == SB_FLOAT64)
            fold_float64(job, task, at, columns);
        else
            SB_WITH_TUNED_TYPE(scatter->type, fold_columns, job, task, at, columns);
    }
}

/* Items count through [runs, sorted entries]. A range takes the segments that begin in it: it folds the
 * short ones, and lists the long ones. */
static void fold_short_segments(const void *work, int64_t item, int64_t end_item) {
    const folding *job = work;
    const sb_pair *pairs = job->sorted.pairs;
    for (int64_t run = item / job->kept; run * job->kept < end_item; run++) {
        int64_t at = sb_max(item - run * job->kept, 0), end = sb_min(end_item - run * job->kept, job->kept);
        sb_offsets of_run = sb_walk_offsets(&job->scatter->runs, run);
        if (at > 0)
            at = sb_pairs_skip(&job->sorted, at, pairs[at - 1].key);
        while (at < end) {
            sb_segment segment = {.key = pairs[at].key, .begin = at};
            while (at < job->kept && pairs[at].key == segment.key && at - segment.begin <= SB_SCATTER_CHUNK)
                at++;
            if (at - segment.begin > SB_SCATTER_CHUNK)
                at = sb_pairs_skip(&job->sorted, at, (uint32_t)segment.key);
            segment.length = at - segment.begin;
            if (segment.length <= SB_SCATTER_CHUNK) {
                sb_fold_task task = sb_fold_task_of(job->scatter, segment, 0, 0);
                fold_task(job, &task, run, of_run);
            } else if (run == 0) {
                job->long_segments[atomic_fetch_add(job->long_count, 1)] = segment;
            }
        }
    }
}

static void fold_listed_tasks(const void *work, int64_t begin, int64_t end) {
    const folding *job = work;
    for (int64_t item = begin; item < end; item++) {
        int64_t run = item / job->task_count;
        fold_task(job, &job->tasks[item % job->task_count], run, sb_walk_offsets(&job->scatter->runs, run));
    }
}

static void fold_long_segments(folding *job) {
    const sb_scatter *scatter = job->scatter;
    int64_t count = *job->long_count;
    for (int64_t i = 0, slot = 0; i < count; i++) {
        job->long_segments[i].slot = slot;
        slot += sb_slots_for(job->long_segments[i].length);
    }
    for (job->level = 0; count > 0 && sb_chunks_at_level(job->kept, job->level) > 0; job->level++) {
        job->task_count = 0;
        for (const sb_segment *segment = job->long_segments; segment < job->long_segments + count; segment++)
            for (int64_t chunk = 0; chunk < sb_chunks_at_level(segment->length, job->level); chunk++)
                job->tasks[job->task_count++] = sb_fold_task_of(scatter, *segment, job->level, chunk);
        sb_parallel_for(job->sorted.threads, scatter->run_count * job->task_count,
                        SB_SCATTER_CHUNK * scatter->width, fold_listed_tasks, job);
    }
}

sb_status SB_PER_ISA(sb_scatter_simd)(sb_call *call, const void *problem) {
    const sb_scatter *scatter = problem;
    if (sb_scatter_is_empty(scatter))
        return SB_OK;
    if (sb_scatter_is_wide(scatter))
        return SB_UNSUPPORTED;
    if (sb_scatter_suits_tallies(scatter))
        return SB_PER_ISA(sb_scatter_by_tallies)(call, scatter);
    _Atomic int64_t long_count = 0;
    folding job = {.scatter = scatter, .sorted = sb_pairs_take(call, scatter), .long_count = &long_count};
    bool assigns = scatter->options.reduction == SB_SCATTER_ASSIGN;
    if (!assigns) {
        job.slots = sb_take_slots(call, scatter);
        job.long_segments =
            sb_workspace_take(call, scatter->entry_count / SB_SCATTER_CHUNK, sizeof(sb_segment));
        job.tasks = sb_workspace_take(call, sb_most_long_chunks(scatter->entry_count), sizeof(sb_fold_task));
    }
    SB_TRY(sb_workspace_ready(call));
    SB_TRY(sb_pairs_locate(&job.sorted));
    if (assigns) {
        sb_pairs_assign(&job.sorted);
    } else if (!SB_PER_ISA(sb_pairs_fold_unsorted)(&job.sorted)) {
        job.kept = sb_pairs_sort(&job.sorted);
        sb_parallel_for(call->threads, scatter->run_count * job.kept, scatter->width + 4, fold_short_segments,
                        &job);
        fold_long_segments(&job);
    }
    return SB_OK;
}
