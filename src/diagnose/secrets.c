#include "diagnose/secrets.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "diagnose/quoting.h"
#include "diagnose/secret_spans.h"

static const char mask[] = "***";

/* A shorter value turns up by chance, and masking it there would tell what it is. */
enum { SHORTEST_ECHO = 4, SHORTEST_ECHO_INSIDE_A_WORD = 8 };

static size_t run_length(const sb_marked_text *marked, size_t start) {
    size_t end = start;
    while (end < marked->length && marked->is_secret[end] == marked->is_secret[start])
        end++;
    return end - start;
}

static void append_marked(const sb_marked_text *marked, sb_text *text) {
    for (size_t at = 0, length; at < marked->length; at += length) {
        length = run_length(marked, at);
        if (marked->is_secret[at])
            sb_append(text, "%s", mask);
        else
            sb_append(text, "%.*s", (int)length, marked->chars + at);
    }
}

static bool begin_marking(const char *chars, sb_marked_text *marked) {
    size_t length = strlen(chars);
    *marked = (sb_marked_text){chars, length, calloc(length + 1, sizeof(bool))};
    return marked->is_secret != NULL;
}

static void append_masked_word(const char *word, const char *previous, sb_text *text) {
    sb_marked_text marked;
    bool has_memory = begin_marking(word, &marked);
    size_t capacity = (marked.length + 1) * sizeof mask;
    char *buffer = has_memory ? malloc(capacity) : NULL;
    if (buffer) {
        sb_text masked = sb_text_in(buffer, capacity);
        sb_mark_argument(&marked, previous);
        append_marked(&marked, &masked);
    }
    sb_append_quoted(buffer ? buffer : mask, text);
    free(buffer);
    free(marked.is_secret);
}

void sb_append_masked_command(char *const *command, sb_text *text) {
    for (size_t i = 0; command[i]; i++) {
        sb_append(text, "%s", i ? " " : "");
        append_masked_word(command[i], i ? command[i - 1] : "", text);
    }
}

static void mark_echoes(sb_marked_text *marked, const char *secret, size_t length) {
    if (length < SHORTEST_ECHO)
        return;
    const char *start = marked->chars, *end = start + marked->length;
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), secret, length)); at++) {
        bool is_in_a_word =
            (at > start && isalnum((unsigned char)at[-1])) || isalnum((unsigned char)at[length]);
        if (!is_in_a_word || length >= SHORTEST_ECHO_INSIDE_A_WORD)
            memset(marked->is_secret + (at - start), true, length);
    }
}

/* A secret of several lines can be echoed a line at a time. */
static void mark_echoes_of_lines(sb_marked_text *marked, const char *secret, size_t length) {
    for (const char *end = secret + length; secret < end;) {
        const char *newline = memchr(secret, '\n', (size_t)(end - secret)), *stop = newline ? newline : end;
        mark_echoes(marked, secret, (size_t)(stop - secret));
        secret = stop + (newline != NULL);
    }
}

/* `words` is a command or an environment. False if memory ran out. */
static bool mark_echoes_of_words(sb_marked_text *marked, char *const *words, bool is_command) {
    for (size_t i = 0; words && words[i]; i++) {
        sb_marked_text word;
        if (!begin_marking(words[i], &word))
            return false;
        if (is_command)
            sb_mark_argument(&word, i ? words[i - 1] : "");
        else
            sb_mark_variable(&word);
        for (size_t at = 0, length; at < word.length; at += length) {
            length = run_length(&word, at);
            if (word.is_secret[at])
                mark_echoes_of_lines(marked, word.chars + at, length);
        }
        free(word.is_secret);
    }
    return true;
}

void sb_append_masked(const char *raw, char *const *command, sb_text *text) {
    sb_marked_text marked;
    if (begin_marking(raw, &marked) && mark_echoes_of_words(&marked, command, true) &&
        mark_echoes_of_words(&marked, environ, false)) {
        sb_mark_prose(&marked);
        append_marked(&marked, text);
    } else {
        sb_append(text, "%s", mask);
    }
    free(marked.is_secret);
}
