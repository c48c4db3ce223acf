/* Undoes what a journal describes. Doing so again, also after a kill half way, does no harm. */
#ifndef SB_LAUNCH_FILES_RESTORE_H
#define SB_LAUNCH_FILES_RESTORE_H

#include "launch/files/journal.h"

/* Sets every entry's outcome. What has changed after `death`, unless that is NULL, is someone's later work.
 * The journal is discarded unless another try could do better. False if it is not. */
bool sb_restore_files(sb_journal *journal, const struct timespec *death);

/* Where a path's version goes in the run's folder: "files" for the run's, and "originals" for one that was
 * not put back. */
bool sb_aside_path(const sb_journal *journal, const char *shelf, const char *path, char aside[PATH_MAX]);

#endif
