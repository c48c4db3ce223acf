/* Words for bash and zsh, in commands that the user may paste. */
#ifndef SB_DIAGNOSE_QUOTING_H
#define SB_DIAGNOSE_QUOTING_H

#include "diagnose/text.h"

/* A shell reads the result back as this one word. It holds only characters that can be shown. */
void sb_append_quoted(const char *word, sb_text *text);

/* Whether a shell would find nothing but words in this line, quoted as above. */
bool sb_is_only_words(const char *line);

#endif
