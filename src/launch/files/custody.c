#include "launch/files/custody.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "launch/files/restore.h"
#include "launch/files/summary.h"

static int open_in_undo(const char *run_folder, const char *name, int flags) {
    char path[PATH_MAX];
    return sb_undo_path(path, run_folder, name) ? open(path, O_RDWR | O_CLOEXEC | flags, 0600) : -1;
}

static bool lock(int file, int how) {
    int result;
    while ((result = flock(file, how)) != 0 && errno == EINTR)
        continue;
    return result == 0;
}

static void let_go(sb_custody *custody) {
    if (custody->heartbeat >= 0)
        close(custody->heartbeat);
    if (custody->owner >= 0)
        close(custody->owner);
    *custody = (sb_custody){-1, -1};
}

sb_status sb_begin_custody(const char *run_folder, sb_custody *custody) {
    char working[PATH_MAX], folder[PATH_MAX];
    *custody = (sb_custody){-1, -1};
    if (!getcwd(working, sizeof working) || access(working, X_OK) != 0)
        return sb_fail(
            SB_SYSTEM_ERROR,
            "cannot reach the working folder by its path: %s. --in-place runs without protecting files",
            strerror(errno));
    if (sb_undo_path(folder, run_folder, "") && sb_make_folders(folder) &&
        (custody->heartbeat = open_in_undo(run_folder, "heartbeat", O_CREAT)) >= 0 &&
        (custody->owner = open_in_undo(run_folder, "owner", O_CREAT)) >= 0) {
        /* Where a file system has no locks, no one can take over either. */
        lock(custody->owner, LOCK_EX);
        lock(custody->heartbeat, LOCK_EX);
        if (sb_create_journal(run_folder, working))
            return SB_OK;
    }
    sb_status status =
        sb_fail(SB_SYSTEM_ERROR, "cannot start a journal in %s: %s. Set XDG_STATE_HOME to a folder with room",
                run_folder, strerror(errno));
    sb_end_custody(run_folder, custody);
    return status;
}

bool sb_take_over_custody(const char *run_folder, sb_custody *custody) {
    *custody = (sb_custody){open_in_undo(run_folder, "owner", 0), open_in_undo(run_folder, "heartbeat", 0)};
    if (lock(custody->owner, LOCK_SH | LOCK_NB) && lock(custody->heartbeat, LOCK_EX))
        return true;
    let_go(custody);
    return false;
}

void sb_beat(const sb_custody *custody) {
    futimens(custody->heartbeat, NULL);
}

struct timespec sb_time_of_death(const sb_custody *custody) {
    struct stat heartbeat = {0};
    fstat(custody->heartbeat, &heartbeat);
    long nanoseconds = heartbeat.st_mtim.tv_nsec + 2L * SB_HEARTBEAT_MILLISECONDS * 1000000;
    return (struct timespec){heartbeat.st_mtim.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

sb_status sb_undo_run(sb_journal *journal, sb_file_changes *changes) {
    bool is_settled = sb_restore_files(journal, NULL);
    sb_summarise_restoring(journal, changes);
    const sb_entry *worst = NULL;
    size_t failures = 0;
    for (size_t i = 0; i < journal->count; i++) {
        const sb_entry *entry = journal->entries[i];
        failures += entry->outcome == SB_FAILED;
        if (entry->outcome == SB_FAILED && (!worst || (entry->was.mode && !worst->was.mode)))
            worst = entry;
    }
    if (!worst)
        return SB_OK;
    char line[1024];
    sb_text text = sb_text_in(line, sizeof line);
    sb_explain_outcome(&text, journal, worst);
    if (failures > 1)
        sb_append(&text, " (%zu more failed)", failures - 1);
    return sb_fail(SB_SYSTEM_ERROR, "%s%s", line, is_settled ? "" : ". The next samebits check tries again");
}

void sb_end_custody(const char *run_folder, sb_custody *custody) {
    static const char *const names[] = {"owner", "heartbeat", "postponed"};
    char path[PATH_MAX];
    bool is_needed = !sb_undo_path(path, run_folder, "journal") || access(path, F_OK) == 0;
    for (size_t i = 0; !is_needed && i < SB_COUNT_OF(names); i++)
        if (sb_undo_path(path, run_folder, names[i]))
            unlink(path);
    let_go(custody);
    if (!is_needed && sb_undo_path(path, run_folder, ""))
        rmdir(path);
}
