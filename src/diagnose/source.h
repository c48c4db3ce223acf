/* How a report shows a place in the user's code. */
#ifndef SB_DIAGNOSE_SOURCE_H
#define SB_DIAGNOSE_SOURCE_H

#include "diagnose/text.h"

/* The end of `path`: what lies below an installed package's folder, or below `folder`, which may be NULL. */
const char *sb_shorten_path(const char *path, const char *folder);

/* Appends that line without its indent and its credentials, or nothing if it cannot be read. */
void sb_append_source_line(const char *path, uint32_t number, sb_text *text);

#endif
