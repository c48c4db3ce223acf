/* Colour for a text report on a terminal. */
#ifndef SB_CLI_COLOUR_H
#define SB_CLI_COLOUR_H

#include "diagnose/report.h"

/* One that understands escape sequences. */
bool sb_is_terminal(FILE *stream);

/* The text report: in colour on a terminal, unless NO_COLOR says otherwise. */
void sb_show_report(const sb_report *report, const char *folder, FILE *stream);

#endif
