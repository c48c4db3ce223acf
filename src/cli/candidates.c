#include "cli/candidates.h"

#include <stdio.h>

#include "cli/commands.h"

static void offer(const char *candidate, const char *current) {
    if (strncmp(candidate, current, strlen(current)) == 0)
        puts(candidate);
}

static void offer_expected(sb_expected expected, const char *current) {
    puts(expected.kind == SB_FILE_NAME ? "files" : expected.kind == SB_FOLDER_NAME ? "folders" : "words");
    for (size_t i = 0; expected.choice && expected.choice(i); i++)
        offer(expected.choice(i), current);
}

static void offer_flags(const sb_command *command, const char *current) {
    puts("words");
    for (const sb_flag *flag = command->flags; flag->name; flag++)
        offer(flag->name, current);
    offer(sb_help_flag.name, current);
}

void sb_print_candidates(char *const *words, int count, const char *current) {
    const sb_command *command = count ? sb_find_command(words[0]) : &sb_program;
    if (!command) {
        puts("words");
        return;
    }
    bool takes_command = command->operands.kind == SB_COMMAND_LINE, takes_flags = true;
    int at = 1;
    for (; at < count && takes_flags && (*words[at] == '-' || !takes_command); at++) {
        const sb_flag *flag = sb_find_flag(command, words[at]);
        takes_flags = strcmp(words[at], "--") != 0;
        if (!flag || !flag->value || strchr(words[at], '='))
            continue;
        /* bash splits --name=value into three words. */
        at += at + 1 < count && strcmp(words[at + 1], "=") == 0;
        if (++at == count) {
            offer_expected(flag->expects, current);
            return;
        }
    }
    if (takes_flags && at >= count && *current == '-')
        offer_flags(command, current);
    else if (takes_command)
        printf("command %d\n", at);
    else
        offer_expected(command->operands, current);
}
