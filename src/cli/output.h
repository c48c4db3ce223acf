/* Where progress and reports go. */
#ifndef SB_CLI_OUTPUT_H
#define SB_CLI_OUTPUT_H

#include "diagnose/report.h"
#include "launch/supervisor.h"

/* On standard error. Progress is one line that changes on a terminal, and a line now and then elsewhere. */
extern const sb_listener sb_news_printer, sb_progress_printer;

/* One line on standard error, in which users' text cannot drive the terminal. */
void sb_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Each may be NULL, or "-" for standard output. */
typedef struct {
    const char *json, *html;
} sb_report_paths;

/* Fails now if the report could not be written later. */
sb_status sb_check_report_paths(sb_report_paths paths);

/* Returns the exit status. */
int sb_deliver_report(const sb_report *report, sb_report_paths paths);

#endif
