#include "diagnose/quoting.h"

#include <ctype.h>
#include <string.h>

#include "diagnose/characters.h"

enum { NO_BREAK_SPACE = 0xa0 };

static const char live_in_double_quotes[] = "\"$`\\!";

/* A browser copies a no-break space as a plain one. */
static bool survives_pasting(sb_character character) {
    return character.is_shown && character.point != NO_BREAK_SPACE;
}

static bool has_only_pastable(const char *text) {
    for (; *text; text += sb_character_at(text).length)
        if (!survives_pasting(sb_character_at(text)))
            return false;
    return true;
}

static bool needs_no_quotes(char c) {
    return isalnum((unsigned char)c) || (unsigned char)c > 0x7f || strchr("_-+=:,./@%", c);
}

static void append_with_escapes(const char *word, sb_text *text) {
    sb_append(text, "$'");
    while (*word) {
        sb_character next = sb_character_at(word);
        if (*word == '\n')
            sb_append(text, "\\n");
        else if (survives_pasting(next))
            sb_append(text, "%s%.*s", *word == '\'' || *word == '\\' ? "\\" : "", next.length, word);
        else
            for (int i = 0; i < next.length; i++)
                sb_append(text, "\\%03o", (unsigned char)word[i]);
        word += next.length;
    }
    sb_append(text, "'");
}

void sb_append_quoted(const char *word, sb_text *text) {
    bool is_plain = *word && *word != '='; /* zsh expands =word */
    for (const char *c = word; *c; c++)
        is_plain &= needs_no_quotes(*c);
    if (!has_only_pastable(word)) {
        append_with_escapes(word, text);
    } else if (is_plain) {
        sb_append(text, "%s", word);
    } else if (strchr(word, '\'') && !strpbrk(word, live_in_double_quotes)) {
        sb_append(text, "\"%s\"", word);
    } else {
        sb_append(text, "'");
        for (; *word; word++)
            sb_append(text, "%.*s", *word == '\'' ? 4 : 1, *word == '\'' ? "'\\''" : word);
        sb_append(text, "'");
    }
}

/* The last byte of the character or the quotation that begins here, or NULL if a shell would act on it. */
static const char *end_of_piece(const char *at) {
    if (*at == '\'')
        return strchr(at + 1, '\'');
    if (*at == '"') {
        at = strpbrk(at + 1, live_in_double_quotes);
        return at && *at == '"' ? at : NULL;
    }
    if (*at == '\\')
        return at[1] == '\'' ? at + 1 : NULL;
    if (*at != '$' || at[1] != '\'')
        return *at == ' ' || needs_no_quotes(*at) ? at : NULL;
    for (at += 2; *at && *at != '\''; at++)
        at += *at == '\\' && at[1];
    return *at ? at : NULL;
}

bool sb_is_only_words(const char *line) {
    for (const char *at = line; *at; at++) {
        at = end_of_piece(at);
        if (!at)
            return false;
    }
    return has_only_pastable(line);
}
