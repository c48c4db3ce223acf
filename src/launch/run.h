/* A run's settings, and the variable that hands them from a process to its children. */
#ifndef SB_LAUNCH_RUN_H
#define SB_LAUNCH_RUN_H

#include "core/status.h"
#include "diagnose/text.h"
#include "launch/ledger.h"
#include "launch/stream.h"

#define SB_RUN_VARIABLE "SAMEBITS_RUN"
#define SB_SEED_VARIABLE "SAMEBITS_SEED"

enum {
    SB_WARN_ONLY = 1,
    SB_KEEP_LISTING_ORDER = 2,
    SB_KEEP_WORKER_STREAMS = 4,
    SB_ONLY_OBSERVE = 8 /* for tracing: processes get their roles, and the seed gives only the hash seed */
};
enum { SB_MAX_THREADS = 4096, SB_RUN_TEXT_SIZE = 160 };

typedef struct {
    uint64_t seed;
    int threads; /* 0 leaves the count to the framework */
    unsigned flags;
    sb_ledger ledger;
    int command;  /* the pid of the command that `samebits run` became, or 0 */
    sb_role role; /* from which the processes that inherit this derive their own */
    bool named;   /* the role was made for one child, not for whichever come */
} sb_run;

/* Takes a number or "random" from `text`; if that is NULL, from SAMEBITS_SEED; failing that, 0. */
sb_status sb_choose_seed(const char *text, uint64_t *seed, bool *by_default);
sb_status sb_parse_threads(const char *text, int *threads);

/* The lines to print at the start, without a last newline. */
void sb_announce_run(const sb_run *run, bool seed_by_default, sb_text *text);

void sb_encode_run(const sb_run *run, char text[SB_RUN_TEXT_SIZE]);
sb_status sb_decode_run(const char *text, sb_run *run);

#endif
