#include "launch/check/watch.h"

#include <unistd.h>

#include "core/clock.h"
#include "diagnose/ranks.h"
#include "launch/check/traced_run.h"
#include "trace/reader.h"

enum {
    POLL_MILLISECONDS = 100,
    SECONDS_TO_END_STEP = 3,
    SECONDS_FOR_OTHER_RANKS = 2,
    SECONDS_FOR_LAUNCHER = 5,
    SECONDS_FOR_STRAGGLERS = 60
};

/* Never 0, which stands for "not yet". */
static double seconds_since(uint64_t start) {
    return (double)(sb_nanoseconds(CLOCK_MONOTONIC) - start + 1) / 1e9;
}

static void mark_time(double *event, bool has_happened, double now) {
    if (has_happened && *event == 0)
        *event = now;
}

static bool has_task_stopped(const sb_watch *self, int task) {
    char part[32];
    size_t length = (size_t)snprintf(part, sizeof part, "task-%d/", task);
    for (size_t i = 0; i < self->trace->files.count; i++) {
        const sb_trace_file *file = &self->trace->files.items[i];
        if (file->end.ending == SB_STOPPED && strncmp(file->name, part, length) == 0)
            return true;
    }
    const sb_post *post = &self->runner->request->job->peers[task].post;
    return post->run == self->runner->run_count && post->stage >= SB_RUN_ENDED;
}

/* A process that reaches the limit ends its trace and waits to be killed. */
static bool has_reached_limit(sb_watch *self) {
    bool has_any = false, has_all = true, has_ranks = false;
    for (size_t i = 0; i < self->trace->files.count; i++) {
        const sb_trace_file *file = &self->trace->files.items[i];
        has_any |= file->end.ending == SB_STOPPED;
        has_all &= !(file->steps || file->must_end) || file->end.ending;
        has_ranks |= file->identity.rank >= 0;
    }
    mark_time(&self->stopped_at, has_any, self->now);
    const sb_job *job = self->runner->request->job;
    for (int task = 0; job && has_any && has_all && task < job->count; task++)
        has_all = has_task_stopped(self, task);
    double patience = !has_all ? SECONDS_FOR_STRAGGLERS : has_ranks ? SECONDS_FOR_OTHER_RANKS : 0;
    return has_any && (self->plan.steps || self->now - self->stopped_at >= patience);
}

/* The other ranks would wait for it in their next collective. A launcher ends them itself, and says more. */
static bool has_lost_rank(sb_watch *self) {
    bool has_lost = false;
    for (size_t i = 0; self->part->has_group && i < self->part->files.count; i++) {
        sb_trace_file *file = &self->part->files.items[i];
        file->is_gone = file->must_end && !file->end.ending && sb_has_let_go(self->part, file);
        has_lost |= file->is_gone || file->end.ending == SB_CRASHED;
    }
    /* A rank may have written its end, and gone, since the trace was read. */
    self->lost_at = has_lost ? self->lost_at : 0;
    mark_time(&self->lost_at, has_lost, self->now);
    return has_lost && self->now - self->lost_at > SECONDS_FOR_LAUNCHER;
}

static bool has_shown_enough(sb_watch *self) {
    const sb_trace *trace = self->trace, *other = self->plan.other;
    mark_time(&self->first_step_at, trace->checkpoint_count > 0 && !sb_needs_ops(trace), self->now);
    if (other && self->differed_at == 0) {
        const sb_checkpoint *difference = sb_find_new_difference(self->trace, other);
        mark_time(&self->differed_at, difference, self->now);
        self->differing_step = difference ? difference->step : 0;
    }
    /* The rest of the step may show a second cause. */
    if (self->differed_at > 0)
        return trace->steps > self->differing_step || self->now - self->differed_at > SECONDS_TO_END_STEP;
    bool is_ahead =
        !other || (other->end.ending == SB_CUT_OFF && trace->checkpoint_count > other->checkpoint_count);
    return self->plan.slice > 0 && is_ahead && self->first_step_at > 0 &&
           self->now - self->first_step_at > self->plan.slice;
}

static void show_progress(const sb_watch *self) {
    char line[256];
    sb_text text = sb_text_in(line, sizeof line);
    sb_append(&text, "run %d: %.0f s", self->runner->run_count, self->now);
    if (self->trace->steps)
        sb_append(&text, ", step %u", self->trace->steps);
    if (self->plan.other && self->trace->checkpoint_count && self->differed_at == 0)
        sb_append(&text, ", no difference so far");
    sb_listener progress = self->runner->request->progress;
    progress.say(progress.context, line);
}

