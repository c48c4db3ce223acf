#include "launch/check/record.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "diagnose/ranks.h"
#include "launch/launch.h"

enum { OUTPUT, LEVEL, FIX, SEED };

static sb_status parse(const sb_given *given, sb_recording *request) {
    const char *level = given->flags[LEVEL] ? given->flags[LEVEL] : "op";
    char **words = given->operands;
    request->folder = given->flags[OUTPUT], request->fixes = given->flags[FIX];
    if (!*words || !request->folder)
        return sb_fail(SB_INVALID, "%s; try samebits record -o trace -- python train.py",
                       *words ? "no folder is given for the trace" : "nothing to record");
    if (strcmp(level, "op") != 0 && strcmp(level, "step") != 0)
        return sb_fail(SB_INVALID, "--level takes step or op, not '%s'", level);
    request->level = strcmp(level, "op") == 0 ? SB_LEVEL_OP : SB_LEVEL_STEP;
    request->command = words;
    return sb_parse_fix_seed(request->fixes, given->flags[SEED], &request->seed);
}

static int sum_up(const sb_trace *trace, const char *folder) {
    char reason[768];
    sb_text text = sb_text_in(reason, sizeof reason);
    if (!sb_describe_trouble_of_part(trace, &text)) {
        sb_say("recorded %u steps and %" PRIu64 " ops in %s", trace->steps, trace->op_count, folder);
        if (sb_missing_rank(trace) >= 0)
            fprintf(stderr,
                    "samebits: that is %zu of %d ranks; diff needs a folder that holds the traces of all\n",
                    trace->joined_ranks.count, trace->rank_count);
        return 0;
    }
    sb_say("the run in %s %s", folder, reason);
    int status = trace->end.status;
    return status < 0 ? 128 - status : status ? status : SB_TROUBLE;
}

static int record(sb_given *given) {
    sb_recording request = {0};
    if (parse(given, &request) != SB_OK)
        return sb_complain(SB_TROUBLE);
    int failure = sb_vet_command(request.command[0]);
    if (failure)
        return sb_complain(failure);
    if (sb_recover_killed_checks(sb_news_printer) != SB_OK)
        return sb_complain(SB_TROUBLE);
    if (request.fixes)
        fprintf(stderr, "samebits: seed %" PRIu64 "\n", request.seed);
    sb_trace *trace = NULL;
    int status =
        sb_record(&request, &trace) == SB_OK ? sum_up(trace, request.folder) : sb_complain(SB_TROUBLE);
    sb_free_trace(trace);
    return status;
}

static const char *level_name(size_t index) {
    return index == 0 ? "op" : index == 1 ? "step" : NULL;
}

const sb_command sb_record_command = {
    .name = "record",
    .summary = "keep the trace of one run",
    .usage = "-o FOLDER [OPTIONS] -- COMMAND...",
    .description = "Runs COMMAND once and keeps its trace, for samebits diff to compare later or on another "
                   "machine. COMMAND keeps its streams, and its files stay as it leaves them.",
    .exit_status = "The exit status is COMMAND's if that fails, and otherwise 2 if the trace is of no use.",
    .operands = {SB_COMMAND_LINE},
    .flags =
        {
            [OUTPUT] = {"-o",
                        "FOLDER",
                        "where the trace goes: a new or an empty folder. The tasks of a job, as under srun "
                        "or mpirun, may share one",
                        {SB_FOLDER_NAME}},
            [LEVEL] = {"--level",
                       "LEVEL",
                       "op (the default) digests every op, so that diff can name the first that differs; "
                       "step digests only each step's result, and is nearly free",
                       {.choice = level_name}},
            [FIX] = SB_FIX_FLAG,
            [SEED] = SB_FIX_SEED_FLAG,
        },
    .examples = {{"samebits record -o monday -- python train.py", "Keep every op's digest"},
                 {"samebits record -o monday --level step --fix -- python train.py",
                  "Keep a cheap trace of a long training"}},
    .run = record};
