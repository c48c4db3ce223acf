/* Text built in the caller's buffer. What does not fit is dropped. */
#ifndef SB_DIAGNOSE_TEXT_H
#define SB_DIAGNOSE_TEXT_H

#include "core/base.h"

typedef struct {
    char *chars;
    size_t capacity, length;
} sb_text;

/* Empty text in a buffer of at least one byte. */
sb_text sb_text_in(char *buffer, size_t capacity);
void sb_append(sb_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
