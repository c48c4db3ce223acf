/* Reads a command's arguments, and reports what is wrong with them. */
#ifndef SB_CLI_OPTIONS_H
#define SB_CLI_OPTIONS_H

#include "cli/commands.h"

/* The table's entries for the flags that several commands share. */
#define SB_FIX_FLAG \
    { "--fix", NULL, "run COMMAND as samebits run would" }
#define SB_FIX_SEED_FLAG \
    { "--seed", "N", "the seed for --fix (default: SAMEBITS_SEED, or else 0)" }
#define SB_JSON_FLAG \
    { "--json", "FILE", "write the report as JSON too; - is standard output", .expects.kind = SB_FILE_NAME }
#define SB_HTML_FLAG \
    { "--html", "FILE", "write it as a web page too, with a timeline", .expects.kind = SB_FILE_NAME }
#define SB_VERDICT_STATUS \
    "The exit status is 0 if the runs are the same, 1 if they differ, and 2 for trouble."

bool sb_asks_for_help(const char *word);

/* Flags end at "--", or at the first word of a user's command. The operands are gathered at the start of
 * `words`, which ends in NULL. */
sb_status sb_parse_arguments(const sb_command *command, char **words, sb_given *given);

/* Leaves `number` alone if `text` is NULL. */
sb_status sb_parse_count(const char *option, const char *text, uint32_t least, uint32_t *number);

/* For --fix and its --seed. */
sb_status sb_parse_fix_seed(bool fixes, const char *text, uint64_t *seed);

/* Prints sb_last_error(), and returns its argument. */
int sb_complain(int exit_status);

/* The exit status of a command that only prints. */
int sb_finish_printing(void);

#endif
