/* Starts a command with its processes recording. */
#ifndef SB_LAUNCH_CHECK_TRACED_RUN_H
#define SB_LAUNCH_CHECK_TRACED_RUN_H

#include "launch/supervisor.h"
#include "trace/settings.h"
#include "trace/trace.h"

typedef struct {
    sb_tracing tracing;
    bool fixes;    /* as under `samebits run` */
    uint64_t seed; /* without `fixes`, it gives only the hash seed */
    bool is_for_check;
} sb_traced_run;

/* For sb_supervision.prepare, with an sb_traced_run. */
sb_status sb_prepare_traced_run(void *run);

sb_end_record sb_ending_of(sb_progress progress);

#endif
