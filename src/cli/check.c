#include "launch/check/check.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"

static const char help[] =
    "usage: samebits check [OPTIONS] -- COMMAND...\n\n"
    "Runs COMMAND more than once, and says whether it repeats bit for bit. If it does not, names the\n"
    "line, the cause and the fix. After each run, files that it changed are put back, and new ones\n"
    "are moved aside.\n\n"
    "Options:\n"
    "  --fix        run COMMAND as samebits run would\n"
    "  --seed N     the seed for --fix (default: SAMEBITS_SEED, or else 0)\n"
    "  --steps N    stop each run after N optimizer updates\n"
    "  --timeout S  give up on a run after S seconds\n"
    "  --runs N     how many runs must agree (default 2), and how often to try to catch a\n"
    "               difference with every op traced (default 3)\n"
    "  --keep PATH  leave this download or cache as the runs leave it; may be given many times\n"
    "  --in-place   put back and move no files at all\n"
    "  --meet DIR   act as one check with a scheduler's other tasks, through this new, shared folder\n"
    "  --json FILE  write the report as JSON too; - is standard output\n"
    "  --html FILE  write it as one web page too, with a timeline of the steps\n\n"
    "The exit status is 0 if the runs are the same, 1 if they differ, and 2 for trouble.\n";

typedef struct {
    sb_check_request request;
    sb_words kept; /* its own copies */
    sb_report_paths paths;
    const char *meeting;
    bool wants_help;
} order;

static bool is_following(const order *asked) {
    return asked->request.job && asked->request.job->number > 0;
}

static sb_status parse_timeout(const char *text, double *seconds) {
    if (!text)
        return SB_OK;
    char *end;
    *seconds = strtod(text, &end);
    return *end || !(*seconds > 0)
               ? sb_fail(SB_INVALID, "--timeout takes a number of seconds above 0, not '%s'", text)
               : SB_OK;
}

static sb_status make_absolute(const sb_words *paths, sb_words *absolute) {
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return sb_fail(SB_SYSTEM_ERROR, "cannot find the working folder: %s", strerror(errno));
    SB_TRY(SB_RESERVE(*absolute, paths->count + 1));
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        char *whole;
        if (!*path)
            return sb_fail(SB_INVALID, "--keep needs a path");
        if (asprintf(&whole, "%s%s%s", *path == '/' ? "" : folder, *path == '/' ? "" : "/", path) < 0)
            return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
        absolute->items[absolute->count++] = whole;
    }
    absolute->items[absolute->count] = NULL;
    return SB_OK;
}

static sb_status parse(char **words, order *asked, sb_words *kept) {
    sb_check_request *request = &asked->request;
    const char *seed = NULL, *steps = NULL, *timeout = NULL, *runs = NULL;
    const sb_option options[] = {{"--fix", .flag = &request->fixes},
                                 {"--in-place", .flag = &request->in_place},
                                 {"--seed", .value = &seed},
                                 {"--steps", .value = &steps},
                                 {"--timeout", .value = &timeout},
                                 {"--runs", .value = &runs},
                                 {"--keep", .values = kept},
                                 {"--meet", .value = &asked->meeting},
                                 {"--json", .value = &asked->paths.json},
                                 {"--html", .value = &asked->paths.html},
                                 {0}};
    SB_TRY(sb_parse_options("check", options, &words, &asked->wants_help));
    if (asked->wants_help)
        return SB_OK;
    if (!*words)
        return sb_fail(SB_INVALID, "nothing to check; try samebits check -- python train.py");
    uint32_t run_count = 0;
    SB_TRY(sb_parse_fix_seed(request->fixes, seed, &request->seed));
    SB_TRY(sb_parse_count("--steps", steps, 1, &request->steps));
    SB_TRY(sb_parse_count("--runs", runs, 2, &run_count));
    SB_TRY(parse_timeout(timeout, &request->timeout));
    if (asked->meeting) {
        SB_TRY(sb_join_job(asked->meeting, request->timeout, &request->job));
        SB_PUSH(*kept, request->job->runs);
    }
    SB_TRY(make_absolute(kept, &asked->kept));
    request->command = words, request->runs = (int)run_count, request->kept = asked->kept.items;
    return is_following(asked) ? SB_OK : sb_check_report_paths(asked->paths);
}

static int follow(const order *asked, sb_report *report) {
    sb_follow_check(&asked->request, report);
    if (*report->trouble)
        sb_say("task %d: %s", asked->request.job->number, report->trouble);
    for (size_t i = 0; i < report->remark_count; i++)
        sb_say("task %d: %s", asked->request.job->number, report->remarks[i]);
    return (int)report->verdict;
}

static int carry_out(const order *asked, sb_report *report) {
    if (asked->wants_help) {
        fputs(help, stdout);
        return 0;
    }
    if (sb_recover_killed_checks(sb_news_printer) != SB_OK)
        return sb_complain(SB_TROUBLE);
    if (is_following(asked))
        return follow(asked, report);
    if (asked->request.fixes)
        fprintf(stderr, "samebits: seed %" PRIu64 "\n", asked->request.seed);
    sb_check(&asked->request, report);
    return sb_deliver_report(report, asked->paths);
}

int sb_check_command(int argc, char **argv) {
    (void)argc; /* argv ends in NULL */
    order asked = {.request = {.news = sb_news_printer, .progress = sb_progress_printer}};
    static sb_report report;
    sb_words kept = {0};
    int status = parse(argv, &asked, &kept) == SB_OK ? carry_out(&asked, &report) : sb_complain(SB_TROUBLE);
    /* Only now, since a scheduler may end the whole job when one task exits with a failure. */
    sb_leave_job(asked.request.job, status, *report.trouble ? report.trouble : sb_last_error());
    for (size_t i = 0; i < asked.kept.count; i++)
        free((void *)asked.kept.items[i]);
    free((void *)asked.kept.items);
    free((void *)kept.items);
    return status;
}
