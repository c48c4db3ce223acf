#include "launch/check/runner.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "diagnose/ranks.h"
#include "diagnose/secrets.h"
#include "launch/check/traced_run.h"
#include "launch/files/paths.h"
#include "launch/run.h"
#include "trace/reader.h"

enum {
    POLL_MILLISECONDS = 100,
    SECONDS_TO_END_STEP = 3,
    SECONDS_FOR_OTHER_RANKS = 2,
    SECONDS_FOR_LAUNCHER = 5,
    SECONDS_FOR_STRAGGLERS = 60
};

/* As floats, 0 and about 0.75: neither makes a NaN. */
static const uint32_t fills[] = {0x00, 0x3f};

typedef struct {
    sb_runner *runner;
    sb_run_plan plan;
    sb_trace *trace;
    sb_trace *part; /* what this machine's command records: all of it, unless there is a job */
    uint32_t differing_step;
    /* In seconds since the run began; 0 until then. */
    double now, first_step_at, differed_at, stopped_at, lost_at;
} watch;

sb_status sb_begin_runs(sb_runner *runner, const sb_check_request *request) {
    /* Files get their times from the coarse clock. */
    *runner = (sb_runner){.request = request, .start = sb_nanoseconds(CLOCK_REALTIME_COARSE)};
    if (request->fixes)
        snprintf(runner->seed, sizeof runner->seed, "%" PRIu64, request->seed);
    SB_TRY(sb_choose_seed("random", &runner->first_hash_seed, &(bool){0}));
    SB_TRY(sb_make_check_folder(runner->folder, PATH_MAX - 256));
    if (!request->job || request->job->number)
        return SB_OK;
    request->news.say(request->news.context, "waiting for the other tasks");
    return sb_await_peers(request->job, 0, SB_RUN_BEGUN);
}

static void folder_of_run(const sb_runner *runner, int number, const char *within, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%.*s/run-%d%s", PATH_MAX - 256, runner->folder, number, within);
}

/* A job's trace has a part for each task. */
static void folder_of_part(const sb_runner *runner, int number, char path[PATH_MAX]) {
    const sb_job *job = runner->request->job;
    if (job)
        snprintf(path, PATH_MAX, "%.*s/%d/task-%d", PATH_MAX - 256, job->runs, number, job->number);
    else
        folder_of_run(runner, number, "/trace", path);
}

static void mark_time(double *event, bool has_happened, double now) {
    if (has_happened && *event == 0)
        *event = now;
}

