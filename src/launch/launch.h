#ifndef SB_LAUNCH_LAUNCH_H
#define SB_LAUNCH_LAUNCH_H

#include "launch/run.h"

/* Begins a run in this process's environment, for the command that the process is about to become. */
sb_status sb_prepare_launch(sb_run *run);

/* 0 if the command can be found and executed. Otherwise the status that a shell would give, with
 * sb_last_error() set. */
int sb_vet_command(const char *name);

/* Becomes the command, so that its streams, signals and exit status need no passing on. Returns only if that
 * failed, and then as sb_vet_command does. */
int sb_become_command(char *const *command);

#endif
