/* How the checks that a scheduler starts, one in each task, act as one. Task 0 leads: it decides on each run,
 * reads all the traces and reports. Each task keeps one file up to date in a folder that they share. */
#ifndef SB_LAUNCH_CHECK_JOB_H
#define SB_LAUNCH_CHECK_JOB_H

#include "launch/check/traced_run.h"

/* Of one run. The lead's is an order, and another task's says how far it has got. */
typedef enum { SB_RUN_BEGUN, SB_RUN_ENDED, SB_RUN_CLEARED_AWAY } sb_stage;

typedef struct {
    uint32_t checksum, version;
    uint64_t beat;
    int run; /* 0 before the first */
    sb_stage stage;
    sb_traced_run settings; /* the lead's */
    sb_end_record end;      /* of its command */
    int gone_rank;          /* the lowest of its own that died, or -1 */
    bool has_left;
    int exit_status;
    char text[4096]; /* its command's last lines, or why it left */
} sb_post;

typedef struct {
    sb_post post;
    double heard_at;
} sb_peer;

typedef struct {
    char folder[PATH_MAX];
    char runs[PATH_MAX], claims[PATH_MAX]; /* within it: for traces, and for sb_supervision.claims */
    int number, count;
    double patience; /* in seconds, with a task that is silent */
    sb_post own;
    double posted_at;
    sb_peer peers[]; /* by number. The lead hears all the others, and they hear only the lead */
} sb_job;

/* `patience` is 0 for the default. */
sb_status sb_join_job(const char *folder, double patience, sb_job **job);

/* Tells the others, and frees the job, which may be NULL. */
void sb_leave_job(sb_job *job, int exit_status, const char *reason);

sb_status sb_post_stage(sb_job *job, int run, sb_stage stage);

/* To be called often. It fails once a peer has left or fallen silent. */
sb_status sb_keep_in_touch(sb_job *job);

bool sb_have_peers_reached(const sb_job *job, int run, sb_stage stage);
sb_status sb_await_peers(sb_job *job, int run, sb_stage stage);

#endif
