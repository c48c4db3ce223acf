/* Finds out which suspects are guilty, by rerunning with some of them held still. */
#ifndef SB_DIAGNOSE_PINNING_H
#define SB_DIAGNOSE_PINNING_H

#include "diagnose/dataflow.h"
#include "diagnose/suspects.h"
#include "trace/settings.h"

typedef struct {
    /* Makes two runs with every op traced, and compares them. A run that fails is the pair's trouble; an
     * error ends the diagnosis. */
    sb_status (*run_pair)(void *context, const sb_pins *pins, sb_pair *pair);
    void *context;
} sb_reruns;

/* Whether a rerun pair shows that the root has gone. */
sb_status sb_lacks_root(const sb_pair *pair, const sb_root *root, bool *lacks);

enum { SB_MAX_CULPRITS = 8 };

typedef struct {
    size_t count; /* 0 if no pins removed the root */
    const sb_suspect *culprits[SB_MAX_CULPRITS];
    sb_pins pins; /* with which it was gone, */
    sb_pair pair; /* from this pair, which the caller frees */
} sb_conviction;

/* `held` are pinned throughout. */
sb_status sb_convict(sb_reruns reruns, const sb_pins *held, const sb_suspects *suspects, const sb_root *root,
                     sb_conviction *conviction);

#endif
