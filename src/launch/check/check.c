#include "launch/check/check.h"

#include <inttypes.h>
#include <stdlib.h>

#include "diagnose/diagnose.h"
#include "diagnose/secrets.h"
#include "diagnose/summary.h"
#include "launch/check/runner.h"
#include "launch/environment.h"
#include "launch/launch.h"

/* A long training is compared in ever longer slices, so that an early difference shows early. */
enum { FIRST_SLICE_SECONDS = 20, SLICE_GROWTH = 8, USUAL_RUNS = 2, USUAL_TRIES = 3 };
enum { MOST_RUNS_FOR_SETS = 10, RUNS_FOR_OPEN_RACES = 6, SECONDS_TO_GO_INSIDE = 600 };

typedef struct {
    const sb_check_request *request;
    sb_report *report;
    sb_runner runner;
    sb_pair judged, located;
    sb_run_plan rerun; /* how the located pair was made */
    unsigned
        variant; /* of the last run judged. Reruns differ in just the way that it and the one before did */
    sb_table varied_sites;
    bool agreed_in_spite_of_race;
} check;

static void say(const check *self, const char *line) {
    self->request->news.say(self->request->news.context, line);
}

static bool has_failed(const check *self, const sb_trace *run) {
    return self->runner.has_timed_out || run->end.ending == SB_CRASHED;
}

static void report_trouble(check *self, const sb_trace *run) {
    sb_text text = sb_text_in(self->report->trouble, sizeof self->report->trouble);
    sb_append(&text, "run %d ", self->runner.run_count);
    if (self->runner.has_timed_out)
        sb_append(&text, "timed out after %g s, at step %u; --steps stops a long training with a verdict",
                  self->request->timeout, run->steps);
    else
        sb_describe_trouble(run, &text);
    const sb_job *job = self->request->job;
    int task = self->runner.failed_task;
    if (job && task >= 0) {
        int status = job->peers[task].post.end.status;
        if (status)
            sb_append(&text, " (the command of task %d %s %d)", task,
                      status < 0 ? "was killed by signal" : "failed, with exit status", abs(status));
    }
    snprintf(self->report->last_lines, sizeof self->report->last_lines, "%s", self->runner.last_lines);
}

static bool is_troubled(const check *self, const sb_trace *run) {
    char unused[8];
    sb_text text = sb_text_in(unused, sizeof unused);
    return has_failed(self, run) || (run->end.ending != SB_CUT_OFF && sb_describe_trouble(run, &text));
}

/* The first run of the pair, with its ops if there is nothing else to judge it by. */
static sb_status make_first_run(check *self, sb_run_plan *plan) {
    sb_trace **first = &self->judged.runs[0];
    SB_TRY(sb_make_run(&self->runner, *plan, first));
    if (has_failed(self, *first) || !sb_needs_ops(*first) || !(*first)->files.count)
        return SB_OK;
    sb_free_pair(&self->judged);
    plan->level = SB_LEVEL_OP;
    plan->purpose = "no model was trained, so every op is traced";
    return sb_make_run(&self->runner, *plan, first);
}

/* A small set comes out in one order under many hash seeds. */
static bool has_untried_set(const check *self) {
    const sb_trace *run = self->judged.runs[1];
    bool is_pinned = sb_is_users_hash_seed(getenv("PYTHONHASHSEED"), getenv(SB_RUN_VARIABLE));
    for (size_t i = 0; !is_pinned && i < run->sites.count; i++) {
        const sb_site *site = &run->sites.items[i];
        const unsigned flags = SB_NOTE_IS_RISK | SB_NOTE_RUN_CURES;
        if (strcmp(site->kind, "set-order") == 0 && (site->flags & flags) == flags &&
            !sb_look_up(&self->varied_sites, site->key))
            return true;
    }
    return false;
}

/* The races of TensorFlow's executor can go the same way for a few runs. */
static bool has_open_race(const check *self) {
    const sb_trace *run = self->judged.runs[1];
    for (size_t i = 0; !self->request->runs && i < run->sites.count; i++) {
        const sb_site *site = &run->sites.items[i];
        bool is_overlap = strcmp(site->kind, "shared-draw") == 0 || strcmp(site->kind, "arrival") == 0;
        bool is_rare_kernel = strcmp(site->kind, "racy-op") == 0 && strcmp(site->subject, "AddN") == 0;
        if (site->flags & SB_NOTE_IS_RISK && (is_overlap || is_rare_kernel))
            return true;
    }
    return false;
}

