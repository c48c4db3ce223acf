/* The parts of the page that have a file of their own. */
#ifndef SB_DIAGNOSE_REPORT_HTML_H
#define SB_DIAGNOSE_REPORT_HTML_H

#include "diagnose/report.h"

void sb_put_html_style(FILE *stream);
void sb_put_html_timeline(const sb_report *report, FILE *stream);

#endif
