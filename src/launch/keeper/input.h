/* Gives every run the same standard input. */
#ifndef SB_LAUNCH_KEEPER_INPUT_H
#define SB_LAUNCH_KEEPER_INPUT_H

#include <poll.h>
#include <sys/types.h>

#include "core/status.h"

typedef struct {
    int for_command;
    int feed;  /* the other end of for_command, while a pipe is being replayed; or -1 */
    int spool; /* all that has been read from the pipe, by this run and earlier ones */
    off_t fed;
} sb_input;

/* For the process that outlives the runs. `folder` is where a spool can go, as a file with no name. */
sb_status sb_open_input(const char *folder, sb_input *input);
void sb_close_input(sb_input *input);

/* What to wait for before calling sb_feed_input. */
struct pollfd sb_input_event(const sb_input *input);
sb_status sb_feed_input(sb_input *input);

#endif
