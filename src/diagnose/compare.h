/* Whether two runs agree. They are lined up by lane, so it does not matter how their threads interleaved. */
#ifndef SB_DIAGNOSE_COMPARE_H
#define SB_DIAGNOSE_COMPARE_H

#include "diagnose/text.h"
#include "trace/trace.h"

/* Also the exit status. */
typedef enum { SB_SAME, SB_DIFFERS, SB_TROUBLE } sb_verdict;

enum { SB_MAX_DIFFERENCES = 64 };

/* A checkpoint that differs, or that only one run reached. */
typedef struct {
    const sb_checkpoint *in[2];
    uint64_t lane; /* in the first run that has it */
    uint32_t step;
    sb_checkpoint_kind kind;
} sb_difference;

typedef struct {
    sb_trace *runs[2];
    sb_verdict verdict;
    bool is_judged_by_ops;
    /* The earliest first. There is none if only ops differ. */
    sb_difference differences[SB_MAX_DIFFERENCES];
    size_t difference_count;
    int troubled_run;
    char trouble[768];
} sb_pair;

void sb_compare(sb_pair *pair);
void sb_free_pair(sb_pair *pair);

/* Gets a checkpoint of each run, or NULL for the run that should have had one. */
typedef void sb_match_visitor(void *context, const sb_series *series, const sb_checkpoint *first,
                              const sb_checkpoint *second);

/* Visits each place at which the runs are compared, once. */
void sb_visit_matches(const sb_pair *pair, sb_match_visitor *visit, void *context);

/* Whether a run has nothing but its ops to be judged by. */
bool sb_needs_ops(const sb_trace *run);

/* Appends why agreeing with this run would prove nothing. False if there is no such reason. */
bool sb_describe_trouble(const sb_trace *run, sb_text *text);

/* The same, but for ranks that are missing: another command may have recorded them. */
bool sb_describe_trouble_of_part(const sb_trace *run, sb_text *text);

/* For a run that is under way: the earliest checkpoint since the last call that differs from the other's. */
const sb_checkpoint *sb_find_new_difference(sb_trace *growing, const sb_trace *other);

#endif
