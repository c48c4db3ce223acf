#include "diagnose/diff.h"

#include "diagnose/diagnose.h"
#include "diagnose/resume.h"
#include "diagnose/summary.h"
#include "trace/manifest.h"

static void remark_on_limits(const sb_pair *pair, sb_report *report) {
    for (int side = 0; side < 2; side++) {
        char reason[768];
        sb_text text = sb_text_in(reason, sizeof reason);
        if (sb_describe_trouble(pair->runs[side], &text))
            sb_add_remark(report, "The run in %s %s.", pair->runs[side]->folder, reason);
    }
    if (pair->runs[0]->level == SB_LEVEL_STEP)
        sb_add_remark(report,
                      "These traces hold no ops. Record with --level op to find the first that differs.");
    else if (report->findings.items[0].evidence == SB_SUSPECTED && !report->change_count &&
             report->findings.items[0].cause != SB_CAUSE_COLLECTIVE_ORDER)
        sb_add_remark(report,
                      "samebits check can test a suspect, by running the command with it held still.");
}

static sb_status diff(const char *first, const char *second, sb_pair *pair, sb_report *report) {
    SB_TRY(sb_open_kept_trace(first, &pair->runs[0]));
    SB_TRY(sb_open_kept_trace(second, &pair->runs[1]));
    snprintf(report->command, sizeof report->command, "%s", pair->runs[0]->command);
    snprintf(report->seed, sizeof report->seed, "%s", pair->runs[0]->seed);
    sb_resume resume = sb_line_up_resume(pair);
    sb_compare(pair);
    if (pair->verdict == SB_TROUBLE)
        return sb_fail(SB_INVALID, "the run in %s %s", pair->troubled_run ? second : first, pair->trouble);
    sb_summarise(pair, report);
    if (resume.after)
        sb_add_remark(
            report,
            "The run in %s began with the other's weights after step %u, so it was taken for a resumed "
            "one, and compared from there on.",
            pair->runs[resume.side]->folder, resume.after);
    if (pair->verdict == SB_DIFFERS && resume.after) {
        SB_TRY(sb_blame_resume(pair, resume, report));
    } else if (pair->verdict == SB_DIFFERS) {
        SB_TRY(sb_diagnose(pair, NULL, report));
        remark_on_limits(pair, report);
    }
    sb_conclude(pair, report);
    return SB_OK;
}

void sb_diff(const char *first, const char *second, sb_report *report) {
    sb_pair pair = {0};
    report->runs = 2;
    snprintf(report->traces[0], sizeof *report->traces, "%s", first);
    snprintf(report->traces[1], sizeof *report->traces, "%s", second);
    if (diff(first, second, &pair, report) != SB_OK) {
        report->verdict = SB_TROUBLE;
        snprintf(report->trouble, sizeof report->trouble, "%s", sb_last_error());
    }
    sb_free_pair(&pair);
}
