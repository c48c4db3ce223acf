#include "launch/installed.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each line of a record begins with a path and a comma. */
static bool record_lists(const char *record, const char *file) {
    FILE *stream = fopen(record, "re");
    if (!stream)
        return false;
    char *line = NULL;
    size_t capacity = 0, length = strlen(file);
    bool is_listed = false;
    while (!is_listed && getline(&line, &capacity, stream) > 0)
        is_listed = strncmp(line, file, length) == 0 && line[length] == ',';
    free(line);
    fclose(stream);
    return is_listed;
}

bool sb_installer_lists(const char *folder, const char *file) {
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    bool is_listed = false;
    for (const struct dirent *entry; !is_listed && (entry = readdir(listing));) {
        const char *suffix = strrchr(entry->d_name, '.');
        char record[PATH_MAX];
        is_listed = suffix && strcmp(suffix, ".dist-info") == 0 &&
                    snprintf(record, sizeof record, "%s/%s/RECORD", folder, entry->d_name) < PATH_MAX &&
                    record_lists(record, file);
    }
    closedir(listing);
    return is_listed;
}
