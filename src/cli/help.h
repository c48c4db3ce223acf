/* --help, from the table of commands. */
#ifndef SB_CLI_HELP_H
#define SB_CLI_HELP_H

#include "cli/commands.h"

/* `command` may be sb_program. */
void sb_print_help(const sb_command *command);

/* Fills lines from `column` on, indents all but the first to it, and ends the last. */
void sb_print_filled(const char *words, int column);

#endif
