#include "diagnose/advice.h"

static const char record_again[] = "record -o NEW_FOLDER";

static sb_text begin(sb_advice *advice, const char *purpose) {
    sb_suggestion *added = &advice->items[advice->count++];
    added->purpose = purpose;
    return sb_text_in(added->command, sizeof added->command);
}

static bool was_under_run(const sb_report *report) {
    return *report->seed && !report->seed[strspn(report->seed, "0123456789")];
}

bool sb_has_whole_options(const sb_report *report) {
    return strlen(report->options) < sizeof report->options - 1;
}

static void append_options(const sb_report *report, bool sets_runs, sb_text *text) {
    if (report->asked_runs && !sets_runs)
        sb_append(text, " --runs %d", report->asked_runs);
    sb_append(text, "%s%s", sb_has_whole_options(report) ? report->options : " OPTIONS",
              report->is_job ? " --meet NEW_FOLDER" : "");
}

/* Keeps the seed that the runs had, if they were made as `run` makes them, and a check's other options. */
static void suggest(const sb_report *report, const char *purpose, const char *words, sb_advice *advice) {
    sb_text text = begin(advice, purpose);
    sb_append(&text, "samebits %s", words);
    bool takes_seed = strcmp(words, "run") == 0 || strstr(words, "--fix");
    if (was_under_run(report))
        sb_append(&text, "%s --seed %s", takes_seed ? "" : " --fix", report->seed);
    if (strncmp(words, "check", strlen("check")) == 0)
        append_options(report, strstr(words, "--runs"), &text);
    sb_append(&text, " -- %s", sb_pastable_command(report));
}

static size_t count_fixed_by_run(const sb_findings *findings) {
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].fixed_by_run;
    return count;
}

static void advise_on_difference(const sb_report *report, sb_advice *advice) {
    const sb_finding *root = &report->findings.items[0];
    size_t fixed = count_fixed_by_run(&report->findings);
    if (fixed && fixed == report->findings.count) {
        suggest(report, "Run it so that it repeats, with no edit:", "run", advice);
        suggest(report, "See that this is enough:", "check --fix", advice);
    } else if (fixed) {
        suggest(report,
                "Make the fixes that need an edit, then check with the others in place:", "check --fix",
                advice);
    } else if (*report->traces[0] && root->evidence == SB_SUSPECTED && !report->change_count) {
        suggest(report, "Let samebits rerun the command, to test what it suspects:", "check", advice);
    } else if (*report->traces[0]) {
        suggest(report, "Make the fix, then record again and compare:", record_again, advice);
    } else {
        suggest(report, "Make the fix, then check again:", "check", advice);
    }
    sb_text text = begin(advice, "Read about the cause:");
    sb_append(&text, "samebits explain %s", sb_causes[root->cause].name);
}

void sb_advise(const sb_report *report, sb_advice *advice) {
    advice->count = 0;
    if (report->verdict == SB_DIFFERS) {
        advise_on_difference(report, advice);
    } else if (report->verdict == SB_TROUBLE && *report->traces[0]) {
        suggest(report, "If a trace is missing or of no use, record that run again:", record_again, advice);
    } else if (report->verdict == SB_TROUBLE) {
        suggest(report, "Once that is put right, check again:", "check", advice);
    } else if (was_under_run(report)) {
        suggest(report, "Run it as it was checked:", "run", advice);
    } else if (count_fixed_by_run(&report->risks)) {
        suggest(report, "Guard against the risks that need no edit:", "run", advice);
    } else {
        char words[32];
        snprintf(words, sizeof words, "check --runs %lld", (long long)report->runs + 3);
        suggest(report, "Nothing needs fixing. To look for a rare race, make more runs:", words, advice);
    }
}
