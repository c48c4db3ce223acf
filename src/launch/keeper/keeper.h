/* The keeper is a process between the supervisor and the command. It is the ancestor of all that the command
 * starts, serves it while the supervisor is busy, and cleans up even when the supervisor has been killed. */
#ifndef SB_LAUNCH_KEEPER_KEEPER_H
#define SB_LAUNCH_KEEPER_KEEPER_H

#include <signal.h>
#include <stdatomic.h>

#include "core/clock.h"
#include "launch/files/custody.h"
#include "launch/keeper/input.h"
#include "launch/keeper/output.h"
#include "launch/supervisor.h"

typedef struct {
    _Atomic sb_status status;
    char text[1024];
} sb_failure;

/* In memory that the supervisor shares. */
typedef struct {
    atomic_bool has_started, has_ended, has_restored;
    atomic_bool is_awaited; /* the supervisor ended the run, and did not just die */
    int wait_status;
    sb_failure run_failure, cleanup_failure;
    sb_file_changes changes;
    sb_tail tail;
} sb_keeper_report;

typedef struct {
    const sb_supervision *request;
    sb_keeper_report *report;
    /* A socket. The keeper sends a byte when the report has news. The supervisor sends the numbers of signals
     * to forward, and ends the run by closing it. */
    int channel;
    sb_input input;
    sb_custody custody; /* if files are protected */
    sigset_t command_mask;
} sb_keeper_orders;

static inline int64_t sb_now_in_milliseconds(void) {
    return (int64_t)(sb_nanoseconds(CLOCK_MONOTONIC) / 1000000);
}

/* For a new child, with all signals blocked. */
_Noreturn void sb_become_keeper(sb_keeper_orders orders);

#endif
