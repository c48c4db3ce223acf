/* Copying, comparing and moving files, also between file systems. What returns false has set errno. */
#ifndef SB_LAUNCH_FILES_COPY_H
#define SB_LAUNCH_FILES_COPY_H

#include "core/base.h"

/* Creates `to` or overwrites it in place, and waits for the disk. Holes stay holes. Unless `lifeline` is -1,
 * it gives up when that socket is hung up, and at once if a large file cannot fit. */
bool sb_copy_file(const char *from, const char *to, int lifeline);

typedef enum { SB_CONTENT_DIFFERS, SB_CONTENT_IS_PREFIX, SB_CONTENT_IS_EQUAL } sb_likeness;
sb_likeness sb_compare_file(const char *path, const char *whole);

/* Both make the parents of `to`, and leave what they put there for its owner alone. Moving takes folders
 * too, and never leaves `to` as another name of a file elsewhere. */
bool sb_copy_aside(const char *from, const char *to);
bool sb_move_aside(const char *from, const char *to);

#endif
