/* Runs a command until it can say whether the command repeats and, if not, why. */
#ifndef SB_LAUNCH_CHECK_CHECK_H
#define SB_LAUNCH_CHECK_CHECK_H

#include "diagnose/report.h"
#include "launch/check/job.h"

typedef struct {
    char *const *command;
    bool fixes, in_place;
    uint64_t seed;
    uint32_t steps; /* 0 for no limit */
    double timeout; /* in seconds, for each run; 0 for none */
    int runs;       /* 0 for the default */
    const char *const *kept;
    sb_job *job;          /* or NULL. Its folder `runs` is among the kept */
    sb_listener news;     /* lines that stay */
    sb_listener progress; /* each line outdates the one before; an empty one ends a run */
} sb_check_request;

/* The report starts as {0}. Every failure ends up in it, as trouble. */
void sb_check(const sb_check_request *request, sb_report *report);

/* For a task other than a job's lead: makes its part of each run. The report gets no more than the lead's
 * verdict, remarks on this task's files, and any trouble of its own. */
void sb_follow_check(const sb_check_request *request, sb_report *report);

#endif
