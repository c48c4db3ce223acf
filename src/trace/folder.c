#include "trace/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "trace/trace.h"

typedef struct {
    const char *folder;
    sb_names *files;
    size_t met; /* folders count too, or links back to their own folder would multiply */
} search;

void sb_free_names(sb_names *names) {
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free((void *)names->items);
    *names = (sb_names){0};
}

static bool is_trace_file(const struct dirent *entry) {
    const char *name = entry->d_name, *dot = strrchr(name, '.');
    bool is_process = strncmp(name, SB_PROCESS_FILE_PREFIX, strlen(SB_PROCESS_FILE_PREFIX)) == 0 && dot &&
                      strcmp(dot, SB_TRACE_SUFFIX) == 0;
    return is_process || strcmp(name, SB_RUN_FILE) == 0;
}

static bool may_be_part(const struct dirent *entry) {
    return *entry->d_name != '.' && entry->d_type != DT_REG;
}

static sb_status add_name(search *self, const char *part, const char *entry, const char *suffix,
                          sb_names *names) {
    char name[SB_LONGEST_NAME + 1];
    if (snprintf(name, sizeof name, "%s%s%s", part, entry, suffix) > SB_LONGEST_NAME)
        return sb_fail(SB_INVALID, "the name %.64s... in %s is too long", name, self->folder);
    if (++self->met > SB_MAX_FILES)
        return sb_fail(SB_UNSUPPORTED, "%s has over %d files and folders", self->folder, SB_MAX_FILES);
    SB_TRY(SB_RESERVE(*names, 1));
    if (!(names->items[names->count] = strdup(name)))
        return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
    names->count++;
    return SB_OK;
}

static sb_status cannot_list(const search *self, const char *part) {
    return sb_fail(SB_SYSTEM_ERROR, "cannot read the trace %s%s%s: %s", self->folder, *part ? "/" : "", part,
                   strerror(errno));
}

/* `part` is empty, or ends in a slash. */
static sb_status add_entries(search *self, const char *part, bool (*is_wanted)(const struct dirent *),
                             const char *suffix, sb_names *names) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", SB_LONGEST_FOLDER, self->folder, part);
    DIR *listing = opendir(path);
    if (!listing)
        return *part && errno == ENOTDIR ? SB_OK : cannot_list(self, part);
    sb_status status = SB_OK;
    for (const struct dirent *entry; status == SB_OK && (errno = 0, entry = readdir(listing));)
        status = is_wanted(entry) ? add_name(self, part, entry->d_name, suffix, names) : SB_OK;
    if (status == SB_OK && errno)
        status = cannot_list(self, part);
    closedir(listing);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by `depth` */
static sb_status search_part(search *self, const char *part, int depth) {
    size_t known = self->files->count;
    SB_TRY(add_entries(self, part, is_trace_file, "", self->files));
    if (self->files->count > known || depth == 0)
        return SB_OK;
    sb_names parts = {0};
    sb_status status = add_entries(self, part, may_be_part, "/", &parts);
    for (size_t i = 0; status == SB_OK && i < parts.count; i++)
        status = search_part(self, parts.items[i], depth - 1);
    sb_free_names(&parts);
    return status;
}

/* Folder by folder: a name comes before any that it begins. */
static int compare_names(const void *first, const void *second) {
    const unsigned char *a = *(const unsigned char *const *)first, *b = *(const unsigned char *const *)second;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 0 : *a) - (*b == '/' ? 0 : *b);
}

sb_status sb_list_trace_files(const char *folder, int depth, sb_names *names) {
    SB_TRY(search_part(&(search){folder, names, 0}, "", depth));
    if (names->count)
        qsort((void *)names->items, names->count, sizeof *names->items, compare_names);
    return SB_OK;
}