static bool has_task_stopped(const watch *self, int task) {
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
static bool has_reached_limit(watch *self) {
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
static bool has_lost_rank(watch *self) {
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

static bool has_shown_enough(watch *self) {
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

static void show_progress(const watch *self) {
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
static sb_status post_own_part(watch *self, sb_progress progress) {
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

static sb_status wait_in_job(watch *self, sb_supervisor *supervisor, uint64_t start) {
    sb_progress progress;
    SB_TRY(sb_wait_for_command(supervisor, POLL_MILLISECONDS, &progress));
    SB_TRY(sb_fail_if_interrupted());
    if (progress.has_ended)
        usleep(1000 * POLL_MILLISECONDS);
    self->now = (double)(sb_nanoseconds(CLOCK_MONOTONIC) - start + 1) / 1e9;
    SB_TRY(sb_keep_in_touch(self->runner->request->job));
    return post_own_part(self, progress);
}

static bool should_stop(watch *self) {
    double timeout = self->plan.timeout > 0 ? self->plan.timeout : self->runner->request->timeout;
    if (self->lost_at == 0 && has_reached_limit(self)) {
        self->trace->end.ending = SB_STOPPED;
        return true;
    }
    return has_shown_enough(self) || (self->runner->has_timed_out = timeout > 0 && self->now > timeout);
}

/* The trace is not read after this: the tasks are not stopped at one instant, so the last may yet fail. */
static sb_status watch_job(watch *self, sb_supervisor *supervisor) {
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

static sb_status watch_run(watch *self, sb_supervisor *supervisor) {
    uint64_t start = sb_nanoseconds(CLOCK_MONOTONIC);
    for (;;) {
        sb_progress progress;
        SB_TRY(sb_wait_for_command(supervisor, POLL_MILLISECONDS, &progress));
        self->now = (double)(sb_nanoseconds(CLOCK_MONOTONIC) - start + 1) / 1e9;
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

static sb_status end_run(sb_runner *runner, sb_supervisor *supervisor) {
    char raw[sizeof runner->last_lines];
    sb_text tail = sb_text_in(raw, sizeof raw),
            masked = sb_text_in(runner->last_lines, sizeof runner->last_lines);
    sb_file_changes changes = {0};
    sb_status status = sb_end_supervision(supervisor, &changes, &tail);
    sb_append_masked(raw, runner->request->command, &masked);
    if (!*runner->changes.names)
        runner->changes = changes;
    runner->files_left += changes.left;
    runner->request->progress.say(runner->request->progress.context, "");
    return status;
}

static sb_traced_run settings_for(const sb_runner *runner, sb_run_plan plan) {
    const sb_check_request *request = runner->request;
    sb_traced_run run = {.fixes = request->fixes, .is_for_check = true};
    sb_tracing *tracing = &run.tracing;
    if (plan.pins)
        tracing->pins = *plan.pins;
    bool pins_hash_seed = sb_has_pin(&tracing->pins, sb_pin_key(SB_PIN_HASH_SEED, "", 0));
    run.seed = request->fixes ? request->seed : runner->first_hash_seed + (pins_hash_seed ? 0 : plan.variant);
    tracing->fill = fills[sb_has_pin(&tracing->pins, sb_pin_key(SB_PIN_FILL, "", 0)) ? 0 : plan.variant % 2];
    tracing->level = plan.level;
    tracing->steps = request->steps, tracing->lane_steps = plan.steps, tracing->lane = plan.lane;
    tracing->clock_start = runner->start;
    return run;
}

/* Starts this machine's command, and gives the watch its part. */
static sb_status begin_run(watch *self, sb_traced_run run, sb_supervisor **supervisor) {
    sb_runner *runner = self->runner;
    const sb_check_request *request = runner->request;
    sb_job *job = request->job;
    SB_TRY(sb_fail_if_interrupted());
    runner->run_count++;
    runner->has_timed_out = false, runner->failed_task = -1;
    run.tracing.check_start = runner->start;
    run.tracing.run_start = sb_nanoseconds(CLOCK_REALTIME_COARSE);
    char folder[PATH_MAX], news[256];
    folder_of_run(runner, runner->run_count, "", folder);
    folder_of_part(runner, runner->run_count, run.tracing.folder);
    if (mkdir(folder, 0700) != 0)
        return sb_fail(SB_SYSTEM_ERROR, "cannot make %s: %s", folder, strerror(errno));
    if (!sb_make_folders(run.tracing.folder) || (job && !sb_make_folders(job->claims)))
        return sb_fail(SB_SYSTEM_ERROR, "cannot make %s: %s", run.tracing.folder, strerror(errno));
    SB_TRY(sb_new_trace(run.tracing.folder, &self->part));
    snprintf(news, sizeof news, "run %d: %s", runner->run_count, self->plan.purpose);
    if (!job || job->number == 0)
        request->news.say(request->news.context, news);
    if (job) {
        job->own.settings = run, job->own.end = (sb_end_record){0};
        SB_TRY(sb_post_stage(job, runner->run_count, SB_RUN_BEGUN));
    }
    sb_supervision supervision = {.command = request->command,
                                  .prepare = sb_prepare_traced_run,
                                  .context = &run,
                                  .folder = folder,
                                  .protects_files = !request->in_place,
                                  .kept = request->kept,
                                  .claims = job ? job->claims : NULL};
    return sb_supervise(&supervision, supervisor);
}

static sb_status run_alone(watch *self, sb_supervisor *supervisor) {
    sb_status watched = watch_run(self, supervisor);
    SB_TRY(end_run(self->runner, supervisor));
    SB_TRY(watched);
    SB_TRY(sb_fail_if_interrupted());
    return sb_follow_trace(self->trace);
}

static bool remove_claim(void *folder, const char *name) {
    char path[PATH_MAX];
    return sb_join_path(path, folder, name) && unlink(path) == 0;
}

static void take_in_failures(const watch *self) {
    sb_runner *runner = self->runner;
    const sb_job *job = runner->request->job;
    if (runner->failed_task > 0)
        snprintf(runner->last_lines, sizeof runner->last_lines, "%s",
                 job->peers[runner->failed_task].post.text);
    for (size_t i = 0; runner->failed_task >= 0 && i < self->trace->files.count; i++) {
        sb_trace_file *file = &self->trace->files.items[i];
        for (int task = 0; file->identity.rank >= 0 && task < job->count; task++)
            file->is_gone |= job->peers[task].post.gone_rank == file->identity.rank;
    }
}

/* The lead puts its files back last: rank 0 tends to make the folders that the others write in. */
static sb_status lead_run(watch *self, sb_supervisor *supervisor) {
    sb_runner *runner = self->runner;
    sb_job *job = runner->request->job;
    char folder[PATH_MAX];
    sb_parent_path(folder, self->part->folder);
    sb_status status = sb_new_trace(folder, &self->trace);
    if (status == SB_OK)
        status = watch_job(self, supervisor);
    if (status == SB_OK)
        status = sb_post_stage(job, runner->run_count, SB_RUN_CLEARED_AWAY);
    if (status == SB_OK)
        status = sb_await_peers(job, runner->run_count, SB_RUN_CLEARED_AWAY);
    SB_TRY(end_run(runner, supervisor));
    SB_TRY(status);
    take_in_failures(self);
    sb_visit_folder(job->claims, remove_claim, job->claims);
    return SB_OK;
}

sb_status sb_make_run(sb_runner *runner, sb_run_plan plan, sb_trace **trace) {
    watch self = {.runner = runner, .plan = plan};
    sb_supervisor *supervisor;
    sb_status status = begin_run(&self, settings_for(runner, plan), &supervisor);
    if (runner->request->job) {
        status = status == SB_OK ? lead_run(&self, supervisor) : status;
        sb_free_trace(self.part);
    } else {
        self.trace = self.part;
        status = status == SB_OK ? run_alone(&self, supervisor) : status;
    }
    runner->seconds = self.now;
    if ((*trace = self.trace))
        self.trace->seed = runner->seed;
    return status;
}

/* A command that has ended keeps its files until the lead's word, as the other tasks may read them. */
static sb_status follow_run(watch *self, sb_supervisor *supervisor) {
    sb_runner *runner = self->runner;
    sb_job *job = runner->request->job;
    sb_status status = SB_OK;
    uint64_t start = sb_nanoseconds(CLOCK_MONOTONIC);
    do
        status = wait_in_job(self, supervisor, start);
    while (status == SB_OK && !sb_have_peers_reached(job, runner->run_count, SB_RUN_CLEARED_AWAY));
    SB_TRY(end_run(runner, supervisor));
    SB_TRY(status);
    snprintf(job->own.text, sizeof job->own.text, "%s", runner->last_lines);
    return sb_post_stage(job, runner->run_count, SB_RUN_CLEARED_AWAY);
}

sb_status sb_make_part_of_run(sb_runner *runner) {
    sb_job *job = runner->request->job;
    SB_TRY(sb_await_peers(job, runner->run_count + 1, SB_RUN_BEGUN));
    watch self = {.runner = runner, .plan.purpose = ""};
    sb_supervisor *supervisor;
    sb_status status = begin_run(&self, job->peers[0].post.settings, &supervisor);
    if (status == SB_OK)
        status = follow_run(&self, supervisor);
    sb_free_trace(self.part);
    return status;
}

static bool remove_if_of_process(void *folder, const char *name) {
    char path[PATH_MAX];
    if (strncmp(name, SB_PROCESS_FILE_PREFIX, strlen(SB_PROCESS_FILE_PREFIX)) == 0 &&
        sb_join_path(path, folder, name))
        unlink(path);
    return true;
}

void sb_end_runs(const sb_runner *runner, bool keeps_logs) {
    const sb_job *job = runner->request->job;
    for (int number = 1; number <= runner->run_count; number++) {
        char path[PATH_MAX], of_all_tasks[PATH_MAX];
        folder_of_part(runner, number, path);
        sb_visit_folder(path, remove_if_of_process, path);
        rmdir(path);
        sb_parent_path(of_all_tasks, path);
        if (job)
            rmdir(of_all_tasks);
        folder_of_run(runner, number, "/log", path);
        if (!keeps_logs)
            unlink(path);
        folder_of_run(runner, number, "", path);
        rmdir(path);
    }
    rmdir(runner->folder);
    if (job && job->number == 0)
        rmdir(job->claims);
}
