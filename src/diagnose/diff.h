/* The report on two kept traces. */
#ifndef SB_DIAGNOSE_DIFF_H
#define SB_DIAGNOSE_DIFF_H

#include "diagnose/report.h"

/* The report starts as {0}. Every failure ends up in it, as trouble. */
void sb_diff(const char *first, const char *second, sb_report *report);

#endif