/* Leaves the last pair in self->judged, or trouble in the report. */
static sb_status judge(check *self) {
    sb_pair *pair = &self->judged;
    int wanted = self->request->runs ? self->request->runs : USUAL_RUNS, whole_runs = 0;
    sb_run_plan plan = {
        .purpose = "the first to compare", .level = SB_LEVEL_STEP, .slice = FIRST_SLICE_SECONDS};
    SB_TRY(make_first_run(self, &plan));
    /* Weights that are NaN, or unchanged, may be so by the very chance that is being looked for. */
    if (has_failed(self, pair->runs[0]) || sb_missing_rank(pair->runs[0]) >= 0 ||
        (!pair->runs[0]->checkpoint_count && !pair->runs[0]->op_count)) {
        report_trouble(self, pair->runs[0]);
        return SB_OK;
    }
    for (plan.purpose = "compared with the one before";;) {
        whole_runs += pair->runs[0]->end.ending != SB_CUT_OFF;
        plan.other = pair->runs[0], plan.variant = ++self->variant;
        plan.slice *= SLICE_GROWTH;
        SB_TRY(sb_make_run(&self->runner, plan, &pair->runs[1]));
        sb_compare(pair);
        bool has_crashed = pair->runs[1]->end.ending == SB_CRASHED;
        if (pair->verdict == SB_DIFFERS && !has_crashed)
            return SB_OK;
        if (is_troubled(self, pair->runs[1]) ||
            (!self->runner.has_timed_out && is_troubled(self, pair->runs[0]))) {
            report_trouble(self, pair->runs[!is_troubled(self, pair->runs[1]) ? 0 : 1]);
            return SB_OK;
        }
        SB_TRY(sb_mark_differing_sites(pair, &self->varied_sites));
        if (pair->verdict == SB_SAME && (self->report->runs = whole_runs + 1) >= wanted) {
            self->agreed_in_spite_of_race |= has_open_race(self);
            if (self->report->runs < MOST_RUNS_FOR_SETS && has_untried_set(self))
                plan.purpose = "since a set has come out in the same order so far";
            else if (self->report->runs < RUNS_FOR_OPEN_RACES && self->agreed_in_spite_of_race)
                plan.purpose = "since a race has gone the same way so far";
            else
                return SB_OK;
        }
        if (pair->runs[0]->end.ending == SB_CUT_OFF) {
            char line[160];
            snprintf(line, sizeof line,
                     "the runs agree on their first %u steps; --steps N ends the check after N",
                     pair->runs[0]->steps);
            say(self, line);
        }
        sb_free_trace(pair->runs[0]);
        *pair = (sb_pair){.runs = {pair->runs[1]}};
    }
}

static sb_status make_pair(check *self, sb_run_plan plan, sb_pair *pair) {
    plan.variant = self->variant - 1;
    SB_TRY(sb_make_run(&self->runner, plan, &pair->runs[0]));
    pair->verdict = SB_TROUBLE;
    if (has_failed(self, pair->runs[0]))
        return SB_OK;
    plan.other = pair->runs[0], plan.variant++;
    SB_TRY(sb_make_run(&self->runner, plan, &pair->runs[1]));
    sb_compare(pair);
    return SB_OK;
}

static sb_status make_pinned_pair(void *context, const sb_pins *pins, sb_pair *pair) {
    check *self = context;
    sb_run_plan plan = self->rerun;
    plan.pins = pins;
    plan.purpose = "with suspects held still";
    /* Each of those ops has to be compiled first. */
    if (sb_has_pin(pins, sb_pin_key(SB_PIN_ANY_INSIDE, "", 0))) {
        plan.purpose = "with the call that differs run op by op too";
        plan.timeout =
            self->request->timeout > 0 ? self->request->timeout : plan.timeout + SECONDS_TO_GO_INSIDE;
    }
    return make_pair(self, plan, pair);
}

/* Twice as far as the difference lay, since a race need not strike at the same step again. */
static uint32_t steps_to_show(const sb_pair *pair) {
    if (!pair->difference_count || !pair->runs[0]->steps)
        return 0;
    sb_difference first = pair->differences[0];
    bool needs_end = first.kind == SB_FINAL_MODEL || !first.in[0] || !first.in[1];
    return needs_end ? 0 : (uint32_t)sb_min(UINT32_MAX, 2 * (int64_t)first.step + 2);
}

static sb_status locate(check *self, int *tries) {
    int most = self->request->runs ? self->request->runs : USUAL_TRIES;
    self->rerun = (sb_run_plan){
        .purpose = "with every op traced", .level = SB_LEVEL_OP, .steps = steps_to_show(&self->judged)};
    if (self->rerun.steps)
        self->rerun.lane = self->judged.differences[0].lane;
    for (*tries = 1;; ++*tries) {
        SB_TRY(make_pair(self, self->rerun, &self->located));
        /* Weights may not have changed yet in so few steps. */
        bool can_go_further = self->located.runs[1] && self->located.runs[1]->end.ending == SB_STOPPED;
        if (self->located.verdict == SB_DIFFERS || (self->located.verdict == SB_TROUBLE && !can_go_further) ||
            *tries >= most)
            return SB_OK;
        sb_free_pair(&self->located);
        self->rerun.steps = (uint32_t)sb_min(UINT32_MAX, 4 * (int64_t)self->rerun.steps);
    }
}