static bool has_failed(const sb_post *post, int run) {
    return post->run == run && post->stage >= SB_RUN_ENDED && post->end.ending == SB_CRASHED;
}

/* Only its own machine can tell that a rank has died. */
static sb_status post_own_part(sb_watch *self, sb_progress progress) {
    sb_job *job = self->runner->request->job;
    SB_TRY(sb_follow_trace(self->part));
    bool has_lost = has_lost_rank(self);
    sb_ranks gone = SB_NO_RANKS;
    for (size_t i = 0; i < self->part->files.count; i++)
        if (self->part->files.items[i].is_gone)
            sb_add_ranks(&gone, sb_rank_of(&self->part->files.items[i]));
    job->own.gone_rank = gone.lowest;
    if (job->own.stage != SB_RUN_BEGUN || !(progress.has_ended || has_lost))
        return SB_OK;
    job->own.end = progress.has_ended ? sb_ending_of(progress) : (sb_end_record){SB_CRASHED, 0};
    return sb_post_stage(job, job->own.run, SB_RUN_ENDED);
}

static sb_status wait_in_job(sb_watch *self, sb_supervisor *supervisor, uint64_t start) {
    sb_progress progress;
    SB_TRY(sb_wait_for_command(supervisor, POLL_MILLISECONDS, &progress));
    SB_TRY(sb_fail_if_interrupted());
    if (progress.has_ended)
        usleep(1000 * POLL_MILLISECONDS);
    self->now = seconds_since(start);
    SB_TRY(sb_keep_in_touch(self->runner->request->job));
    return post_own_part(self, progress);
}

static bool should_stop(sb_watch *self) {
    double timeout = self->plan.timeout > 0 ? self->plan.timeout : self->runner->request->timeout;
    if (self->lost_at == 0 && has_reached_limit(self)) {
        self->trace->end.ending = SB_STOPPED;
        return true;
    }
    return has_shown_enough(self) || (self->runner->has_timed_out = timeout > 0 && self->now > timeout);
}

/* The trace is not read after this: the tasks are not stopped at one instant, so the last may yet fail. */
sb_status sb_watch_job(sb_watch *self, sb_supervisor *supervisor) {
    sb_runner *runner = self->runner;
    sb_job *job = runner->request->job;
    for (uint64_t start = sb_nanoseconds(CLOCK_MONOTONIC);;) {
        SB_TRY(wait_in_job(self, supervisor, start));
        job->peers[0].post = job->own;
        for (int task = job->count; task-- > 0;)
            if (has_failed(&job->peers[task].post, runner->run_count))
                runner->failed_task = task;
        bool has_ended =
            job->own.stage == SB_RUN_ENDED && sb_have_peers_reached(job, runner->run_count, SB_RUN_ENDED);
        self->trace->end.ending = runner->failed_task >= 0 ? SB_CRASHED
                                  : has_ended              ? SB_FINISHED
                                                           : SB_CUT_OFF;
        SB_TRY(sb_read_parts(self->trace));
        if (self->trace->end.ending != SB_CUT_OFF)
            return SB_OK;
        show_progress(self);
        if (should_stop(self))
            return SB_OK;
    }
}

sb_status sb_watch_run(sb_watch *self, sb_supervisor *supervisor) {
    uint64_t start = sb_nanoseconds(CLOCK_MONOTONIC);
    for (;;) {
        sb_progress progress;
        SB_TRY(sb_wait_for_command(supervisor, POLL_MILLISECONDS, &progress));
        self->now = seconds_since(start);
        self->trace->end = sb_ending_of(progress);
        if (progress.interruption || progress.has_ended)
            return SB_OK;
        SB_TRY(sb_follow_trace(self->trace));
        show_progress(self);
        if (has_lost_rank(self)) {
            self->trace->end.ending = SB_CRASHED;
            return SB_OK;
        }
        if (should_stop(self))
            return SB_OK;
    }
}

sb_status sb_watch_part(sb_watch *self, sb_supervisor *supervisor) {
    const sb_runner *runner = self->runner;
    uint64_t start = sb_nanoseconds(CLOCK_MONOTONIC);
    do
        SB_TRY(wait_in_job(self, supervisor, start));
    while (!sb_have_peers_reached(runner->request->job, runner->run_count, SB_RUN_CLEARED_AWAY));
    return SB_OK;
}
