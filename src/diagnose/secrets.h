/* Keeps credentials out of traces and reports. */
#ifndef SB_DIAGNOSE_SECRETS_H
#define SB_DIAGNOSE_SECRETS_H

#include "diagnose/text.h"

/* Appends the command as one line that a shell would read back, but with its credentials masked. */
void sb_append_masked_command(char *const *command, sb_text *text);

/* Appends `raw` without the credentials of `command` (which may be NULL) and of this process's environment,
 * or anything else that has a credential's shape. */
void sb_append_masked(const char *raw, char *const *command, sb_text *text);

#endif
