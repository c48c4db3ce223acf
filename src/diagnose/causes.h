/* The one table of why runs differ. The ops that are known to be racy come with it. */
#ifndef SB_DIAGNOSE_CAUSES_H
#define SB_DIAGNOSE_CAUSES_H

#include "diagnose/known_ops.h"

typedef enum {
    SB_CAUSE_NONDETERMINISTIC_KERNEL,
    SB_CAUSE_AUTOTUNING,
    SB_CAUSE_UNSEEDED_GENERATOR,
    SB_CAUSE_LATE_SEED,
    SB_CAUSE_VARYING_SEED,
    SB_CAUSE_HASH_ORDER,
    SB_CAUSE_LISTING_ORDER,
    SB_CAUSE_SHARED_GENERATOR,
    SB_CAUSE_ARRIVAL_ORDER,
    SB_CAUSE_UNINITIALISED_MEMORY,
    SB_CAUSE_WALL_CLOCK,
    SB_CAUSE_LEFTOVER_STATE,
    SB_CAUSE_COLLECTIVE_ORDER,
    SB_CAUSE_ENVIRONMENT,
    SB_CAUSE_UNKNOWN,
    SB_CAUSE_COUNT
} sb_cause_id;

typedef enum { SB_IN_PYTORCH, SB_IN_TENSORFLOW, SB_IN_JAX, SB_FRAMEWORK_COUNT } sb_framework;

typedef struct {
    const char *name; /* stable: scripts match on it */
    const char *why, *fix;
    bool fixed_by_run; /* as a rule; for a kernel, the op decides */
    /* The long form, for `explain`. Code stands between backquotes. */
    const char *story, *under_run, *remedy;
    const char *remedy_in[SB_FRAMEWORK_COUNT]; /* what each adds to `remedy`, or NULL */
} sb_cause;

extern const sb_cause sb_causes[SB_CAUSE_COUNT];

#endif
