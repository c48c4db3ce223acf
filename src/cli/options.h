/* Reads a command's options from a table. */
#ifndef SB_CLI_OPTIONS_H
#define SB_CLI_OPTIONS_H

#include "core/table.h"

typedef SB_ARRAY(const char *) sb_words;

/* One of the three targets is set. A table ends in {0}. */
typedef struct {
    const char *name;
    bool *flag;
    const char **value;
    sb_words *values; /* for an option that may be given many times */
} sb_option;

/* Steps over options, and over a "--" that ends them. Sets `wants_help` at --help. */
sb_status sb_parse_options(const char *command, const sb_option *options, char ***words, bool *wants_help);

/* Leaves `number` alone if `text` is NULL. */
sb_status sb_parse_count(const char *option, const char *text, uint32_t least, uint32_t *number);

/* For --fix and its --seed. */
sb_status sb_parse_fix_seed(bool fixes, const char *text, uint64_t *seed);

/* Prints sb_last_error(), and returns its argument. */
int sb_complain(int exit_status);

#endif
