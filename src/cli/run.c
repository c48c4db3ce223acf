#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "launch/launch.h"

static const char help[] =
    "usage: samebits run [OPTIONS] -- COMMAND...\n\n"
    "Runs COMMAND so that it gives the same bits every time. It replaces the entropy of unseeded\n"
    "generators, fixes the hash seed and the order of directory listings, holds PyTorch's\n"
    "deterministic switches, and replaces racy kernels. A script's own seeds hold.\n\n"
    "Options:\n"
    "  --seed N               a whole number, or 'random' (default: SAMEBITS_SEED, or else 0)\n"
    "  --threads N            CPU threads for each process (default: the framework's own choice)\n"
    "  --warn-only            warn of an op that cannot be made to repeat, instead of raising\n"
    "  --keep-listing-order   leave directory listings in the file system's order\n"
    "  --keep-worker-streams  keep one random stream for each loader worker (as is always done now)\n\n"
    "The exit status is COMMAND's; 126 if it cannot be executed, 127 if it is not found, and 2 for\n"
    "a bad option.\n";

typedef struct {
    sb_run run;
    const char *seed;
    bool wants_help;
    char **command;
} request;

static unsigned flag_named(const char *word) {
    static const struct {
        const char *name;
        unsigned flag;
    } flags[] = {{"--warn-only", SB_WARN_ONLY},
                 {"--keep-listing-order", SB_KEEP_LISTING_ORDER},
                 {"--keep-worker-streams", SB_KEEP_WORKER_STREAMS}};
    for (size_t i = 0; i < SB_COUNT_OF(flags); i++)
        if (strcmp(word, flags[i].name) == 0)
            return flags[i].flag;
    return 0;
}

static bool is_option(const char *word, const char *name) {
    size_t length = strcspn(word, "=");
    return length == strlen(name) && strncmp(word, name, length) == 0;
}

/* Reads "--name=value", or "--name value" and then steps over the value. */
static sb_status take_value(char ***words, const char **value) {
    const char *option = **words, *equals = strchr(option, '=');
    *value = equals ? equals + 1 : *++*words;
    if (!*value || strcmp(*value, "--") == 0)
        return sb_fail(SB_INVALID, "%s needs a value", option);
    return SB_OK;
}

static sb_status parse(char **words, request *asked) {
    for (; *words && **words == '-'; words++) {
        if (strcmp(*words, "--") == 0) {
            words++;
            break;
        }
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0) {
            asked->wants_help = true;
            return SB_OK;
        }
        if (is_option(*words, "--seed")) {
            SB_TRY(take_value(&words, &asked->seed));
        } else if (is_option(*words, "--threads")) {
            const char *count;
            SB_TRY(take_value(&words, &count));
            SB_TRY(sb_parse_threads(count, &asked->run.threads));
        } else if (flag_named(*words)) {
            asked->run.flags |= flag_named(*words);
        } else {
            return sb_fail(SB_INVALID, "unknown option '%s'; see samebits run --help", *words);
        }
    }
    if (!*words)
        return sb_fail(SB_INVALID, "nothing to run; try samebits run -- python train.py");
    asked->command = words;
    return SB_OK;
}

static int complain(int exit_status) {
    fprintf(stderr, "samebits: %s\n", sb_last_error());
    return exit_status;
}

int sb_run_command(int argc, char **argv) {
    (void)argc; /* argv ends in NULL */
    request asked = {0};
    if (parse(argv, &asked) != SB_OK)
        return complain(2);
    if (asked.wants_help) {
        fputs(help, stdout);
        return 0;
    }
    bool seed_by_default;
    if (sb_choose_seed(asked.seed, &asked.run.seed, &seed_by_default) != SB_OK ||
        sb_prepare_launch(&asked.run) != SB_OK)
        return complain(2);
    int failure = sb_check_command(asked.command[0]);
    if (failure)
        return complain(failure);

    char lines[1024];
    sb_text announcement = sb_text_in(lines, sizeof lines);
    sb_announce_run(&asked.run, seed_by_default, &announcement);
    fprintf(stderr, "%s\n", lines);
    return complain(sb_become_command(asked.command));
}
