#include "cli/options.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/output.h"
#include "launch/run.h"

static const sb_option *option_named(const sb_option *options, const char *word) {
    for (; options->name; options++) {
        size_t length = options->flag ? strlen(word) : strcspn(word, "=");
        if (length == strlen(options->name) && strncmp(word, options->name, length) == 0)
            return options;
    }
    return NULL;
}

/* Reads "--name=value", or "--name value" and then steps over the value. */
static sb_status take_value(const sb_option *option, char ***words) {
    const char *equals = strchr(**words, '='), *value = equals ? equals + 1 : *++*words;
    if (!value || strcmp(value, "--") == 0)
        return sb_fail(SB_INVALID, "%s needs a value", option->name);
    if (option->values)
        SB_PUSH(*option->values, value);
    else
        *option->value = value;
    return SB_OK;
}

sb_status sb_parse_options(const char *command, const sb_option *options, char ***words, bool *wants_help) {
    for (; **words && ***words == '-' && !*wants_help; ++*words) {
        const char *word = **words;
        const sb_option *option = option_named(options, word);
        if (strcmp(word, "--") == 0) {
            ++*words;
            break;
        }
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            *wants_help = true;
        else if (!option)
            return sb_fail(SB_INVALID, "unknown option '%.*s'; see samebits %s --help",
                           (int)strcspn(word, "="), word, command);
        else if (option->flag)
            *option->flag = true;
        else
            SB_TRY(take_value(option, words));
    }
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
