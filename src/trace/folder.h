/* Finds the files of a trace. */
#ifndef SB_TRACE_FOLDER_H
#define SB_TRACE_FOLDER_H

#include "core/table.h"

/* Starts as {0}. */
typedef SB_ARRAY(char *) sb_names;

/* A folder's trace files or, if it has none, those of the folders up to `depth` below it: relative to
 * `folder`, and sorted. It gives up as soon as it has met over SB_MAX_FILES files and folders. */
sb_status sb_list_trace_files(const char *folder, int depth, sb_names *names);

void sb_free_names(sb_names *names);

#endif
