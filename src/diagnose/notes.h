/* The one-line notes that `run` prints. */
#ifndef SB_DIAGNOSE_NOTES_H
#define SB_DIAGNOSE_NOTES_H

#include "diagnose/text.h"

/* Appends the named note, with its details filled in. False if there is no such note, or it takes another
 * number of details. */
bool sb_describe_note(const char *name, const char *const *details, size_t count, sb_text *text);

#endif
