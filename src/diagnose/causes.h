/* The one table of why runs differ: every cause, and every op that is known to be racy. */
#ifndef SB_DIAGNOSE_CAUSES_H
#define SB_DIAGNOSE_CAUSES_H

#include "core/base.h"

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

typedef struct {
    const char *name; /* stable: scripts match on it */
    const char *why, *fix;
    bool fixed_by_run; /* as a rule; for a kernel, the op decides */
} sb_cause;

extern const sb_cause sb_causes[SB_CAUSE_COUNT];

/* What `run` has to do about a racy op in PyTorch. */
typedef enum {
    SB_OP_REPLACED,      /* samebits has a kernel for it */
    SB_OP_ALERTS,        /* the deterministic mode raises from the op, at least for some arguments */
    SB_OP_ALERTS_LATER,  /* the same, from its backward pass */
    SB_OP_SLIPS_THROUGH, /* the deterministic mode lets it race in silence */
} sb_op_handling;

/* Lists are separated by spaces. */
typedef struct {
    const char *name;
    sb_op_handling handling;
    const char *torch_alerts;  /* how PyTorch's own names for it, in its alerts, begin */
    const char *torch_ops;     /* the aten ops to watch: for SB_OP_ALERTS_LATER, the forward ones */
    const char *torch_keys;    /* their dispatch keys */
    const char *why, *way_out; /* way_out is NULL where there is no substitute to suggest */
} sb_known_op;

extern const sb_known_op sb_known_ops[];
extern const size_t sb_known_op_count;

/* By the op's name, or by the name in a PyTorch alert. NULL if it is not known. */
const sb_known_op *sb_find_known_op(const char *name);

#endif
