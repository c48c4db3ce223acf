#include "launch/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/keeper/keeper.h"
#include "launch/keeper/signals.h"

struct sb_supervisor {
    pid_t keeper;
    int channel;
    sb_keeper_report *report;
    bool forwards_signals;
    sb_custody custody;
    char folder[PATH_MAX];
};

static sb_status status_of(const sb_failure *failure) {
    sb_status status = failure->status;
    return status == SB_OK ? SB_OK : sb_fail(status, "%s", failure->text);
}

static sb_status keeper_was_killed(void) {
    return sb_fail(SB_SYSTEM_ERROR, "the process that watched the command was killed");
}

/* Or a descriptor opened here could take the place of a stream that is closed. */
static void occupy_standard_streams(void) {
    int spare;
    while ((spare = open("/dev/null", O_RDWR)) >= 0 && spare <= STDERR_FILENO)
        continue;
    if (spare >= 0)
        close(spare);
}

static sb_status fork_keeper(sb_supervisor *self, sb_keeper_orders orders) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return sb_fail(SB_SYSTEM_ERROR, "cannot make a socket: %s", strerror(errno));
    self->channel = ends[0];
    orders.channel = ends[1];
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &orders.command_mask);
    self->keeper = fork();
    if (self->keeper == 0) {
        close(self->channel);
        sb_become_keeper(orders);
    }
    sb_status status =
        self->keeper > 0 ? SB_OK : sb_fail(SB_SYSTEM_ERROR, "cannot start a process: %s", strerror(errno));
    pthread_sigmask(SIG_SETMASK, &orders.command_mask, NULL);
    close(orders.channel);
    return status;
}

/* False once the keeper has gone. */
static bool receive_news(const sb_supervisor *self) {
    char news[16];
    ssize_t size = read(self->channel, news, sizeof news);
    return size > 0 || (size < 0 && errno == EINTR);
}

static sb_status start(sb_supervisor *self, const sb_supervision *request) {
    sb_keeper_orders orders = {.request = request, .report = self->report, .input = {-1, -1, -1, 0}};
    if (request->protects_files) {
        snprintf(self->folder, sizeof self->folder, "%s", request->folder);
        SB_TRY(sb_begin_custody(self->folder, &self->custody));
    }
    orders.custody = self->custody;
    if (!request->passes_streams)
        SB_TRY(sb_open_input(request->folder, &orders.input));
    sb_status status = fork_keeper(self, orders);
    sb_close_input(&orders.input);
    SB_TRY(status);
    while (!self->report->has_started && self->report->run_failure.status == SB_OK && receive_news(self))
        continue;
    if (self->report->has_started)
        return SB_OK;
    SB_TRY(status_of(&self->report->run_failure));
    return keeper_was_killed();
}

static sb_status restore_in_keepers_place(const sb_supervisor *self) {
    sb_journal journal;
    if (!sb_open_journal(self->folder, &journal))
        return errno == ENOENT ? SB_OK
                               : sb_fail(SB_SYSTEM_ERROR, "cannot read the journal in %s: %s", self->folder,
                                         strerror(errno));
    sb_status status = sb_undo_run(&journal, &self->report->changes);
    sb_close_journal(&journal);
    return status;
}

static sb_status dismiss_keeper(sb_supervisor *self) {
    self->report->is_awaited = true;
    shutdown(self->channel, SHUT_WR);
    while (self->keeper > 0 && waitpid(self->keeper, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (self->custody.owner < 0)
        return SB_OK;
    sb_status status = self->report->has_restored ? status_of(&self->report->cleanup_failure)
                                                  : restore_in_keepers_place(self);
    sb_end_custody(self->folder, &self->custody);
    return status;
}

static void release(sb_supervisor *self) {
    if (self->channel >= 0)
        close(self->channel);
    munmap(self->report, sizeof *self->report);
    free(self);
}

sb_status sb_supervise(const sb_supervision *request, sb_supervisor **supervisor) {
    *supervisor = NULL;
    if (!request->command || !request->command[0])
        return sb_fail(SB_INVALID, "there is no command to run");
    if ((!request->passes_streams || request->protects_files) &&
        (!request->folder || *request->folder != '/'))
        return sb_fail(SB_INVALID, "a run's folder must be an absolute path");
    occupy_standard_streams();
    SB_TRY(sb_catch_interruptions());
    sb_supervisor *self = malloc(sizeof *self);
    void *report =
        self ? mmap(NULL, sizeof *self->report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)
             : MAP_FAILED;
    if (report == MAP_FAILED) {
        free(self);
        return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
    }
    *self = (sb_supervisor){
        .channel = -1, .report = report, .forwards_signals = request->passes_streams, .custody = {-1, -1}};
    sb_status status = start(self, request);
    if (status == SB_OK) {
        *supervisor = self;
    } else {
        dismiss_keeper(self);
        release(self);
    }
    return status;
}

sb_status sb_fail_if_interrupted(void) {
    int number = sb_interruption();
    return number ? sb_fail(SB_SYSTEM_ERROR, "the check was interrupted (%s)", strsignal(number)) : SB_OK;
}

static bool take_interruptions(const sb_supervisor *self) {
    bool any = false;
    for (int number; (number = sb_take_interruption()); any = true)
        if (self->forwards_signals)
            send(self->channel, &(char){(char)number}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    return any;
}

sb_status sb_wait_for_command(sb_supervisor *supervisor, int milliseconds, sb_progress *progress) {
    const sb_keeper_report *report = supervisor->report;
    int64_t deadline = sb_now_in_milliseconds() + milliseconds;
    bool has_keeper = true;
    while (!take_interruptions(supervisor) && has_keeper && !report->has_ended) {
        struct pollfd events[] = {{supervisor->channel, POLLIN, 0},
                                  {sb_interruption_descriptor(), POLLIN, 0}};
        int left = milliseconds < 0 ? -1 : (int)sb_max(0, deadline - sb_now_in_milliseconds());
        if (poll(events, SB_COUNT_OF(events), left) == 0)
            break;
        if (events[0].revents)
            has_keeper = receive_news(supervisor);
    }
    *progress = (sb_progress){.has_ended = report->has_ended, .interruption = sb_interruption()};
    if (progress->has_ended && WIFSIGNALED(report->wait_status))
        progress->signal = WTERMSIG(report->wait_status);
    else if (progress->has_ended)
        progress->exit_status = WEXITSTATUS(report->wait_status);
    SB_TRY(status_of(&report->run_failure));
    return has_keeper ? SB_OK : keeper_was_killed();
}

sb_status sb_end_supervision(sb_supervisor *supervisor, sb_file_changes *changes, sb_text *last_lines) {
    sb_status status = dismiss_keeper(supervisor);
    const sb_keeper_report *report = supervisor->report;
    if (changes)
        *changes = report->changes;
    if (last_lines)
        sb_append_tail(last_lines, &report->tail);
    release(supervisor);
    return status;
}
