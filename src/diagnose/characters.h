/* Users' text is any bytes. This tells which of them can be shown as they are. */
#ifndef SB_DIAGNOSE_CHARACTERS_H
#define SB_DIAGNOSE_CHARACTERS_H

#include "diagnose/text.h"

typedef struct {
    uint32_t point; /* a byte that is no UTF-8 is a surrogate, as Python's os.fsdecode reads it */
    int length;     /* in bytes, at least 1 */
    bool is_shown;  /* false if it could drive a terminal, or hide or reorder the text around it */
} sb_character;

sb_character sb_character_at(const char *text);

/* For a terminal: one line, with a question mark for each character that is not shown. */
void sb_make_plain(char *text);
void sb_append_plainly(const char *raw, sb_text *text);

#endif
