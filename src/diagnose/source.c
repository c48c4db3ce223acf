#include "diagnose/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "diagnose/secrets.h"

enum { LARGEST_SOURCE_FILE = 1 << 26 };

const char *sb_shorten_path(const char *path, const char *folder) {
    static const char installed[] = "-packages/";
    const char *within = strstr(path, installed);
    size_t length = folder ? strlen(folder) : 0;
    if (within)
        return within + strlen(installed);
    return length && strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

void sb_append_source_line(const char *path, uint32_t number, sb_text *text) {
    struct stat status;
    bool is_source =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size < LARGEST_SOURCE_FILE;
    FILE *file = is_source ? fopen(path, "re") : NULL;
    if (!file)
        return;
    char *line = NULL;
    for (size_t capacity = 0; number && getline(&line, &capacity, file) >= 0;)
        number--;
    if (!number && line) {
        line[strcspn(line, "\r\n")] = '\0';
        sb_append_masked(line + strspn(line, " \t"), NULL, text);
    }
    free(line);
    fclose(file);
}
