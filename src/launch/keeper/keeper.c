#include "launch/keeper/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/files/intercept.h"
#include "launch/files/lifeline.h"
#include "launch/files/recover.h"
#include "launch/files/save.h"
#include "launch/keeper/descendants.h"
#include "launch/keeper/signals.h"
#include "launch/keeper/title.h"
#include "launch/launch.h"

enum { MOST_STOPS_IN_A_ROW = 32 };

typedef struct {
    sb_keeper_orders orders;
    bool passes_streams, protects_files;
    pid_t command, orphans_group;
    int children; /* readable when one has news */
    int starting; /* a socket to the command, which its exec closes */
    int output, log;
    sb_saver saver;
    sb_interceptor interceptor;
    int64_t last_beat;
} keeper;

static sb_status cannot(const char *action) {
    return sb_fail(SB_SYSTEM_ERROR, "cannot %s: %s", action, strerror(errno));
}

static void record(sb_failure *failure, sb_status status) {
    if (status == SB_OK || failure->status != SB_OK)
        return;
    snprintf(failure->text, sizeof failure->text, "%s", sb_last_error());
    failure->status = status;
}

static void announce(const keeper *self) {
    send(self->orders.channel, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void close_and_forget(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

/* Returns only if it fails. */
static sb_status become_command(const keeper *self, int output, int starting) {
    const sb_supervision *request = self->orders.request;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (self->protects_files)
        SB_TRY(sb_submit_to_interception(self->interceptor.mechanism, starting));
    if (!self->passes_streams && (setsid() < 0 || dup2(self->orders.input.for_command, STDIN_FILENO) < 0 ||
                                  dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0))
        return cannot("redirect the command's streams");
    if (request->prepare)
        SB_TRY(request->prepare(request->context));
    if (sb_vet_command(request->command[0]) != 0)
        return SB_INVALID;
    sb_release_interruptions();
    sigprocmask(SIG_SETMASK, &self->orders.command_mask, NULL);
    sb_become_command(request->command);
    return SB_INVALID;
}

static sb_status open_log(keeper *self) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/log", self->orders.request->folder);
    self->log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (self->log < 0 && errno != ENOSPC && errno != EDQUOT)
        return sb_fail(SB_SYSTEM_ERROR, "cannot create %s: %s", path, strerror(errno));
    return SB_OK;
}

static sb_status start_command(keeper *self) {
    sigset_t child_news;
    sigemptyset(&child_news);
    sigaddset(&child_news, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    self->children = signalfd(-1, &child_news, SFD_CLOEXEC | SFD_NONBLOCK);
    if (self->children < 0)
        return cannot("watch the command's processes");
    bool adopts_orphans = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0; /* older gVisors refuse */
    if (self->protects_files) {
        const sb_supervision *request = self->orders.request;
        SB_TRY(sb_start_saving(request->folder, request->kept, request->claims, self->orders.channel,
                               &self->saver));
        SB_TRY(sb_choose_mechanism(&self->interceptor.mechanism));
    }
    int output[2] = {-1, -1}, starting[2];
    if (!self->passes_streams) {
        setsid();
        SB_TRY(open_log(self));
        if (pipe2(output, O_CLOEXEC) != 0 || fcntl(output[0], F_SETFL, O_NONBLOCK) != 0)
            return cannot("make a pipe");
    }
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, starting) != 0)
        return cannot("make a socket");
    self->command = fork();
    if (self->command < 0)
        return cannot("start a process");
    if (self->command == 0) {
        close(starting[0]);
        record(&self->orders.report->run_failure, become_command(self, output[1], starting[1]));
        _exit(127);
    }
    self->orphans_group = adopts_orphans || self->passes_streams ? 0 : self->command;
    close(starting[1]);
    close_and_forget(&output[1]);
    close_and_forget(&self->orders.input.for_command);
    self->starting = starting[0];
    self->output = output[0];
    sb_set_title("sb-keeper");
    self->orders.request = NULL; /* it may point into argv */
    return self->protects_files ? sb_start_intercepting(&self->interceptor, self->command, self->starting)
                                : SB_OK;
}

/* Returns how long the keeper may sleep. */
static int keep_beating(keeper *self) {
    if (self->saver.journal.count == 0)
        return -1;
    int64_t now = sb_now_in_milliseconds();
    if (now - self->last_beat >= SB_HEARTBEAT_MILLISECONDS) {
        sb_beat(&self->orders.custody);
        self->last_beat = now;
    }
    return (int)(self->last_beat + SB_HEARTBEAT_MILLISECONDS - now);
}

static sb_status serve_children(keeper *self) {
    struct signalfd_siginfo news;
    if (read(self->children, &news, sizeof news) < 0 && errno != EAGAIN)
        return cannot("watch the command's processes");
    /* A command that does nothing but change files must not keep the keeper from its other duties. */
    for (int served = 0, status; served < MOST_STOPS_IN_A_ROW; served++) {
        pid_t child = waitpid(-1, &status, WNOHANG | __WALL);
        if (child <= 0)
            return SB_OK;
        if (WIFSTOPPED(status)) {
            SB_TRY(sb_serve_stop(&self->interceptor, child, status));
            keep_beating(self);
        } else if (child == self->command) {
            self->command = 0;
            self->orders.report->wait_status = status;
            self->orders.report->has_ended = true;
            announce(self);
        }
    }
    kill(getpid(), SIGCHLD);
    return SB_OK;
}

/* A signal that reached the keeper too was sent to the whole process group, so the command has it already. */
static void forward(const keeper *self, int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    if (self->command > 0 && sigtimedwait(&only, NULL, &(struct timespec){.tv_nsec = 20000000}) < 0)
        kill(self->command, number);
}

static sb_status serve(keeper *self) {
    enum { CHANNEL, STARTING, CHILDREN, CALLS, OUTPUT, INPUT, EVENTS };
    sb_keeper_report *report = self->orders.report;
    for (;;) {
        struct pollfd events[EVENTS] = {
            [CHANNEL] = {self->orders.channel, POLLIN, 0}, [STARTING] = {self->starting, POLLIN, 0},
            [CHILDREN] = {self->children, POLLIN, 0},      [CALLS] = {self->interceptor.listener, POLLIN, 0},
            [OUTPUT] = {self->output, POLLIN, 0},          [INPUT] = sb_input_event(&self->orders.input)};
        if (poll(events, EVENTS, keep_beating(self)) < 0 && errno != EINTR)
            return cannot("wait for the command");
        if (events[CHANNEL].revents) {
            unsigned char number;
            if (read(self->orders.channel, &number, 1) != 1)
                return SB_OK;
            forward(self, number);
        }
        if (events[STARTING].revents) {
            close_and_forget(&self->starting);
            report->has_started = report->run_failure.status == SB_OK;
            announce(self);
        }
        if (events[CHILDREN].revents)
            SB_TRY(serve_children(self));
        if (events[CALLS].revents & POLLIN)
            SB_TRY(sb_serve_notification(&self->interceptor));
        else if (events[CALLS].revents)
            close_and_forget(&self->interceptor.listener);
        if (events[OUTPUT].revents && sb_collect_output(self->output, self->log, &report->tail) < 0)
            close_and_forget(&self->output);
        if (events[INPUT].revents)
            SB_TRY(sb_feed_input(&self->orders.input));
    }
}

static void restore_files(keeper *self) {
    sb_keeper_report *report = self->orders.report;
    sb_beat(&self->orders.custody);
    record(&report->cleanup_failure, sb_undo_run(&self->saver.journal, &report->changes));
    if (sb_is_hung_up(self->orders.channel) && !report->is_awaited)
        sb_leave_notice(&self->saver.journal);
    report->has_restored = true;
}

void sb_become_keeper(sb_keeper_orders orders) {
    keeper self = {.orders = orders,
                   .passes_streams = orders.request->passes_streams,
                   .protects_files = orders.request->protects_files,
                   .output = -1,
                   .log = -1,
                   .saver.journal.file = -1};
    self.interceptor = (sb_interceptor){.listener = -1, .gate = {sb_save_before, &self.saver}};
    close_and_forget(&self.orders.custody.owner);
    sb_status status = start_command(&self);
    if (status == SB_OK)
        status = serve(&self);
    record(&orders.report->run_failure, status);
    sb_kill_descendants(self.orphans_group);
    while (sb_collect_output(self.output, self.log, &orders.report->tail) > 0)
        continue;
    if (self.saver.journal.file >= 0)
        restore_files(&self);
    _exit(0);
}
