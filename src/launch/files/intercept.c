#include "launch/files/intercept.h"

#include <elf.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/files/calls.h"

/* Missing from older headers. */
enum { FILTER_WAITS_KILLABLY = 1 << 5, ANSWER_CONTINUES = 1 };

static sb_status cannot_intercept(void) {
    return sb_fail(SB_SYSTEM_ERROR, "cannot watch the command's files: %s", strerror(errno));
}

static long trace(long request, pid_t thread, long address, uintptr_t data) {
    return syscall(SYS_ptrace, request, (long)thread, address, data);
}

typedef struct {
    char byte;
    struct iovec content;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
} envelope;

static struct cmsghdr *prepare_envelope(envelope *empty) {
    memset(empty, 0, sizeof *empty);
    empty->content = (struct iovec){&empty->byte, 1};
    empty->message = (struct msghdr){.msg_iov = &empty->content,
                                     .msg_iovlen = 1,
                                     .msg_control = empty->control,
                                     .msg_controllen = sizeof empty->control};
    return (struct cmsghdr *)empty->control;
}

static bool send_descriptor(int socket, int descriptor) {
    envelope letter;
    struct cmsghdr *header = prepare_envelope(&letter);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    return sendmsg(socket, &letter.message, MSG_NOSIGNAL) == 1;
}

static int receive_descriptor(int socket) {
    envelope letter;
    struct cmsghdr *header = prepare_envelope(&letter);
    int descriptor = -1;
    if (recvmsg(socket, &letter.message, MSG_CMSG_CLOEXEC) == 1 && header->cmsg_type == SCM_RIGHTS)
        memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return descriptor;
}

sb_status sb_submit_to_interception(sb_mechanism mechanism, int socket) {
    if (mechanism == SB_BY_TRACING) {
        char is_traced;
        bool submitted = read(socket, &is_traced, 1) == 1 && sb_install_filter(SECCOMP_RET_TRACE, 0) == 0;
        return submitted ? SB_OK : cannot_intercept();
    }
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    int listener = sb_install_filter(SECCOMP_RET_USER_NOTIF, flags | FILTER_WAITS_KILLABLY);
    if (listener < 0)
        listener = sb_install_filter(SECCOMP_RET_USER_NOTIF, flags);
    if (listener < 0 || !send_descriptor(socket, listener))
        return cannot_intercept();
    close(listener);
    return SB_OK;
}

sb_status sb_start_intercepting(sb_interceptor *interceptor, pid_t child, int socket) {
    if (interceptor->mechanism == SB_BY_NOTIFICATION) {
        interceptor->listener = receive_descriptor(socket);
        return interceptor->listener >= 0 ? SB_OK : cannot_intercept();
    }
    uintptr_t options = PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                        PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    bool is_traced = trace(PTRACE_SEIZE, child, 0, options) == 0 && send(socket, "", 1, MSG_NOSIGNAL) == 1;
    return is_traced ? SB_OK : cannot_intercept();
}

static sb_status pass_through_gate(const sb_interceptor *interceptor, const sb_system_call *call) {
    sb_change change;
    SB_TRY(sb_decode_call(call, &change));
    if (change.kind == SB_CHANGES_NOTHING)
        return SB_OK;
    return interceptor->gate.allow(interceptor->gate.context, &change);
}

