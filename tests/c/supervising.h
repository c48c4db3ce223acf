/* For tests that supervise shell commands, each in a fresh folder with work/, outside/ and state/ in it. */
#ifndef SB_TESTS_SUPERVISING_H
#define SB_TESTS_SUPERVISING_H

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "launch/supervisor.h"

enum { PATIENCE_MILLISECONDS = 30000 };

#define REQUIRE(condition)                                                                    \
    do {                                                                                      \
        if (!(condition)) {                                                                   \
            fprintf(stderr, "%s:%d: cannot go on: %s (%s)\n", __FILE__, __LINE__, #condition, \
                    sb_last_error());                                                         \
            exit(1);                                                                          \
        }                                                                                     \
    } while (0)

static inline bool shell(const char *script) {
    return system(script) == 0;
}

#define CHECK_SHELL(script) CHECK_THAT(shell(script), "%s", script)

static inline void pause_for(long milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

static inline bool comes_true(const char *script) {
    for (int waited = 0; waited < PATIENCE_MILLISECONDS; waited += 20, pause_for(20))
        if (shell(script))
            return true;
    return false;
}

/* Scripts find it as $SCENE. */
static inline void enter_scene(void) {
    char made[] = "/tmp/samebits-test-XXXXXX", scene[PATH_MAX], path[PATH_MAX + 16];
    REQUIRE(mkdtemp(made) && realpath(made, scene) && chdir(scene) == 0 && shell("mkdir work outside state"));
    setenv("SCENE", scene, 1);
    snprintf(path, sizeof path, "%s/state", scene);
    setenv("XDG_STATE_HOME", path, 1);
    REQUIRE(chdir("work") == 0);
}

static inline void leave_scene(void) {
    REQUIRE(chdir("/") == 0 && shell("chmod -R u+rwX \"$SCENE\" && rm -r \"$SCENE\""));
}

typedef struct {
    sb_supervision request;
    char folder[PATH_MAX + 16], output[4096], error[1024];
    sb_supervisor *supervisor;
    sb_status status; /* the first that is not SB_OK */
    sb_progress progress;
    sb_file_changes changes;
} trial;

static inline void note_status(trial *run, sb_status status) {
    if (run->status == SB_OK && status != SB_OK) {
        run->status = status;
        snprintf(run->error, sizeof run->error, "%s", sb_last_error());
    }
}

/* Scripts find the run's folder as $RUN. */
static inline void make_run_folder(trial *run) {
    char check[PATH_MAX];
    REQUIRE(sb_make_check_folder(check, sizeof check) == SB_OK);
    snprintf(run->folder, sizeof run->folder, "%s/run-1", check);
    REQUIRE(mkdir(run->folder, 0700) == 0);
    setenv("RUN", run->folder, 1);
}

static inline void start_trial(trial *run, const char *script) {
    char *command[] = {"sh", "-c", (char *)script, NULL};
    if (!run->folder[0])
        make_run_folder(run);
    sb_supervision request = run->request;
    request.folder = run->folder;
    request.command = request.command ? request.command : command;
    note_status(run, sb_supervise(&request, &run->supervisor));
}

static inline void wait_for_trial(trial *run) {
    if (run->supervisor)
        note_status(run, sb_wait_for_command(run->supervisor, PATIENCE_MILLISECONDS, &run->progress));
}

static inline void end_trial(trial *run) {
    sb_text output = sb_text_in(run->output, sizeof run->output);
    if (run->supervisor)
        note_status(run, sb_end_supervision(run->supervisor, &run->changes, &output));
    run->supervisor = NULL;
}

static inline void run_trial(trial *run, const char *script) {
    start_trial(run, script);
    wait_for_trial(run);
    end_trial(run);
}

static inline bool succeeded(const trial *run) {
    return run->status == SB_OK && run->progress.has_ended && !run->progress.exit_status &&
           !run->progress.signal;
}

#define CHECK_SUCCEEDED(run) CHECK_THAT(succeeded(run), "the run failed: %s%s", (run)->output, (run)->error)

/* For a test that changes its process for good. */
static inline void in_own_process(void (*test)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        checks_failed = 0;
        test();
        fflush(NULL);
        _exit(checks_failed != 0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

#endif
