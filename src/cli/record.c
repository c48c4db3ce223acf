#include "launch/check/record.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "diagnose/ranks.h"
#include "launch/launch.h"

static const char help[] =
    "usage: samebits record -o FOLDER [OPTIONS] -- COMMAND...\n\n"
    "Runs COMMAND once and keeps its trace, for samebits diff to compare later or on another\n"
    "machine. COMMAND keeps its streams, and its files stay as it leaves them.\n\n"
    "Options:\n"
    "  -o FOLDER      where the trace goes: a new or an empty folder. The tasks of a job, as under\n"
    "                 srun or mpirun, may share one\n"
    "  --level LEVEL  op (the default) digests every op, so that diff can name the first that\n"
    "                 differs; step digests only each step's result, and is nearly free\n"
    "  --fix          run COMMAND as samebits run would\n"
    "  --seed N       the seed for --fix (default: SAMEBITS_SEED, or else 0)\n\n"
    "The exit status is COMMAND's if that fails, and otherwise 2 if the trace is of no use.\n";

static sb_status parse(char **words, sb_recording *request, bool *wants_help) {
    const char *seed = NULL, *level = "op";
    const sb_option options[] = {{"-o", .value = &request->folder},
                                 {"--level", .value = &level},
                                 {"--fix", .flag = &request->fixes},
                                 {"--seed", .value = &seed},
                                 {0}};
    SB_TRY(sb_parse_options("record", options, &words, wants_help));
    if (*wants_help)
        return SB_OK;
    if (!*words || !request->folder)
        return sb_fail(SB_INVALID, "%s; try samebits record -o trace -- python train.py",
                       *words ? "no folder is given for the trace" : "nothing to record");
    if (strcmp(level, "op") != 0 && strcmp(level, "step") != 0)
        return sb_fail(SB_INVALID, "--level takes step or op, not '%s'", level);
    request->level = strcmp(level, "op") == 0 ? SB_LEVEL_OP : SB_LEVEL_STEP;
    request->command = words;
    return sb_parse_fix_seed(request->fixes, seed, &request->seed);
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

int sb_record_command(int argc, char **argv) {
    (void)argc; /* argv ends in NULL */
    sb_recording request = {0};
    bool wants_help = false;
    if (parse(argv, &request, &wants_help) != SB_OK)
        return sb_complain(SB_TROUBLE);
    if (wants_help) {
        fputs(help, stdout);
        return 0;
    }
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
