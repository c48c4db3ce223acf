/* Where progress and reports go. */
#ifndef SB_CLI_OUTPUT_H
#define SB_CLI_OUTPUT_H

#include "diagnose/report.h"
#include "launch/supervisor.h"

/* On standard error. Progress is one line that changes on a terminal, and a line now and then elsewhere. */
extern const sb_listener sb_news_printer, sb_progress_printer;

/* Fails now if the report could not be written later. `json` may be NULL, or "-" for standard output. */
sb_status sb_check_report_path(const char *json);

/* Returns the exit status. */
int sb_deliver_report(const sb_report *report, const char *json);

#endif
