/* Saves what a change is about to destroy. */
#ifndef SB_LAUNCH_FILES_SAVE_H
#define SB_LAUNCH_FILES_SAVE_H

#include "launch/files/change.h"
#include "launch/files/journal.h"
#include "launch/files/scope.h"

/* It lasts as long as its process. */
typedef struct {
    sb_journal journal;
    sb_scope scope;
    void *by_inode;
    int lifeline; /* as for sb_copy_file */
    int claims, claim_count;
    char job_claims[PATH_MAX]; /* as sb_supervision.claims, or empty */
} sb_saver;

/* For a run whose journal has been created. */
sb_status sb_start_saving(const char *run_folder, const char *const *kept, const char *job_claims,
                          int lifeline, sb_saver *saver);

/* The `allow` of a gate. */
sb_status sb_save_before(void *saver, const sb_change *change);

#endif
