#include "diagnose/diff.h"

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"

enum { JSON, HTML };

static int diff(sb_given *given) {
    static sb_report report;
    if (given->operand_count != 2) {
        sb_set_error("diff takes two traces, not %d; see samebits diff --help", given->operand_count);
        return sb_complain(SB_TROUBLE);
    }
    sb_report_paths paths = {given->flags[JSON], given->flags[HTML]};
    if (sb_check_report_paths(paths) != SB_OK)
        return sb_complain(SB_TROUBLE);
    report.needs_no_page = !paths.html;
    sb_diff(given->operands[0], given->operands[1], &report);
    return sb_deliver_report(&report, paths);
}

const sb_command sb_diff_command = {
    .name = "diff",
    .summary = "compare two kept traces",
    .usage = "FIRST SECOND [OPTIONS]",
    .description =
        "Compares two traces that samebits record has kept. Says where the runs part and why, and what "
        "differs in their environments. A folder of traces, one for each node or rank, counts as one.",
    .exit_status = SB_VERDICT_STATUS,
    .operands = {SB_FOLDER_NAME},
    .flags = {[JSON] = SB_JSON_FLAG, [HTML] = SB_HTML_FLAG},
    .examples = {{"samebits diff monday tuesday", "Find where two recorded runs part"}},
    .run = diff};