static bool read_call(pid_t thread, sb_system_call *call) {
#if defined(__x86_64__) || defined(__aarch64__)
    struct user_regs_struct r = {0};
    struct iovec registers = {&r, sizeof r};
    if (trace(PTRACE_GETREGSET, thread, NT_PRSTATUS, (uintptr_t)&registers) != 0)
        return false;
#endif
#if defined(__x86_64__)
    *call = (sb_system_call){thread, (long)r.orig_rax, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
#elif defined(__aarch64__)
    *call = (sb_system_call){.thread = thread, .number = (long)r.regs[8]};
    memcpy(call->arguments, r.regs, sizeof call->arguments);
#else
    *call = (sb_system_call){.thread = thread, .number = -1};
#endif
    return true;
}

sb_status sb_serve_stop(const sb_interceptor *interceptor, pid_t thread, int wait_status) {
    int event = wait_status >> 16, number = WSTOPSIG(wait_status);
    if (event == PTRACE_EVENT_SECCOMP) {
        sb_system_call call;
        if (!read_call(thread, &call))
            return errno == ESRCH ? SB_OK : cannot_intercept();
        SB_TRY(pass_through_gate(interceptor, &call));
    }
    bool is_suspended = event == PTRACE_EVENT_STOP &&
                        (number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU);
    if (!is_suspended || trace(PTRACE_LISTEN, thread, 0, 0) != 0)
        trace(PTRACE_CONT, thread, 0, event ? 0 : (uintptr_t)number);
    return SB_OK;
}

sb_status sb_serve_notification(const sb_interceptor *interceptor) {
    struct seccomp_notif notice = {0};
    /* ENOENT: the caller has died, or was interrupted. */
    if (ioctl(interceptor->listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0)
        return errno == ENOENT || errno == EINTR ? SB_OK : cannot_intercept();
    sb_system_call call = {.thread = (pid_t)notice.pid, .number = notice.data.nr};
    memcpy(call.arguments, notice.data.args, sizeof call.arguments);
    SB_TRY(pass_through_gate(interceptor, &call));
    struct seccomp_notif_resp answer = {.id = notice.id, .flags = ANSWER_CONTINUES};
    if (ioctl(interceptor->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) != 0 && errno != ENOENT)
        return cannot_intercept();
    return SB_OK;
}

static sb_status notice_probe(void *seen, const sb_change *change) {
    *(bool *)seen |= change->kind == SB_CREATES && strcmp(change->path, "/proc/probe") == 0;
    return SB_OK;
}

static bool serve_probe(const sb_interceptor *interceptor, pid_t child) {
    if (interceptor->mechanism == SB_BY_NOTIFICATION) {
        struct pollfd call = {interceptor->listener, POLLIN, 0};
        return poll(&call, 1, 30000) == 1 && (call.revents & POLLIN) &&
               sb_serve_notification(interceptor) == SB_OK;
    }
    int status;
    while (waitpid(child, &status, __WALL) == child && WIFSTOPPED(status))
        if (sb_serve_stop(interceptor, child, status) != SB_OK)
            return false;
    return true;
}

static bool works(sb_mechanism mechanism) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        if (chdir("/proc") == 0 && sb_submit_to_interception(mechanism, ends[1]) == SB_OK)
            mkdir("probe", 0700);
        _exit(0);
    }
    close(ends[1]);
    bool seen = false;
    sb_interceptor probe = {mechanism, -1, {notice_probe, &seen}};
    bool served =
        child > 0 && sb_start_intercepting(&probe, child, ends[0]) == SB_OK && serve_probe(&probe, child);
    if (child > 0 && waitpid(child, NULL, WNOHANG | __WALL) == 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, __WALL);
    close(ends[0]);
    if (probe.listener >= 0)
        close(probe.listener);
    return served && seen;
}

sb_status sb_choose_mechanism(sb_mechanism *mechanism) {
    static const char *const names[SB_MECHANISMS] = {"ptrace", "notify"};
    const char *forced = getenv(SB_MECHANISM_VARIABLE);
    bool is_forced = forced && *forced, is_known = !is_forced;
    for (*mechanism = 0; *mechanism < SB_MECHANISMS; ++*mechanism) {
        if (is_forced && strcmp(forced, names[*mechanism]) != 0)
            continue;
        is_known = true;
        if (works(*mechanism))
            return SB_OK;
    }
    if (!is_known)
        return sb_fail(SB_INVALID, SB_MECHANISM_VARIABLE " must be ptrace or notify, not '%s'", forced);
    return sb_fail(
        SB_UNSUPPORTED,
        "cannot protect your files, as this system does not allow seccomp with %s. --in-place runs "
        "without protecting them",
        is_forced ? forced : "ptrace or notifications");
}
