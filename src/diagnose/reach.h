/* The modules that a difference spreads through. */
#ifndef SB_DIAGNOSE_REACH_H
#define SB_DIAGNOSE_REACH_H

#include "diagnose/compare.h"

enum { SB_MAX_REACHED = 64 };

/* One pass of a module, and its first op that gave other bits. */
typedef struct {
    char module[256], op[128], file_name[128];
    bool is_backward;
    uint32_t line, step; /* or 0 */
    uint32_t trace_file;
    uint64_t key, time;
} sb_reached;

typedef struct {
    sb_reached items[SB_MAX_REACHED]; /* the earliest first */
    size_t count;
    bool was_followed; /* false if the traces hold no ops */
    bool may_go_on;    /* beyond the ops that were read, or the modules that are kept */
} sb_reach;

sb_status sb_follow_reach(const sb_pair *pair, sb_reach *reach);

#endif
