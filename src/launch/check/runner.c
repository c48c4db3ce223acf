#include "launch/check/runner.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "diagnose/secrets.h"
#include "launch/check/traced_run.h"
#include "launch/check/watch.h"
#include "launch/files/paths.h"
#include "launch/run.h"
#include "trace/reader.h"

/* As floats, 0 and about 0.75: neither makes a NaN. */
static const uint32_t fills[] = {0x00, 0x3f};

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
static sb_status begin_run(sb_watch *self, sb_traced_run run, sb_supervisor **supervisor) {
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

static sb_status run_alone(sb_watch *self, sb_supervisor *supervisor) {
    sb_status watched = sb_watch_run(self, supervisor);
    SB_TRY(end_run(self->runner, supervisor));
    SB_TRY(watched);
    SB_TRY(sb_fail_if_interrupted());
    return sb_follow_trace(self->trace);
}

static bool remove_claim(void *folder, const char *name) {
    char path[PATH_MAX];
    return sb_join_path(path, folder, name) && unlink(path) == 0;
}

static void take_in_failures(const sb_watch *self) {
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
static sb_status lead_run(sb_watch *self, sb_supervisor *supervisor) {
    sb_runner *runner = self->runner;
    sb_job *job = runner->request->job;
    char folder[PATH_MAX];
    sb_parent_path(folder, self->part->folder);
    sb_status status = sb_new_trace(folder, &self->trace);
    if (status == SB_OK)
        status = sb_watch_job(self, supervisor);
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
    sb_watch self = {.runner = runner, .plan = plan};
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
static sb_status follow_run(sb_watch *self, sb_supervisor *supervisor) {
    sb_runner *runner = self->runner;
    sb_job *job = runner->request->job;
    sb_status status = sb_watch_part(self, supervisor);
    SB_TRY(end_run(runner, supervisor));
    SB_TRY(status);
    snprintf(job->own.text, sizeof job->own.text, "%s", runner->last_lines);
    return sb_post_stage(job, runner->run_count, SB_RUN_CLEARED_AWAY);
}

sb_status sb_make_part_of_run(sb_runner *runner) {
    sb_job *job = runner->request->job;
    SB_TRY(sb_await_peers(job, runner->run_count + 1, SB_RUN_BEGUN));
    sb_watch self = {.runner = runner, .plan.purpose = ""};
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
