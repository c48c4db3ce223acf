#ifndef SB_LAUNCH_KEEPER_DESCENDANTS_H
#define SB_LAUNCH_KEEPER_DESCENDANTS_H

/* Kills and reaps every descendant of this process, which is a subreaper. None gets to run a handler. */
void sb_kill_descendants(void);

#endif
