#include "diagnose/diff.h"

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"

static const char help[] =
    "usage: samebits diff FIRST SECOND [--json FILE] [--html FILE]\n\n"
    "Compares two traces that samebits record has kept. Says where the runs part and why, and what\n"
    "differs in their environments. A folder of traces, one for each node or rank, counts as one.\n\n"
    "Options:\n"
    "  --json FILE  write the report as JSON too; - is standard output\n"
    "  --html FILE  write it as one web page too, with a timeline of the steps\n\n"
    "The exit status is 0 if the runs are the same, 1 if they differ, and 2 for trouble.\n";

typedef struct {
    const char *traces[2];
    sb_report_paths paths;
    bool wants_help;
} order;

static sb_status parse(char **words, order *asked) {
    const sb_option options[] = {
        {"--json", .value = &asked->paths.json}, {"--html", .value = &asked->paths.html}, {0}};
    int count = 0;
    for (; *words; count++) {
        SB_TRY(sb_parse_options("diff", options, &words, &asked->wants_help));
        if (!*words || asked->wants_help)
            break;
        asked->traces[count % 2] = *words++;
    }
    if (count != 2 && !asked->wants_help)
        return sb_fail(SB_INVALID, "diff takes two traces, not %d; see samebits diff --help", count);
    return sb_check_report_paths(asked->paths);
}

int sb_diff_command(int argc, char **argv) {
    (void)argc; /* argv ends in NULL */
    static sb_report report;
    order asked = {0};
    if (parse(argv, &asked) != SB_OK)
        return sb_complain(SB_TROUBLE);
    if (asked.wants_help) {
        fputs(help, stdout);
        return 0;
    }
    sb_diff(asked.traces[0], asked.traces[1], &report);
    return sb_deliver_report(&report, asked.paths);
}
