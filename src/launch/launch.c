#include "launch/launch.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/home.h"
#include "launch/environment.h"

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

static const char *get_own(void *context, const char *name) {
    (void)context;
    return getenv(name);
}

static bool set_own(void *context, const char *name, const char *value) {
    (void)context;
    return setenv(name, value, 1) == 0;
}

sb_status sb_prepare_launch(sb_run *run) {
    char boot[PATH_MAX];
    if (!sb_find_installed("_boot", boot, sizeof boot))
        return sb_fail(SB_UNSUPPORTED, "cannot find the Python package that belongs to this command: install "
                                       "samebits with pip");
    run->ledger = sb_create_ledger(true);
    run->command = getpid();
    run->role = SB_ROOT_ROLE;
    run->named = false;
    return sb_export_run(run, boot, (sb_environment){get_own, set_own, NULL});
}

/* 0, or the errno that executing this file would give. */
static int obstacle_at(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return ENOENT;
    if (S_ISDIR(file.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
}

static int obstacle_on_path(const char *name) {
    const char *folders = getenv("PATH");
    int obstacle = ENOENT;
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        char path[PATH_MAX];
        bool fits =
            snprintf(path, sizeof path, "%.*s%s%s", length, folders, length ? "/" : "", name) < PATH_MAX;
        int here = fits ? obstacle_at(path) : ENOENT;
        if (here != ENOENT && here != EISDIR)
            obstacle = here;
        folders += length;
        if (obstacle == 0 || !*folders)
            return obstacle;
    }
}

static int cannot_execute(const char *name, const char *reason) {
    sb_set_error("cannot execute '%s': %s", name, reason);
    return NOT_EXECUTABLE;
}

int sb_vet_command(const char *name) {
    int obstacle = strchr(name, '/') ? obstacle_at(name) : obstacle_on_path(name);
    if (obstacle == 0)
        return 0;
    if (obstacle != ENOENT)
        return cannot_execute(name, strerror(obstacle));
    sb_set_error("command not found: '%s'%s", name,
                 access(name, F_OK) == 0 ? " (for the file of that name, put python or ./ before it)" : "");
    return NOT_FOUND;
}

int sb_become_command(char *const *command) {
    execvp(command[0], command);
    return cannot_execute(command[0], errno == ENOENT ? "its interpreter is missing" : strerror(errno));
}
