#include "cli/options.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/output.h"
#include "cli/spelling.h"
#include "launch/run.h"

bool sb_asks_for_help(const char *word) {
    return strcmp(word, sb_help_flag.name) == 0 || strcmp(word, "-h") == 0;
}

/* Reads "--name", "--name=value", or "--name value" and then steps over the value. */
static sb_status take_flag(const sb_command *command, char ***words, sb_given *given) {
    const sb_flag *flag = sb_find_flag(command, **words);
    if (!flag)
        return sb_refuse_word(command, **words);
    const char *equals = strchr(**words, '=');
    const char *value = !flag->value ? flag->name : equals ? equals + 1 : *++*words;
    if (!value || strcmp(value, "--") == 0)
        return sb_fail(SB_INVALID, "%s needs a value", flag->name);
    given->flags[flag - command->flags] = value;
    if (flag->repeats)
        SB_PUSH(given->repeated, value);
    return SB_OK;
}

sb_status sb_parse_arguments(const sb_command *command, char **words, sb_given *given) {
    given->operands = words;
    for (bool takes_flags = true; *words && !given->wants_help; words++) {
        if (!takes_flags || **words != '-') {
            given->operands[given->operand_count++] = *words;
            takes_flags &= command->operands.kind != SB_COMMAND_LINE;
        } else if (strcmp(*words, "--") == 0) {
            takes_flags = false;
        } else if (sb_asks_for_help(*words)) {
            given->wants_help = true;
        } else {
            SB_TRY(take_flag(command, &words, given));
        }
    }
    given->operands[given->operand_count] = NULL;
    return SB_OK;
}

sb_status sb_parse_count(const char *option, const char *text, uint32_t least, uint32_t *number) {
    if (!text)
        return SB_OK;
    unsigned long long count = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || count < least || count > INT32_MAX)
        return sb_fail(SB_INVALID, "%s takes a whole number from %u to %d, not '%s'", option, least,
                       INT32_MAX, text);
    *number = (uint32_t)count;
    return SB_OK;
}

sb_status sb_parse_fix_seed(bool fixes, const char *text, uint64_t *seed) {
    if (text && !fixes)
        return sb_fail(SB_INVALID, "--seed goes with --fix; without that, the command runs as it is");
    return fixes ? sb_choose_seed(text, seed, &(bool){0}) : SB_OK;
}

int sb_complain(int exit_status) {
    sb_say("%s", sb_last_error());
    return exit_status;
}

int sb_finish_printing(void) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    perror("samebits: cannot write to standard output");
    return SB_EXIT_USAGE;
}
