/* What a mistyped command or flag was meant to be. */
#ifndef SB_CLI_SPELLING_H
#define SB_CLI_SPELLING_H

#include "cli/commands.h"

/* Sets the error, with a suggestion if a name is near. `command` may be sb_program. */
sb_status sb_refuse_word(const sb_command *command, const char *word);

#endif
