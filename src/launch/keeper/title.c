#include "launch/keeper/title.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

void sb_set_title(const char *title) {
    prctl(PR_SET_NAME, title);
    FILE *arguments = fopen("/proc/self/cmdline", "re");
    if (!arguments)
        return;
    /* The arguments lie end to end from argv[0] on. Only what is seen to match is overwritten. */
    char *start = program_invocation_name;
    size_t size = 0;
    while (fgetc(arguments) == (unsigned char)start[size])
        size++;
    if (feof(arguments) && size > 0) {
        memset(start, 0, size);
        snprintf(start, size, "%s", title);
    }
    fclose(arguments);
}
