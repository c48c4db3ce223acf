/* Implements sb_recover_killed_checks. */
#ifndef SB_LAUNCH_FILES_RECOVER_H
#define SB_LAUNCH_FILES_RECOVER_H

#include "launch/files/journal.h"

/* For a keeper that has restored the files of a killed check: the next start tells the user. */
void sb_leave_notice(const sb_journal *journal);

#endif
