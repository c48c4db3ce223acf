/* Finds the line and the cause, for a pair of runs that differ. */
#ifndef SB_DIAGNOSE_DIAGNOSE_H
#define SB_DIAGNOSE_DIAGNOSE_H

#include "diagnose/pinning.h"
#include "diagnose/report.h"

/* Adds findings to a report that has its summary. `reruns` may be NULL: a note is then only suspected. */
sb_status sb_diagnose(const sb_pair *pair, const sb_reruns *reruns, sb_report *report);

/* For a pair without ops whose difference did not come back when they were traced. */
sb_status sb_diagnose_by_luck(const sb_pair *pair, sb_report *report);

#endif
