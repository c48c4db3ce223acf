/* Runs a command once, as a child that can be watched and stopped, with the user's files kept safe. */
#ifndef SB_LAUNCH_SUPERVISOR_H
#define SB_LAUNCH_SUPERVISOR_H

#include "core/status.h"
#include "diagnose/text.h"

/* One line for the user, with no newline. */
typedef struct {
    void (*say)(void *context, const char *line);
    void *context;
} sb_listener;

typedef struct {
    char *const *command;
    /* Called in the child just before it becomes the command, to set its environment. */
    sb_status (*prepare)(void *context);
    void *context;
    const char *folder; /* the run's own: absolute, and it exists */
    /* True: the command has this process's streams and terminal, and `folder` is left alone. False: its
     * output goes to folder/log, and every run reads the same input. */
    bool passes_streams;
    bool protects_files;
    const char *const *kept; /* absolute paths that are left as the command leaves them; ends in NULL */
    /* A folder in which the runs of other machines, too, say which files they change; or NULL. */
    const char *claims;
} sb_supervision;

typedef struct {
    bool has_ended;   /* the command itself; its children may live on until sb_end_supervision */
    int exit_status;  /* if it exited */
    int signal;       /* that killed it, or 0 */
    int interruption; /* SIGINT, SIGTERM, SIGHUP or SIGQUIT, if this process was sent one; or 0 */
} sb_progress;

typedef struct {
    size_t restored, moved; /* files put back, and new files or folders moved to folder/files */
    char names[512];        /* the first few of them, as a phrase: "put back best.pt; moved out/, log.txt" */
    size_t left;            /* not put back, being in another program's hands; see folder/originals */
} sb_file_changes;

typedef struct sb_supervisor sb_supervisor;

/* From the first call on, the four signals above no longer end this process, but show in sb_progress and in
 * sb_interruption(), so that files are always put back. */
sb_status sb_supervise(const sb_supervision *request, sb_supervisor **supervisor);
int sb_interruption(void);
sb_status sb_fail_if_interrupted(void);

/* Serves the command until it ends, a signal comes, or the time is up. */
sb_status sb_wait_for_command(sb_supervisor *supervisor, int milliseconds, sb_progress *progress);

/* Kills what is left of the command and all its descendants, without setting off their handlers, puts the
 * files back, and frees the supervisor. `last_lines` gets the end of the output, unmasked. */
sb_status sb_end_supervision(sb_supervisor *supervisor, sb_file_changes *changes, sb_text *last_lines);

/* Makes a new folder, for its owner alone, to hold the run folders of one check. It is outside the working
 * folder wherever that is possible. */
sb_status sb_make_check_folder(char *path, size_t capacity);

/* Puts back the files of every check of this user's that was killed, except where they have changed since. */
sb_status sb_recover_killed_checks(sb_listener listener);

#endif
