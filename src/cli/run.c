#include <stdio.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "launch/launch.h"

enum { SEED, THREADS, WARN_ONLY, KEEP_LISTING_ORDER, KEEP_WORKER_STREAMS };

static sb_status parse(const sb_given *given, sb_run *run) {
    if (given->flags[THREADS])
        SB_TRY(sb_parse_threads(given->flags[THREADS], &run->threads));
    if (!given->operand_count)
        return sb_fail(SB_INVALID, "nothing to run; try samebits run -- python train.py");
    run->flags = (given->flags[WARN_ONLY] ? SB_WARN_ONLY : 0) |
                 (given->flags[KEEP_LISTING_ORDER] ? SB_KEEP_LISTING_ORDER : 0) |
                 (given->flags[KEEP_WORKER_STREAMS] ? SB_KEEP_WORKER_STREAMS : 0);
    return SB_OK;
}

static int launch(sb_given *given) {
    sb_run run = {0};
    if (parse(given, &run) != SB_OK)
        return sb_complain(SB_EXIT_USAGE);
    /* The training must not resume from what a killed check left behind. */
    if (sb_recover_killed_checks(sb_news_printer) != SB_OK)
        return sb_complain(SB_EXIT_USAGE);
    bool seed_by_default;
    if (sb_choose_seed(given->flags[SEED], &run.seed, &seed_by_default) != SB_OK ||
        sb_prepare_launch(&run) != SB_OK)
        return sb_complain(SB_EXIT_USAGE);
    int failure = sb_vet_command(given->operands[0]);
    if (failure)
        return sb_complain(failure);

    char lines[1024];
    sb_text announcement = sb_text_in(lines, sizeof lines);
    sb_announce_run(&run, seed_by_default, &announcement);
    fprintf(stderr, "%s\n", lines);
    return sb_complain(sb_become_command(given->operands));
}

const sb_command sb_run_command = {
    .name = "run",
    .summary = "run a command so that it gives the same bits every time",
    .usage = "[OPTIONS] -- COMMAND...",
    .description =
        "Runs COMMAND so that it gives the same bits every time. It replaces the entropy of unseeded "
        "generators, fixes the hash seed and the order of directory listings, holds the framework's "
        "deterministic switches, and replaces racy kernels. A script's own seeds hold.",
    .exit_status = "The exit status is COMMAND's; 126 if it cannot be executed, 127 if it is not found, and "
                   "2 for a bad option.",
    .operands = {SB_COMMAND_LINE},
    .flags =
        {
            [SEED] = {"--seed", "N", "a whole number, or 'random' (default: SAMEBITS_SEED, or else 0)"},
            [THREADS] = {"--threads", "N",
                         "CPU threads for each process (default: the framework's own choice)"},
            [WARN_ONLY] = {"--warn-only", NULL,
                           "warn of an op that cannot be made to repeat, instead of raising"},
            [KEEP_LISTING_ORDER] = {"--keep-listing-order", NULL,
                                    "leave directory listings in the file system's order"},
            [KEEP_WORKER_STREAMS] = {"--keep-worker-streams", NULL,
                                     "keep one random stream for each loader worker, not for each sample"},
        },
    .examples = {{"samebits run --seed 7 -- python train.py", "Train with other random streams"},
                 {"samebits run -- torchrun --nproc-per-node 4 train.py", "Cover every rank"}},
    .run = launch};
