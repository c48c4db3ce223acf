#include <samebits/version.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "core/base.h"

static const struct {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"check", "say whether a command repeats and, if not, name the line and the cause", sb_check_command},
    {"run", "run a command so that it gives the same bits every time", sb_run_command},
    {"record", "keep the trace of one run", sb_record_command},
    {"diff", "compare two kept traces", sb_diff_command},
    {"explain", "say what a cause or a racy op is, and what to do about it", sb_explain_command},
    {"doctor", "show versions and back ends, and test every kernel", sb_doctor_command},
};

static void print_help(void) {
    puts("usage: samebits COMMAND [ARGUMENTS]\n\n"
         "Makes deep-learning training repeat bit for bit:\n\n"
         "    samebits check -- python train.py\n"
         "    samebits run -- python train.py\n\n"
         "Commands:");
    for (size_t i = 0; i < SB_COUNT_OF(commands); i++)
        printf("  %-9s  %s\n", commands[i].name, commands[i].summary);
    puts("\nOptions:\n"
         "  --help     show this, or after a command its own options\n"
         "  --version  show the version");
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("samebits: no command given; see samebits --help\n", stderr);
        return 2;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_help();
        return 0;
    }
    if (strcmp(word, "--version") == 0) {
        printf("samebits %s (numerics version %d)\n", sb_version(), sb_numerics_version());
        return 0;
    }
    for (size_t i = 0; i < SB_COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return commands[i].run(argc - 2, argv + 2);
    sb_say("unknown %s '%s'; see samebits --help", word[0] == '-' ? "option" : "command", word);
    return 2;
}
