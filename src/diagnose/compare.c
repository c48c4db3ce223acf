#include "diagnose/compare.h"

#include <stdlib.h>

#include "diagnose/ranks.h"

void sb_free_pair(sb_pair *pair) {
    sb_free_trace(pair->runs[0]);
    sb_free_trace(pair->runs[1]);
    *pair = (sb_pair){0};
}

const sb_checkpoint *sb_find_new_difference(sb_trace *growing, const sb_trace *other) {
    const sb_checkpoint *earliest = NULL;
    for (size_t i = 0; i < growing->series.count; i++)
        for (sb_series *series = &growing->series.items[i]; series->watched < series->points.count;) {
            const sb_checkpoint *own = &series->points.items[series->watched++];
            const sb_checkpoint *match = sb_matching_checkpoint(other, growing, series, own);
            if (match && !sb_same_bits(own->digest, match->digest) &&
                (!earliest || own->time < earliest->time))
                earliest = own;
        }
    return earliest;
}

bool sb_needs_ops(const sb_trace *run) {
    return !run->steps && (!run->has_outputs || sb_first_site_of(run, "unseen-updates"));
}

static bool describe_ending(const sb_trace *run, sb_text *text) {
    int status = run->end.status;
    if (status < 0)
        sb_append(text, "was killed by signal %d (%s)", -status, strsignal(-status));
    else if (run->end.ending == SB_CRASHED && status)
        sb_append(text, "failed, with exit status %d", status);
    else if (run->end.ending == SB_CRASHED)
        sb_append(text, "could not go on");
    else if (run->end.ending == SB_CUT_OFF || run->end.ending == SB_NOT_ENDED)
        sb_append(text, "was cut off before its end");
    else
        return false;
    if (run->end.ending == SB_CRASHED)
        sb_describe_lost_ranks(run, ": ", text);
    return true;
}

/* A shell script may hide that from the exit status. A pool's workers are killed as a matter of course. */
static bool describe_lost_process(const sb_trace *run, sb_text *text) {
    if (sb_describe_lost_ranks(run, "lost a process: ", text))
        return true;
    for (size_t i = 0; i < run->files.count; i++) {
        const sb_trace_file *file = &run->files.items[i];
        bool had_to_end = run->end.ending == SB_FINISHED && (file->must_end || file->has_own_checkpoints ||
                                                             (sb_is_lead(run, file) && file->has_own_ops));
        if (file->end.ending == SB_CRASHED)
            sb_append(text, "had a process that failed, with exit status %d", file->end.status);
        else if (!file->end.ending && had_to_end)
            sb_append(text, "had a process that was killed, or whose trace could not be written to its end");
        else
            continue;
        return true;
    }
    return false;
}

bool sb_describe_trouble_of_part(const sb_trace *run, sb_text *text) {
    if (*run->damage)
        sb_append(text, "has a damaged trace: %s", run->damage);
    else if (describe_ending(run, text) || describe_lost_process(run, text))
        return true;
    else if (sb_first_site_of(run, "nan-weights"))
        sb_append(text, "has weights that are NaN, and those would agree whatever came before");
    else if (run->has_unreadable_weights)
        sb_append(text, "has weights of a kind that samebits cannot read");
    else if (!run->steps && sb_first_site_of(run, "session"))
        sb_append(text, "computed in a tf.compat.v1.Session, which samebits cannot see into");
    else if (run->has_initial_weights && !run->has_changed_weights)
        sb_append(text, "took no step that changed its weights");
    else if (sb_needs_ops(run) && !run->op_count)
        sb_append(text, "recorded nothing: %s",
                  run->level == SB_LEVEL_STEP
                      ? "no model was trained or evaluated (--level op needs none)"
                      : "no Python process of it computed anything with PyTorch or JAX, or "
                        "with TensorFlow outside a session");
    else
        return false;
    return true;
}

bool sb_describe_trouble(const sb_trace *run, sb_text *text) {
    int missing = sb_missing_rank(run);
    if (missing < 0 || *run->damage || run->end.ending == SB_CRASHED)
        return sb_describe_trouble_of_part(run, text);
    sb_append(text,
              "has no trace of rank %d, one of %d. For ranks that other commands start, run each under "
              "samebits check --meet, or under samebits record and give samebits diff the folder that holds "
              "all their traces",
              missing, run->rank_count);
    return true;
}

/* Whether what this run lacks of a lane of `other` is known never to have happened in it. */
static bool has_whole_lane(const sb_trace *run, const sb_trace *other, uint64_t id) {
    if (*run->damage || (run->end.ending != SB_FINISHED && run->end.ending != SB_STOPPED))
        return false;
    const sb_lane *lane = sb_matching_lane(run, other, id);
    if (!lane)
        return run->end.ending == SB_FINISHED && (run->checkpoint_count || run->op_count) &&
               sb_missing_rank(run) < 0;
    const sb_trace_file *file = &run->files.items[lane->file];
    bool is_main = lane->id == file->lane;
    if (run->end.ending == SB_STOPPED)
        return is_main && file->end.ending == SB_STOPPED;
    return file->end.ending == SB_FINISHED || (!is_main && !file->end.ending);
}

