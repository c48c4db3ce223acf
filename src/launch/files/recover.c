#include "launch/files/recover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "launch/files/custody.h"
#include "launch/files/restore.h"
#include "launch/files/state.h"
#include "launch/files/summary.h"

enum { LINE_SIZE = 3 * PATH_MAX, MOST_EXPLANATIONS = 20 };

static void say(sb_listener listener, const char *line) {
    if (listener.say)
        listener.say(listener.context, line);
}

static sb_text begin_line(char line[LINE_SIZE], const char *working) {
    sb_text text = sb_text_in(line, LINE_SIZE);
    sb_append(&text, "an earlier check in ");
    sb_append_path(&text, working);
    sb_append(&text, " was killed or cut short: ");
    return text;
}

static void tell(const sb_journal *journal, sb_listener listener) {
    char line[LINE_SIZE];
    sb_file_changes changes;
    sb_summarise_restoring(journal, &changes);
    if (changes.names[0]) {
        sb_text text = begin_line(line, journal->working);
        sb_append(&text, "%s. Its folder is ", changes.names);
        sb_append_path(&text, journal->run_folder);
        say(listener, line);
    }
    for (size_t i = 0, told = 0; i < journal->count && told < MOST_EXPLANATIONS; i++) {
        if (journal->entries[i]->outcome != SB_LEFT && journal->entries[i]->outcome != SB_FAILED)
            continue;
        sb_text text = sb_text_in(line, sizeof line);
        sb_explain_outcome(&text, journal, journal->entries[i]);
        say(listener, line);
        told++;
    }
}

static void write_line(void *file, const char *line) {
    dprintf(*(int *)file, "%s\n", line);
}

static int create_in_undo(const char *run_folder, const char *name) {
    char path[PATH_MAX];
    return sb_undo_path(path, run_folder, name) ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                                                : -1;
}

void sb_leave_notice(const sb_journal *journal) {
    int file = create_in_undo(journal->run_folder, "notice");
    if (file < 0)
        return;
    tell(journal, (sb_listener){write_line, &file});
    close(file);
}

static void pass_notice_on(const char *run_folder, sb_listener listener) {
    char path[PATH_MAX], line[LINE_SIZE];
    FILE *notice = sb_undo_path(path, run_folder, "notice") ? fopen(path, "re") : NULL;
    if (!notice)
        return;
    while (fgets(line, sizeof line, notice)) {
        line[strcspn(line, "\n")] = '\0';
        say(listener, line);
    }
    fclose(notice);
    unlink(path);
}

/* The journal stays for a start that can use it, such as one on another machine. This is said once. */
static void postpone(const char *run_folder, const char *subject, const char *reason, sb_listener listener) {
    int marker = create_in_undo(run_folder, "postponed");
    if (marker < 0 && errno == EEXIST)
        return;
    if (marker >= 0)
        close(marker);
    char line[LINE_SIZE];
    sb_text text = sb_text_in(line, sizeof line);
    sb_append(&text, "cannot put back the files of a killed check: ");
    sb_append_path(&text, subject);
    sb_append(&text, ": %s. What it saved is in ", reason);
    sb_append_path(&text, run_folder);
    sb_append(&text, "/undo");
    say(listener, line);
}

/* Machines that share a home folder can each have a folder of this name, and so can a fresh checkout. */
static const char *why_not_here(const sb_journal *journal) {
    const sb_entry *noted = sb_find_entry(journal, journal->working);
    if (journal->count == 0 || (noted && (noted->was.marks & SB_WAS_DISPLACED)))
        return NULL;
    struct stat now;
    if (access(journal->working, X_OK) != 0 || stat(journal->working, &now) != 0)
        return strerror(errno);
    sb_entry working = {.path = journal->working, .was = {.inode = journal->working_inode, .mode = S_IFDIR}};
    return sb_is_another_file(&working, &now) ? "another folder has this name now" : NULL;
}

static void recover(const char *run_folder, const sb_custody *custody, sb_listener listener) {
    sb_journal journal;
    if (!sb_open_journal(run_folder, &journal)) {
        if (errno != ENOENT)
            postpone(run_folder, "its journal",
                     errno == EBADMSG ? "damaged, or from another version" : strerror(errno), listener);
        return;
    }
    const char *reason = why_not_here(&journal);
    if (reason) {
        postpone(run_folder, journal.working, reason, listener);
    } else {
        struct timespec death = sb_time_of_death(custody);
        sb_restore_files(&journal, &death);
        tell(&journal, listener);
    }
    sb_close_journal(&journal);
}

typedef struct {
    const char *folder;
    sb_listener listener;
} search;

static bool visit_run(void *context, const char *name) {
    const search *check = context;
    char run_folder[PATH_MAX];
    sb_custody custody;
    if (sb_join_path(run_folder, check->folder, name) && sb_take_over_custody(run_folder, &custody)) {
        pass_notice_on(run_folder, check->listener);
        recover(run_folder, &custody, check->listener);
        sb_end_custody(run_folder, &custody);
    }
    return true;
}

static bool visit_check(void *context, const char *name) {
    const search *root = context;
    char folder[PATH_MAX];
    if (sb_join_path(folder, root->folder, name))
        sb_visit_folder(folder, visit_run, &(search){folder, root->listener});
    return true;
}

sb_status sb_recover_killed_checks(sb_listener listener) {
    char root[PATH_MAX];
    for (int rank = 0; rank < SB_STATE_ROOTS; rank++)
        if (sb_find_state_root(rank, false, root) &&
            !sb_visit_folder(root, visit_check, &(search){root, listener}))
            return sb_fail(SB_SYSTEM_ERROR, "cannot look for killed checks in %s: %s", root, strerror(errno));
    return SB_OK;
}
