/* Finds the bytes of a text that are credentials, by their names and by their shapes. */
#ifndef SB_DIAGNOSE_SECRET_SPANS_H
#define SB_DIAGNOSE_SECRET_SPANS_H

#include "core/base.h"

typedef struct {
    const char *chars; /* ends in NUL */
    size_t length;
    bool *is_secret; /* one for each byte */
} sb_marked_text;

/* One word of a command, which follows the word `previous`. */
void sb_mark_argument(sb_marked_text *word, const char *previous);
/* NAME=value, from an environment. */
void sb_mark_variable(sb_marked_text *variable);
/* A log or a line of source, where `key` and `token` are mostly ordinary words. */
void sb_mark_prose(sb_marked_text *prose);

#endif