/* Whether it is a difference if `in` lacks a checkpoint of this series of `from`. */
static bool must_match(const sb_trace *in, const sb_trace *from, const sb_series *series) {
    /* An evaluation that is due by the clock changes no training. */
    bool is_optional = series->kind == SB_OUTPUTS && from->steps;
    return !is_optional && has_whole_lane(in, from, series->lane);
}

static bool is_earlier(sb_difference a, sb_difference b) {
    if (a.step != b.step)
        return a.step < b.step;
    /* In a run that went on for longer, a further step says more than the last model. */
    if ((a.kind == SB_FINAL_MODEL) != (b.kind == SB_FINAL_MODEL))
        return b.kind == SB_FINAL_MODEL;
    if (a.in[0] && b.in[0])
        return a.in[0]->time < b.in[0]->time;
    return a.kind < b.kind;
}

static void note_if_different(void *context, const sb_series *series, const sb_checkpoint *first,
                              const sb_checkpoint *second) {
    if (first && second && sb_same_bits(first->digest, second->digest))
        return;
    sb_pair *pair = context;
    const sb_checkpoint *either = first ? first : second;
    sb_difference added = {{first, second}, series->lane, either->step, series->kind};
    if (first && second && second->step > first->step)
        added.step = second->step;
    size_t at = pair->difference_count;
    pair->difference_count += at < SB_MAX_DIFFERENCES;
    for (; at > 0 && is_earlier(added, pair->differences[at - 1]); at--)
        if (at < SB_MAX_DIFFERENCES)
            pair->differences[at] = pair->differences[at - 1];
    if (at < SB_MAX_DIFFERENCES)
        pair->differences[at] = added;
}

static void visit_series(const sb_pair *pair, int side, const sb_series *series, sb_match_visitor *visit,
                         void *context) {
    const sb_trace *own = pair->runs[side], *other = pair->runs[!side];
    bool is_needed = must_match(other, own, series);
    for (size_t i = 0; i < series->points.count; i++) {
        const sb_checkpoint *point = &series->points.items[i];
        const sb_checkpoint *match = sb_matching_checkpoint(other, own, series, point);
        if (match ? side == 0 : is_needed)
            visit(context, series, side ? NULL : point, side ? point : match);
    }
}

void sb_visit_matches(const sb_pair *pair, sb_match_visitor *visit, void *context) {
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < pair->runs[side]->series.count; i++)
            if (pair->runs[side]->series.items[i].kind != SB_CARRIED)
                visit_series(pair, side, &pair->runs[side]->series.items[i], visit, context);
}

static bool has_other_ops(const sb_trace *own, const sb_trace *other) {
    for (size_t i = 0; i < own->lanes.count; i++) {
        const sb_lane *lane = &own->lanes.items[i], *match = sb_matching_lane(other, own, lane->id);
        size_t shared = match ? (size_t)sb_min((int64_t)lane->ops.count, (int64_t)match->ops.count) : 0;
        for (size_t at = 0; at < shared; at++)
            if (lane->ops.items[at].result != match->ops.items[at].result)
                return true;
        /* A loader's workers run ahead, by as much as time allows. */
        const sb_trace_file *file = &own->files.items[lane->file];
        if (shared < lane->ops.count && lane->id == file->lane && sb_is_lead(own, file) &&
            has_whole_lane(other, own, lane->id))
            return true;
    }
    return false;
}

static bool describe_mismatch(const sb_trace *first, const sb_trace *second, sb_text *text) {
    if (first->level && second->level && first->level != second->level)
        sb_append(text, "was recorded at another --level than the first, and tracing ops can change bits");
    else if (first->numerics_version && second->numerics_version &&
             first->numerics_version != second->numerics_version)
        sb_append(text,
                  "has digests of numerics version %u, which cannot be compared with those of version %u",
                  second->numerics_version, first->numerics_version);
    else
        return false;
    return true;
}

void sb_compare(sb_pair *pair) {
    const sb_trace *first = pair->runs[0], *second = pair->runs[1];
    *pair = (sb_pair){.runs = {pair->runs[0], pair->runs[1]}, .verdict = SB_TROUBLE, .troubled_run = 1};
    sb_text trouble = sb_text_in(pair->trouble, sizeof pair->trouble);
    if (describe_mismatch(first, second, &trouble))
        return;
    pair->is_judged_by_ops = sb_needs_ops(first) && sb_needs_ops(second);
    sb_visit_matches(pair, note_if_different, pair);
    if (pair->difference_count ||
        (pair->is_judged_by_ops && (has_other_ops(first, second) || has_other_ops(second, first))))
        pair->verdict = SB_DIFFERS;
    else if (sb_describe_trouble(first, &trouble))
        pair->troubled_run = 0;
    else if (!sb_describe_trouble(second, &trouble))
        pair->verdict = SB_SAME;
}
