/* The commands to run after a report. */
#ifndef SB_DIAGNOSE_ADVICE_H
#define SB_DIAGNOSE_ADVICE_H

#include "diagnose/report.h"

typedef struct {
    const char *purpose; /* a constant */
    char command[SB_LONGEST_SUGGESTION];
} sb_suggestion;

typedef struct {
    sb_suggestion items[3]; /* the most useful first */
    size_t count;
} sb_advice;

void sb_advise(const sb_report *report, sb_advice *advice);

/* If not, since they were too long to keep, the word OPTIONS stands for them. */
bool sb_has_whole_options(const sb_report *report);

#endif
