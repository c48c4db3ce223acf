#include "launch/files/paths.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static bool fail_with(int error) {
    errno = error;
    return false;
}

bool sb_join_path(char joined[PATH_MAX], const char *folder, const char *name) {
    return snprintf(joined, PATH_MAX, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name) < PATH_MAX ||
           fail_with(ENAMETOOLONG);
}

void sb_parent_path(char parent[PATH_MAX], const char *path) {
    const char *slash = strrchr(path, '/');
    size_t length = slash && slash != path ? (size_t)(slash - path) : 1;
    memmove(parent, path, length);
    parent[length] = '\0';
}

bool sb_read_link(const char *link, char target[PATH_MAX]) {
    ssize_t length = readlink(link, target, PATH_MAX);
    if (length < 0 || length == PATH_MAX)
        return fail_with(length < 0 ? errno : ENAMETOOLONG);
    target[length] = '\0';
    return true;
}

const char *sb_path_within(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

static bool descend(char path[PATH_MAX], const char *name, size_t length) {
    size_t used = path[1] ? strlen(path) : 0;
    if (used + length + 2 > PATH_MAX)
        return fail_with(ENAMETOOLONG);
    path[used] = '/';
    memcpy(path + used + 1, name, length);
    path[used + 1 + length] = '\0';
    return true;
}

bool sb_resolve_path(const char *path, bool follows, pid_t viewer, char resolved[PATH_MAX]) {
    char pending[PATH_MAX], target[PATH_MAX];
    memcpy(resolved, "/", sizeof "/");
    for (int links = 0; *(path += strspn(path, "/"));) {
        const char *name = path;
        size_t length = strcspn(name, "/");
        path += length;
        if (length <= 2 && strncmp(name, "..", length) == 0) {
            if (length == 2)
                sb_parent_path(resolved, resolved);
            continue;
        }
        if (!descend(resolved, name, length))
            return false;
        if (strcmp(resolved, "/proc/self") == 0 || strcmp(resolved, "/proc/thread-self") == 0) {
            snprintf(resolved, PATH_MAX, "/proc/%d", viewer);
        } else if ((follows || path[strspn(path, "/")]) && sb_read_link(resolved, target)) {
            size_t head = strlen(target), rest = strlen(path) + 1;
            if (++links > MOST_LINKS || head + rest > PATH_MAX)
                return fail_with(links > MOST_LINKS ? ELOOP : ENAMETOOLONG);
            memcpy(target + head, path, rest);
            path = memcpy(pending, target, head + rest);
            sb_parent_path(resolved, *target == '/' ? "/" : resolved);
        }
    }
    return true;
}

bool sb_make_folders(const char *path) {
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    char partial[PATH_MAX];
    if (errno != ENOENT)
        return false;
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(partial, sizeof partial, "%.*s", (int)(slash - path), path);
        mkdir(partial, 0700);
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

bool sb_visit_folder(const char *folder, bool (*visit)(void *context, const char *name), void *context) {
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    bool goes_on = true;
    for (const struct dirent *entry; goes_on && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            goes_on = visit(context, entry->d_name);
    int error = errno;
    closedir(listing);
    return goes_on || fail_with(error);
}
