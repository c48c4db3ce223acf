/* The role of a process that has just started. */
#ifndef SB_LAUNCH_PROCESS_H
#define SB_LAUNCH_PROCESS_H

#include "launch/run.h"

/* For a process that inherited `run`. `script` is the name of what it runs, without its folder. */
sb_role sb_join_run(const sb_run *run, const char *script);

/* For a process that begins a run by itself: the role that it would have as the command of `samebits run`. */
sb_role sb_first_process_role(void);

#endif
