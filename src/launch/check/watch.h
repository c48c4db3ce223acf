/* Follows a run's trace as it grows, and returns when the run has ended or has shown enough. */
#ifndef SB_LAUNCH_CHECK_WATCH_H
#define SB_LAUNCH_CHECK_WATCH_H

#include "launch/check/runner.h"

typedef struct {
    sb_runner *runner;
    sb_run_plan plan;
    sb_trace *trace;
    sb_trace *part; /* what this machine's command records: all of it, unless there is a job */
    uint32_t differing_step;
    /* In seconds since the run began; 0 until then. */
    double now, first_step_at, differed_at, stopped_at, lost_at;
} sb_watch;

/* For a check by itself, for a job's lead, and for another task, which waits for the lead's word. */
sb_status sb_watch_run(sb_watch *self, sb_supervisor *supervisor);
sb_status sb_watch_job(sb_watch *self, sb_supervisor *supervisor);
sb_status sb_watch_part(sb_watch *self, sb_supervisor *supervisor);

#endif
