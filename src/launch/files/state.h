/* Where checks keep their folders. */
#ifndef SB_LAUNCH_FILES_STATE_H
#define SB_LAUNCH_FILES_STATE_H

#include "launch/files/paths.h"

enum { SB_STATE_ROOTS = 4 };

/* The place of this rank, best first, with links resolved. False unless it is a folder of the user's own. */
bool sb_find_state_root(int rank, bool creates, char root[PATH_MAX]);

#endif
