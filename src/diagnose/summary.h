/* The parts of a report that need no diagnosis: the verdict, the timeline, the environments, and what could
 * not be seen. */
#ifndef SB_DIAGNOSE_SUMMARY_H
#define SB_DIAGNOSE_SUMMARY_H

#include "diagnose/report.h"

/* For a pair that is no trouble. */
void sb_summarise(const sb_pair *pair, sb_report *report);

/* After the diagnosis: the risks, and the remarks that depend on the findings. */
void sb_conclude(const sb_pair *pair, sb_report *report);

#endif
