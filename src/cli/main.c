#include <samebits/version.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/candidates.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/spelling.h"

static int help(const sb_command *command) {
    sb_print_help(command);
    return sb_finish_printing();
}

static int carry_out(const sb_command *command, char **words) {
    sb_given given = {0};
    int status = sb_parse_arguments(command, words, &given) != SB_OK ? sb_complain(SB_EXIT_USAGE)
                 : given.wants_help                                  ? help(command)
                                                                     : command->run(&given);
    free((void *)given.repeated.items);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs("samebits: no command given; see samebits --help\n", stderr);
        return SB_EXIT_USAGE;
    }
    const char *word = argv[1];
    const sb_command *command = sb_find_command(word);
    if (command)
        return carry_out(command, argv + 2);
    if (sb_asks_for_help(word) || strcmp(word, "help") == 0) {
        command = argc > 2 ? sb_find_command(argv[2]) : NULL;
        return help(command ? command : &sb_program);
    }
    if (strcmp(word, "--version") == 0) {
        printf("samebits %s (numerics version %d)\n", sb_version(), sb_numerics_version());
        return sb_finish_printing();
    }
    if (strcmp(word, SB_CANDIDATES_REQUEST) == 0 && argc > 2) {
        sb_print_candidates(argv + 2, argc - 3, argv[argc - 1]);
        return sb_finish_printing();
    }
    sb_refuse_word(&sb_program, word);
    return sb_complain(SB_EXIT_USAGE);
}
