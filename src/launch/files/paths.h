/* Absolute paths, in buffers of PATH_MAX bytes. What returns false has set errno. */
#ifndef SB_LAUNCH_FILES_PATHS_H
#define SB_LAUNCH_FILES_PATHS_H

#include <limits.h>
#include <sys/types.h>

#include "core/base.h"

bool sb_join_path(char joined[PATH_MAX], const char *folder, const char *name);
void sb_parent_path(char parent[PATH_MAX], const char *path);
bool sb_read_link(const char *link, char target[PATH_MAX]);

/* What follows `folder` in `path`: "" if they are the same, and NULL if `path` is not within it. */
const char *sb_path_within(const char *path, const char *folder);

/* Like realpath, but the end of the path need not exist, and /proc/self means `viewer`. A link in the last
 * place is followed only if `follows`. */
bool sb_resolve_path(const char *path, bool follows, pid_t viewer, char resolved[PATH_MAX]);

/* Like mkdir -p, for the owner alone. */
bool sb_make_folders(const char *path);

/* Calls `visit` with each name in a folder, until it returns false. */
bool sb_visit_folder(const char *folder, bool (*visit)(void *context, const char *name), void *context);

#endif
