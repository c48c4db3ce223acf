#include "diagnose/report.h"

#include <inttypes.h>
#include <stdarg.h>

#include "diagnose/quoting.h"
#include "diagnose/source.h"

void sb_add_remark(sb_report *report, const char *format, ...) {
    if (report->remark_count == SB_MAX_REMARKS)
        return;
    char *remark = report->remarks[report->remark_count];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(remark, sizeof *report->remarks, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < report->remark_count; i++)
        if (strcmp(report->remarks[i], remark) == 0)
            return;
    report->remark_count++;
}

static void append_agreement(const sb_report *report, sb_text *text) {
    sb_append(text, "The runs are the same: %d runs agreed, bit for bit, ", report->runs);
    if (report->steps)
        sb_append(text, "through %s%u step%s.", report->was_stopped ? "the first " : "", report->steps,
                  report->steps == 1 ? "" : "s");
    else if (report->ops)
        sb_append(text, "on %" PRIu64 " op%s. There was no training step.", report->ops,
                  report->ops == 1 ? "" : "s");
    else
        sb_append(text, "on what their models gave. There was no training step.");
}

void sb_append_headline(const sb_report *report, sb_text *text) {
    if (report->verdict == SB_SAME)
        append_agreement(report, text);
    else if (report->verdict == SB_TROUBLE)
        sb_append(text, "Trouble");
    else if (report->steps)
        sb_append(text, "The runs differ, from step %u on.", report->steps);
    else
        sb_append(text, "The runs differ.");
}

static void append_op(const sb_finding *finding, sb_text text) {
    sb_append(&text, "%s", finding->op);
    if (*finding->op && (finding->is_backward || *finding->tensor))
        sb_append(&text, " (%s%s%s)", finding->is_backward ? "backward pass" : "",
                  finding->is_backward && *finding->tensor ? ", " : "", finding->tensor);
}

static void append_spread(const sb_finding *finding, const char *folder, sb_text text) {
    if (*finding->collective)
        sb_append(&text, "between ranks by %s", finding->collective);
    if (finding->collective_line)
        sb_append(&text, ", at %s:%u", sb_shorten_path(finding->collective_file, folder),
                  finding->collective_line);
}

void sb_phrase_finding(const sb_report *report, const sb_finding *finding, const char *folder,
                       sb_phrases *phrases) {
    static const char *const statuses[] = {
        [SB_SUSPECTED] = "suspected",
        [SB_SEEN_IN_TRACE] = "confirmed by the trace",
        [SB_CURED_BY_PIN] = "confirmed: the difference went away when this was held still"};
    append_op(finding, sb_text_in(phrases->op, sizeof phrases->op));
    append_spread(finding, folder, sb_text_in(phrases->spread, sizeof phrases->spread));
    sb_text ranks = sb_text_in(phrases->ranks, sizeof phrases->ranks);
    if (finding->ranks.lowest >= 0)
        sb_append(&ranks, "%d%s", finding->ranks.lowest, finding->ranks.has_others ? ", and others" : "");
    sb_text fix = sb_text_in(phrases->fix, sizeof phrases->fix);
    if (finding->fixed_by_run)
        sb_append(&fix, "samebits run -- %s", sb_pastable_command(report));
    else
        sb_append(&fix, "%s", finding->fix);
    bool is_specific = finding->fix != sb_causes[SB_CAUSE_NONDETERMINISTIC_KERNEL].fix;
    phrases->other_fix = finding->fixed_by_run && is_specific ? finding->fix : NULL;
    phrases->status = finding->cause == SB_CAUSE_UNKNOWN ? NULL : statuses[finding->evidence];
}

const char *sb_name_of_verdict(sb_verdict verdict) {
    static const char *const names[] = {
        [SB_SAME] = "same", [SB_DIFFERS] = "differs", [SB_TROUBLE] = "trouble"};
    return names[verdict];
}

const char *sb_risks_heading(const sb_report *report) {
    return report->verdict == SB_SAME ? "These did not show, but could make other runs differ."
                                      : "These could make runs differ too.";
}

/* A long one has lost its end, and a trace can come from anywhere. */
const char *sb_pastable_command(const sb_report *report) {
    size_t length = strlen(report->command);
    bool is_whole = length && length < sizeof report->command - 1;
    return is_whole && sb_is_only_words(report->command) ? report->command : "COMMAND";
}
