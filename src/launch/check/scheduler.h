/* What a launcher's or a scheduler's variables say of this process. */
#ifndef SB_LAUNCH_CHECK_SCHEDULER_H
#define SB_LAUNCH_CHECK_SCHEDULER_H

#include <stdbool.h>

typedef struct {
    int number;           /* or -1 */
    int count;            /* of the numbers, or 1 */
    bool counts_commands; /* the same command is known to be started for each */
} sb_task;

sb_task sb_own_task(void);

#endif
