#include "cli/spelling.h"

#include <ctype.h>

enum { LONGEST_WORD = 32, SHORTEST_ABBREVIATION = 3 };

/* Inserting, dropping or replacing a letter is one edit, and so is swapping two neighbours. */
static int64_t edits_between(const char *a, const char *b) {
    int64_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    int64_t rows = (int64_t)strnlen(a, LONGEST_WORD), columns = (int64_t)strnlen(b, LONGEST_WORD);
    for (int64_t i = 0; i <= rows; i++) {
        for (int64_t j = 0; j <= columns; j++) {
            int64_t fewest = i + j;
            if (i > 0 && j > 0)
                fewest = sb_min(sb_min(edits[i - 1][j], edits[i][j - 1]) + 1,
                                edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                fewest = sb_min(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = fewest;
        }
    }
    return edits[rows][columns];
}

typedef struct {
    char typed[LONGEST_WORD + 1]; /* in lower case, without leading dashes or a value */
    const char *nearest;
    int64_t edits_to_beat;
} guess;

static guess begin_guess(const char *word) {
    guess begun = {0};
    word += strspn(word, "-");
    int64_t length = sb_min((int64_t)strcspn(word, "="), LONGEST_WORD);
    for (int64_t i = 0; i < length; i++)
        begun.typed[i] = (char)(word[i] == '_' ? '-' : tolower((unsigned char)word[i]));
    begun.edits_to_beat = length / 3 + 1;
    return begun;
}

static void consider(guess *best, const char *name) {
    const char *bare = name + strspn(name, "-");
    size_t length = strlen(best->typed);
    int64_t edits = edits_between(best->typed, bare);
    if (length >= SHORTEST_ABBREVIATION && strncmp(best->typed, bare, length) == 0)
        edits = sb_min(edits, 1);
    if (edits < best->edits_to_beat) {
        best->nearest = name;
        best->edits_to_beat = edits;
    }
}

static const char *nearest_name(const sb_command *command, const char *word) {
    guess best = begin_guess(word);
    consider(&best, sb_help_flag.name);
    for (const sb_flag *flag = command->flags; flag->name; flag++)
        consider(&best, flag->name);
    for (size_t i = 0; command == &sb_program && sb_commands[i]; i++)
        consider(&best, sb_commands[i]->name);
    return best.nearest;
}

static const sb_command *owner_of(const char *flag) {
    const sb_command *const *command = sb_commands;
    while (*command && !sb_find_flag(*command, flag))
        command++;
    return *command;
}

sb_status sb_refuse_word(const sb_command *command, const char *word) {
    const char *kind = *word == '-' ? "option" : "command", *nearest = nearest_name(command, word);
    const sb_command *owner = owner_of(word);
    int length = (int)strcspn(word, "=");
    if (nearest && word[length] && strlen(nearest) == (size_t)length && !strncmp(word, nearest, length))
        return sb_fail(SB_INVALID, "%s takes no value", nearest);
    if (owner)
        return sb_fail(SB_INVALID, "unknown option '%.*s'; it belongs after samebits %s", length, word,
                       owner->name);
    if (nearest)
        return sb_fail(SB_INVALID, "unknown %s '%.*s'; did you mean %s?", kind, length, word, nearest);
    return sb_fail(SB_INVALID, "unknown %s '%.*s'; see samebits %s%s--help", kind, length, word,
                   command->name ? command->name : "", command->name ? " " : "");
}
