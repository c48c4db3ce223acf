/* The command's output: all of it in a log, and its end in memory, in case the disk is full. */
#ifndef SB_LAUNCH_KEEPER_OUTPUT_H
#define SB_LAUNCH_KEEPER_OUTPUT_H

#include "diagnose/text.h"

enum { SB_TAIL_LINES = 15, SB_TAIL_WIDTH = 1000 };

typedef struct {
    char lines[SB_TAIL_LINES + 1][SB_TAIL_WIDTH]; /* a ring, with one unfinished line */
    size_t finished, column;
    bool after_return;
} sb_tail;

/* Moves what is waiting in a non-blocking pipe. Returns its size, or -1 once the pipe has ended. */
long sb_collect_output(int pipe, int log, sb_tail *tail);

/* Appends as many of the last lines as fit, each with its newline. */
void sb_append_tail(sb_text *text, const sb_tail *tail);

#endif
