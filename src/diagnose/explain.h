/* The long account of each cause and each known op, for a terminal and for the manual. */
#ifndef SB_DIAGNOSE_EXPLAIN_H
#define SB_DIAGNOSE_EXPLAIN_H

#include "diagnose/text.h"

/* Room for the longest of these texts. */
enum { SB_EXPLANATION_SIZE = 1 << 16 };

void sb_list_explanations(sb_text *text);

/* `word` is a cause, or an op under any of its names. False, with nothing appended, if it is neither. */
bool sb_explain(const char *word, sb_text *text);

/* The cause or op that `word` was most likely meant to be, or NULL if none is near. */
const char *sb_suggest_explanation(const char *word);

/* docs/causes.md. */
void sb_explain_in_markdown(sb_text *text);

#endif
