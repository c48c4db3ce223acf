#include "diagnose/summary.h"

#include "diagnose/findings.h"
#include "diagnose/ranks.h"

static void add_change(sb_report *report, const char *name, const char *first, const char *second) {
    if (strcmp(first, second) == 0 || report->change_count == SB_MAX_CHANGES)
        return;
    for (size_t i = 0; i < report->change_count; i++)
        if (strncmp(report->changes[i].name, name, sizeof report->changes[i].name - 1) == 0)
            return;
    sb_change *change = &report->changes[report->change_count++];
    snprintf(change->name, sizeof change->name, "%s", name);
    snprintf(change->values[0], sizeof *change->values, "%s", *first ? first : "none");
    snprintf(change->values[1], sizeof *change->values, "%s", *second ? second : "none");
}

static void compare_facts(const sb_trace_file *first, const sb_trace_file *second, sb_report *report) {
    for (size_t i = 0; second && i < first->facts.count && i < 256; i++)
        for (size_t j = 0; j < second->facts.count && j < 256; j++)
            if (strcmp(first->facts.items[i].name, second->facts.items[j].name) == 0)
                add_change(report, first->facts.items[i].name, first->facts.items[i].value,
                           second->facts.items[j].value);
}

static void keep_fact(sb_report *report, int side, const char *name, const char *value) {
    size_t at = 0;
    while (at < report->fact_count &&
           strncmp(report->facts[at].name, name, sizeof report->facts->name - 1) != 0)
        at++;
    if (at == SB_MAX_FACTS || *report->facts[at].values[side])
        return;
    report->fact_count += at == report->fact_count;
    snprintf(report->facts[at].name, sizeof report->facts->name, "%s", name);
    snprintf(report->facts[at].values[side], sizeof *report->facts->values, "%s", value);
}

static void keep_facts(const sb_trace *run, int side, sb_report *report) {
    for (size_t i = 0; i < run->files.count; i++) {
        const sb_trace_file *file = &run->files.items[i];
        for (size_t j = 0; j < file->facts.count && j < 256 && sb_is_lead(run, file); j++)
            keep_fact(report, side, file->facts.items[j].name, file->facts.items[j].value);
    }
}

/* Rank by rank, since one run's nodes need not be alike. */
static void compare_environments(const sb_pair *pair, sb_report *report) {
    const sb_trace *first = pair->runs[0];
    add_change(report, "the seed of samebits run", first->seed, pair->runs[1]->seed);
    for (size_t i = 0; i < first->files.count; i++)
        if (sb_is_lead(first, &first->files.items[i]))
            compare_facts(&first->files.items[i], sb_matching_lead(pair->runs[1], &first->files.items[i]),
                          report);
}

static const char *parting_of(sb_difference first) {
    static const char *const kinds[SB_CHECKPOINT_KINDS] = {[SB_INITIAL_WEIGHTS] = "the initial weights",
                                                           [SB_GRADIENTS] = "the gradients",
                                                           [SB_OPTIMIZER_STATE] = "the optimizer's state",
                                                           [SB_BUFFERS] = "a model's buffers",
                                                           [SB_WEIGHTS] = "the weights",
                                                           [SB_OUTPUTS] =
                                                               "a model's outputs, or a copy of it",
                                                           [SB_FINAL_MODEL] = "a model's last state"};
    return first.in[0] && first.in[1] ? kinds[first.kind]
                                      : "how far they went: one did what the other did not";
}

void sb_summarise(const sb_pair *pair, sb_report *report) {
    report->verdict = pair->verdict;
    if (pair->verdict == SB_SAME) {
        report->steps = pair->runs[0]->steps;
        report->ops = pair->is_judged_by_ops ? pair->runs[0]->op_count : 0;
        report->was_stopped = pair->runs[0]->end.ending == SB_STOPPED;
    } else if (pair->difference_count) {
        report->steps = pair->differences[0].step;
        report->parting = parting_of(pair->differences[0]);
    }
    compare_environments(pair, report);
    for (int side = 0; side < 2; side++)
        keep_facts(pair->runs[side], side, report);
    if (!report->needs_no_page)
        sb_draw_timeline(pair, &report->timeline);
}

static bool has_cause(const sb_findings *findings, sb_cause_id cause) {
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].cause == cause)
            return true;
    return false;
}

static void remark_on_stragglers(const sb_pair *pair, sb_report *report) {
    sb_ranks behind = SB_NO_RANKS;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < pair->runs[side]->files.count; i++) {
            const sb_trace_file *file = &pair->runs[side]->files.items[i];
            if (file->must_end && !file->end.ending)
                sb_add_ranks(&behind, sb_rank_of(file));
        }
    if (behind.lowest >= 0)
        sb_add_remark(report, "Rank %d%s had not got that far, so less of the run was compared.",
                      behind.lowest, behind.has_others ? " and others" : "");
}

void sb_conclude(const sb_pair *pair, sb_report *report) {
    sb_list_risks(pair, report);
    const sb_trace *first = pair->runs[0];
    const sb_site *late = sb_first_site_of(first, "late-hash-seed");
    if (late &&
        (has_cause(&report->findings, SB_CAUSE_HASH_ORDER) || has_cause(&report->risks, SB_CAUSE_HASH_ORDER)))
        sb_add_remark(report, "%s:%u sets PYTHONHASHSEED, but Python reads that only as it starts.",
                      late->place.file, late->place.line);
    if (report->was_stopped) {
        sb_add_remark(report, "Whatever the command does after that step was not run.");
        remark_on_stragglers(pair, report);
    }
    const sb_site *compiler = sb_first_site_of(first, "compiled");
    if (compiler)
        sb_add_remark(report,
                      "%s was used. What goes into a compiled graph and comes out of it is compared; the ops "
                      "within it cannot be seen.",
                      compiler->subject);
    if (sb_first_site_of(first, "session"))
        sb_add_remark(report, "What ran in a tf.compat.v1.Session was not compared.");
    if (pair->verdict == SB_DIFFERS &&
        (sb_first_site_of(first, "nan-weights") || sb_first_site_of(pair->runs[1], "nan-weights")))
        sb_add_remark(report, "Some weights became NaN.");
}
