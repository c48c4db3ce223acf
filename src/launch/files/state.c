#include "launch/files/state.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "launch/supervisor.h"

static const char *folder_in(const char *variable) {
    const char *value = getenv(variable);
    return value && *value == '/' ? value : NULL;
}

static bool name_root(int rank, char root[PATH_MAX]) {
    const char *state = folder_in("XDG_STATE_HOME"), *home = folder_in("HOME");
    if (rank == 0)
        return state ? sb_join_path(root, state, "samebits")
                     : home && sb_join_path(root, home, ".local/state/samebits");
    const char *temporary[SB_STATE_ROOTS] = {NULL, folder_in("TMPDIR"), "/tmp", "/var/tmp"};
    char name[32];
    snprintf(name, sizeof name, "samebits-%u", geteuid());
    return temporary[rank] && sb_join_path(root, temporary[rank], name);
}

bool sb_find_state_root(int rank, bool creates, char root[PATH_MAX]) {
    char named[PATH_MAX];
    struct stat folder;
    /* In a temporary folder, anyone could have planted a link. */
    if (!name_root(rank, named) || !sb_resolve_path(named, rank == 0, getpid(), root) ||
        (creates && !sb_make_folders(root)) || lstat(root, &folder) != 0)
        return false;
    errno = EACCES;
    return S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
           ((folder.st_mode & 077) == 0 || (creates && chmod(root, 0700) == 0));
}

static bool is_in_working_folder(int rank) {
    char named[PATH_MAX], root[PATH_MAX], working[PATH_MAX];
    return name_root(rank, named) && sb_resolve_path(named, true, getpid(), root) &&
           getcwd(working, sizeof working) && sb_path_within(root, working);
}

sb_status sb_make_check_folder(char *path, size_t capacity) {
    char name[64], root[PATH_MAX], folder[PATH_MAX];
    time_t now = time(NULL);
    struct tm local;
    strftime(name, sizeof name, "check-%Y%m%d-%H%M%S-XXXXXX", localtime_r(&now, &local));
    for (int inside = 0; inside < 2; inside++)
        for (int rank = 0; rank < SB_STATE_ROOTS; rank++) {
            if (is_in_working_folder(rank) != inside || !sb_find_state_root(rank, true, root) ||
                !sb_join_path(folder, root, name))
                continue;
            if (strlen(folder) >= capacity)
                return sb_fail(SB_INVALID, "the path %s is too long", folder);
            if (mkdtemp(folder)) {
                snprintf(path, capacity, "%s", folder);
                return SB_OK;
            }
        }
    return sb_fail(SB_SYSTEM_ERROR,
                   "cannot make a folder for this check, in the home folder or a temporary one: %s. Set "
                   "XDG_STATE_HOME to a folder with room",
                   strerror(errno));
}