static sb_status diagnose(check *self) {
    const sb_pair *pair = &self->judged;
    int tries = 1;
    self->rerun.level = SB_LEVEL_OP;
    if (pair->runs[0]->level == SB_LEVEL_STEP) {
        say(self, "the runs differ; looking for the cause");
        SB_TRY(locate(self, &tries));
        pair = &self->located;
    }
    if (pair->verdict != SB_DIFFERS) {
        sb_add_remark(self->report,
                      pair->verdict == SB_SAME
                          ? "With every op traced the runs agreed, so the cause is a guess from the first "
                            "pair. Tracing can hide a race; --runs N tries N times."
                          : "The command did not run through with every op traced, so the cause is a guess "
                            "from the first pair.");
        return sb_diagnose_by_luck(&self->judged, self->report);
    }
    /* A pin can make a loop endless. */
    self->rerun.timeout = 10 * self->runner.seconds + 30;
    if (self->request->timeout > 0 && self->request->timeout < self->rerun.timeout)
        self->rerun.timeout = self->request->timeout;
    SB_TRY(sb_diagnose(pair, &(sb_reruns){make_pinned_pair, self}, self->report));
    /* Where runs can agree by luck, so can pinned ones. */
    bool can_agree = tries > 1 || self->agreed_in_spite_of_race;
    for (size_t i = 0; can_agree && i < self->report->findings.count; i++)
        if (self->report->findings.items[i].evidence == SB_CURED_BY_PIN)
            self->report->findings.items[i].evidence = SB_SUSPECTED;
    return SB_OK;
}

static sb_status run_check(check *self) {
    if (sb_vet_command(self->request->command[0]))
        return SB_INVALID;
    SB_TRY(sb_begin_runs(&self->runner, self->request));
    SB_TRY(judge(self));
    if (*self->report->trouble)
        return SB_OK;
    sb_summarise(&self->judged, self->report);
    if (self->judged.verdict == SB_DIFFERS && diagnose(self) != SB_OK) {
        sb_add_remark(self->report, "The search for the cause ended early: %s.", sb_last_error());
        if (!self->report->findings.count)
            SB_TRY(sb_diagnose(&self->judged, NULL, self->report));
    }
    sb_conclude(&self->judged, self->report);
    return SB_OK;
}

static void remark_on_files(const check *self) {
    const sb_runner *runner = &self->runner;
    if (*runner->changes.names)
        sb_add_remark(self->report, "After each run, samebits %s.", runner->changes.names);
    if (self->request->in_place && self->report->findings.count &&
        self->report->findings.items[0].cause == SB_CAUSE_LEFTOVER_STATE)
        sb_add_remark(self->report, "Without --in-place, every run starts from the same files.");
    if (runner->files_left)
        sb_add_remark(self->report, "Some files were not put back, since another program had changed them.");
    if (*runner->changes.names || runner->files_left)
        sb_add_remark(self->report, "What the runs wrote is in %s.", runner->folder);
    else if (self->report->verdict == SB_TROUBLE && runner->run_count)
        sb_add_remark(self->report, "The runs' whole output is in %s.", runner->folder);
}

void sb_check(const sb_check_request *request, sb_report *report) {
    check self = {.request = request, .report = report};
    sb_text command = sb_text_in(report->command, sizeof report->command);
    sb_append_masked_command(request->command, &command);
    if (request->fixes)
        snprintf(report->seed, sizeof report->seed, "%" PRIu64, request->seed);
    report->asked_runs = request->runs, report->is_job = request->job != NULL;
    if (run_check(&self) != SB_OK)
        snprintf(report->trouble, sizeof report->trouble, "%s", sb_last_error());
    if (*report->trouble)
        report->verdict = SB_TROUBLE;
    if (report->verdict != SB_SAME)
        report->runs = self.runner.run_count;
    remark_on_files(&self);
    sb_free_pair(&self.judged);
    sb_free_pair(&self.located);
    sb_free_table(&self.varied_sites);
    if (*self.runner.folder)
        sb_end_runs(&self.runner, report->verdict == SB_TROUBLE);
}

void sb_follow_check(const sb_check_request *request, sb_report *report) {
    check self = {.request = request, .report = report};
    sb_status status = sb_begin_runs(&self.runner, request);
    while (status == SB_OK)
        status = sb_make_part_of_run(&self.runner);
    const sb_post *lead = &request->job->peers[0].post;
    report->verdict = lead->has_left ? (sb_verdict)lead->exit_status : SB_TROUBLE;
    if (report->verdict == SB_TROUBLE)
        snprintf(report->trouble, sizeof report->trouble, "%s", sb_last_error());
    remark_on_files(&self);
    if (*self.runner.folder)
        sb_end_runs(&self.runner, report->verdict == SB_TROUBLE);
}
