#include "launch/check/check.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "diagnose/quoting.h"

enum { FIX, SEED, STEPS, TIMEOUT, RUNS, KEEP, IN_PLACE, MEET, JSON, HTML };

typedef struct {
    sb_check_request request;
    sb_words kept; /* its own copies */
    sb_report_paths paths;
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

static void append_option(const sb_flag *flag, const char *value, sb_text *text) {
    if (!value)
        return;
    sb_append(text, " %s%s", flag->name, flag->value ? " " : "");
    if (flag->value)
        sb_append_quoted(value, text);
}

/* As they were typed, for the commands that the report suggests. */
static void keep_options(const sb_given *given, sb_report *report) {
    static const int single[] = {STEPS, TIMEOUT, IN_PLACE};
    sb_text text = sb_text_in(report->options, sizeof report->options);
    for (size_t i = 0; i < SB_COUNT_OF(single); i++)
        append_option(&sb_check_command.flags[single[i]], given->flags[single[i]], &text);
    for (size_t i = 0; i < given->repeated.count; i++)
        append_option(&sb_check_command.flags[KEEP], given->repeated.items[i], &text);
}

static sb_status parse(sb_given *given, order *asked) {
    sb_check_request *request = &asked->request;
    if (!given->operand_count)
        return sb_fail(SB_INVALID, "nothing to check; try samebits check -- python train.py");
    request->fixes = given->flags[FIX], request->in_place = given->flags[IN_PLACE];
    asked->paths = (sb_report_paths){given->flags[JSON], given->flags[HTML]};
    uint32_t run_count = 0;
    SB_TRY(sb_parse_fix_seed(request->fixes, given->flags[SEED], &request->seed));
    SB_TRY(sb_parse_count("--steps", given->flags[STEPS], 1, &request->steps));
    SB_TRY(sb_parse_count("--runs", given->flags[RUNS], 2, &run_count));
    SB_TRY(parse_timeout(given->flags[TIMEOUT], &request->timeout));
    if (given->flags[MEET]) {
        SB_TRY(sb_join_job(given->flags[MEET], request->timeout, &request->job));
        SB_PUSH(given->repeated, request->job->runs);
    }
    SB_TRY(make_absolute(&given->repeated, &asked->kept));
    request->command = given->operands, request->runs = (int)run_count, request->kept = asked->kept.items;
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
    if (sb_recover_killed_checks(sb_news_printer) != SB_OK)
        return sb_complain(SB_TROUBLE);
    if (is_following(asked))
        return follow(asked, report);
    if (asked->request.fixes)
        fprintf(stderr, "samebits: seed %" PRIu64 "\n", asked->request.seed);
    report->needs_no_page = !asked->paths.html;
    sb_check(&asked->request, report);
    return sb_deliver_report(report, asked->paths);
}

static int check(sb_given *given) {
    order asked = {.request = {.news = sb_news_printer, .progress = sb_progress_printer}};
    static sb_report report;
    keep_options(given, &report);
    int status = parse(given, &asked) == SB_OK ? carry_out(&asked, &report) : sb_complain(SB_TROUBLE);
    /* Only now, since a scheduler may end the whole job when one task exits with a failure. */
    sb_leave_job(asked.request.job, status, *report.trouble ? report.trouble : sb_last_error());
    for (size_t i = 0; i < asked.kept.count; i++)
        free((void *)asked.kept.items[i]);
    free((void *)asked.kept.items);
    return status;
}

const sb_command sb_check_command = {
    .name = "check",
    .summary = "say whether a command repeats and, if not, name the line and the cause",
    .usage = "[OPTIONS] -- COMMAND...",
    .description = "Runs COMMAND more than once, and says whether it repeats bit for bit. If it does not, "
                   "names the line, the cause and the fix. After each run, files that it changed are put "
                   "back, and new ones are moved aside.",
    .exit_status = SB_VERDICT_STATUS,
    .operands = {SB_COMMAND_LINE},
    .flags =
        {
            [FIX] = SB_FIX_FLAG,
            [SEED] = SB_FIX_SEED_FLAG,
            [STEPS] = {"--steps", "N", "stop each run after N optimizer updates"},
            [TIMEOUT] = {"--timeout", "S", "give up on a run after S seconds"},
            [RUNS] = {"--runs", "N",
                      "how many runs must agree (default 2), and how often to try to catch a difference with "
                      "every op traced (default 3)"},
            [KEEP] = {"--keep",
                      "PATH",
                      "leave this download or cache as the runs leave it; may be given many times",
                      {SB_FILE_NAME},
                      .repeats = true},
            [IN_PLACE] = {"--in-place", NULL, "put back and move no files at all"},
            [MEET] = {"--meet",
                      "DIR",
                      "act as one check with a scheduler's other tasks, through this new, shared folder",
                      {SB_FOLDER_NAME}},
            [JSON] = SB_JSON_FLAG,
            [HTML] = SB_HTML_FLAG,
        },
    .examples = {{"samebits check --steps 20 -- python train.py", "Judge by the first 20 steps"},
                 {"samebits check --fix -- python train.py", "See whether samebits run is enough"},
                 {"samebits check --keep data -- python train.py", "Download a data set only once"},
                 {"samebits check --html report.html -- python train.py", "See where the runs part"}},
    .run = check};
