/* The signals that ask this process to stop. They are noted, so that it can clean up first. */
#ifndef SB_LAUNCH_KEEPER_SIGNALS_H
#define SB_LAUNCH_KEEPER_SIGNALS_H

#include "core/status.h"

sb_status sb_catch_interruptions(void);

/* For a child: handles them as this process did at its start. */
void sb_release_interruptions(void);

/* Readable while sb_take_interruption has one to give. */
int sb_interruption_descriptor(void);

/* The next signal that has not been taken yet, or 0. */
int sb_take_interruption(void);

#endif
