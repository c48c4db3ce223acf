/* Who answers for a run's journal: locks that tell a live check from a killed one, and its time of death. */
#ifndef SB_LAUNCH_FILES_CUSTODY_H
#define SB_LAUNCH_FILES_CUSTODY_H

#include <time.h>

#include "launch/files/journal.h"
#include "launch/supervisor.h"

enum { SB_HEARTBEAT_MILLISECONDS = 50 };

typedef struct {
    int owner;     /* locked while the check lives */
    int heartbeat; /* locked while the check or its keeper lives, and touched while the run does */
} sb_custody;

/* Creates the journal of a run in the current working folder. */
sb_status sb_begin_custody(const char *run_folder, sb_custody *custody);

/* False if the check is alive. Waits for a keeper that is still cleaning up, and for another recovery. */
bool sb_take_over_custody(const char *run_folder, sb_custody *custody);

void sb_beat(const sb_custody *custody);

/* No change of the run's is later than this, unless its keeper was held up. */
struct timespec sb_time_of_death(const sb_custody *custody);

/* Restores the files of a run that has just ended. */
sb_status sb_undo_run(sb_journal *journal, sb_file_changes *changes);

/* Clears the folder `undo` away, unless its journal is still needed. */
void sb_end_custody(const char *run_folder, sb_custody *custody);

#endif
