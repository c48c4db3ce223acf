#include "launch/keeper/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static size_t slot(size_t line) {
    return line % (SB_TAIL_LINES + 1);
}

/* What follows a carriage return replaces the line, so a progress bar leaves only its last state. */
static void add_to_tail(sb_tail *tail, char next) {
    if (next == '\n') {
        tail->lines[slot(++tail->finished)][0] = '\0';
        tail->column = 0;
    } else if (next != '\r' && next != '\0') {
        char *line = tail->lines[slot(tail->finished)];
        if (tail->after_return)
            tail->column = 0;
        if (tail->column + 1 < SB_TAIL_WIDTH) {
            line[tail->column++] = next;
            line[tail->column] = '\0';
        }
    }
    tail->after_return = next == '\r';
}

long sb_collect_output(int pipe, int log, sb_tail *tail) {
    char chunk[1 << 16];
    ssize_t size = read(pipe, chunk, sizeof chunk);
    if (size <= 0)
        return size < 0 && errno == EAGAIN ? 0 : -1;
    for (ssize_t i = 0; i < size; i++)
        add_to_tail(tail, chunk[i]);
    for (ssize_t done = 0, step = 1; done < size && step > 0; done += step)
        step = write(log, chunk + done, (size_t)(size - done));
    return size;
}

void sb_append_tail(sb_text *text, const sb_tail *tail) {
    size_t end = tail->finished + (tail->column > 0), first = end;
    for (size_t room = text->capacity - text->length - 1; first > 0 && end - first < SB_TAIL_LINES; first--) {
        size_t size = strlen(tail->lines[slot(first - 1)]) + 1;
        if (size > room && first < end)
            break;
        room -= size < room ? size : room;
    }
    for (; first < end; first++)
        sb_append(text, "%s\n", tail->lines[slot(first)]);
}
