/* Makes the runs of one check, each in a folder of its own, and clears them away. */
#ifndef SB_LAUNCH_CHECK_RUNNER_H
#define SB_LAUNCH_CHECK_RUNNER_H

#include "launch/check/check.h"
#include "trace/settings.h"

typedef struct {
    const sb_check_request *request;
    char folder[PATH_MAX], seed[24];
    uint64_t start, first_hash_seed;
    int run_count;
    /* Of the latest run. */
    char last_lines[4096];
    double seconds;
    bool has_timed_out;
    int failed_task; /* of a job: the first that was seen to, or -1 */
    /* Of the first run that touched a file. */
    sb_file_changes changes;
    size_t files_left;
} sb_runner;

typedef struct {
    const char *purpose;
    sb_level level;
    unsigned variant; /* chooses the hash seed and the heap's fill */
    uint32_t steps;   /* of one lane, beside the request's limit for all; or 0 */
    uint64_t lane;
    const sb_pins *pins;   /* or NULL */
    const sb_trace *other; /* the run stops soon after it has differed from this one; or NULL */
    double slice;   /* it is cut off once it has trained for this long, and has outrun the other; or 0 */
    double timeout; /* 0 for the request's */
} sb_run_plan;

sb_status sb_begin_runs(sb_runner *runner, const sb_check_request *request);

/* How the run went is in its trace. An error, such as an interruption, ends the check. */
sb_status sb_make_run(sb_runner *runner, sb_run_plan plan, sb_trace **trace);

/* Waits for the job's lead to begin its next run, and takes part. It fails once the lead has left. */
sb_status sb_make_part_of_run(sb_runner *runner);

/* Removes the traces, the logs unless they are wanted, and the folders that this leaves empty. */
void sb_end_runs(const sb_runner *runner, bool keeps_logs);

#endif
