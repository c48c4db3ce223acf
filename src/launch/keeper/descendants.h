#ifndef SB_LAUNCH_KEEPER_DESCENDANTS_H
#define SB_LAUNCH_KEEPER_DESCENDANTS_H

#include <sys/types.h>

/* Kills and reaps every descendant of this process. None gets to run a handler. Where this process could not
 * become a subreaper, orphans are found by their process group; otherwise that is 0. */
void sb_kill_descendants(pid_t orphans_group);

#endif
