#include "launch/files/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "launch/files/paths.h"

#if defined(__x86_64__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define NATIVE_ARCHITECTURE 0 /* matches no call, which the probe notices */
#endif

/* The same on every architecture, and missing from older headers. */
enum { IO_URING_SETUP = 425, OPENAT2 = 437, FCHMODAT2 = 452 };
enum { OPEN_CHANGES = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, SMALLEST_PAGE = 4096 };

typedef enum { NO_FLAGS, OPEN_FLAGS, OPEN_HOW, AT_FLAGS, RENAME_FLAGS } flag_style;

/* Arguments count from 1, so that 0 is none. */
typedef struct {
    int folder, name;
} place;

typedef struct {
    long number;
    sb_change_kind kind;
    bool follows;
    place path, destination;
    flag_style style;
    int flags;
} call_shape;

static const call_shape shapes[] = {
    {SYS_openat, SB_WRITES, true, {1, 2}, {0, 0}, OPEN_FLAGS, 3},
    {OPENAT2, SB_WRITES, true, {1, 2}, {0, 0}, OPEN_HOW, 3},
    {SYS_truncate, SB_WRITES, true, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_mkdirat, SB_CREATES, false, {1, 2}, {0, 0}, NO_FLAGS, 0},
    {SYS_mknodat, SB_CREATES, false, {1, 2}, {0, 0}, NO_FLAGS, 0},
    {SYS_symlinkat, SB_CREATES, false, {2, 3}, {0, 0}, NO_FLAGS, 0},
    {SYS_unlinkat, SB_REMOVES, false, {1, 2}, {0, 0}, NO_FLAGS, 0},
    {SYS_linkat, SB_LINKS, false, {1, 2}, {3, 4}, AT_FLAGS, 5},
    {SYS_renameat, SB_RENAMES, false, {1, 2}, {3, 4}, NO_FLAGS, 0},
    {SYS_renameat2, SB_RENAMES, false, {1, 2}, {3, 4}, RENAME_FLAGS, 5},
    {SYS_fchmod, SB_SETS_ATTRIBUTES, true, {1, 0}, {0, 0}, NO_FLAGS, 0},
    {SYS_fchmodat, SB_SETS_ATTRIBUTES, true, {1, 2}, {0, 0}, NO_FLAGS, 0},
    {FCHMODAT2, SB_SETS_ATTRIBUTES, true, {1, 2}, {0, 0}, AT_FLAGS, 4},
    {SYS_utimensat, SB_SETS_ATTRIBUTES, true, {1, 2}, {0, 0}, AT_FLAGS, 4},
#ifdef __x86_64__
    {SYS_open, SB_WRITES, true, {0, 1}, {0, 0}, OPEN_FLAGS, 2},
    {SYS_creat, SB_CREATES_OR_WRITES, true, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_mkdir, SB_CREATES, false, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_mknod, SB_CREATES, false, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_symlink, SB_CREATES, false, {0, 2}, {0, 0}, NO_FLAGS, 0},
    {SYS_unlink, SB_REMOVES, false, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_rmdir, SB_REMOVES, false, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_link, SB_LINKS, false, {0, 1}, {0, 2}, NO_FLAGS, 0},
    {SYS_rename, SB_RENAMES, false, {0, 1}, {0, 2}, NO_FLAGS, 0},
    {SYS_chmod, SB_SETS_ATTRIBUTES, true, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_utime, SB_SETS_ATTRIBUTES, true, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_utimes, SB_SETS_ATTRIBUTES, true, {0, 1}, {0, 0}, NO_FLAGS, 0},
    {SYS_futimesat, SB_SETS_ATTRIBUTES, true, {1, 2}, {0, 0}, NO_FLAGS, 0},
#endif
};

static struct sock_filter load(size_t offset) {
    return (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static struct sock_filter skip_unless(uint16_t test, long value, uint8_t count) {
    return (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, (uint32_t)value, 0, count);
}

static struct sock_filter answer(uint32_t action) {
    return (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
}

int sb_install_filter(uint32_t action, unsigned flags) {
    struct sock_filter code[8 + 5 * SB_COUNT_OF(shapes)], *next = code;
    *next++ = load(offsetof(struct seccomp_data, arch));
    *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCHITECTURE, 1, 0);
    *next++ = answer(SECCOMP_RET_ALLOW);
    *next++ = load(offsetof(struct seccomp_data, nr));
    /* A ring opens and removes files with no system call. Its users fall back, as they do in containers. */
    *next++ = skip_unless(BPF_JEQ, IO_URING_SETUP, 1);
    *next++ = answer(SECCOMP_RET_ERRNO | ENOSYS);
    for (const call_shape *shape = shapes; shape < shapes + SB_COUNT_OF(shapes); shape++) {
        bool may_only_read = shape->style == OPEN_FLAGS;
        *next++ = skip_unless(BPF_JEQ, shape->number, may_only_read ? 4 : 1);
        if (may_only_read) {
            *next++ = load(offsetof(struct seccomp_data, args) + sizeof(uint64_t) * (shape->flags - 1));
            *next++ = skip_unless(BPF_JSET, OPEN_CHANGES, 1);
        }
        *next++ = answer(action);
        if (may_only_read)
            *next++ = answer(SECCOMP_RET_ALLOW);
    }
    *next++ = answer(SECCOMP_RET_ALLOW);
    struct sock_fprog program = {(unsigned short)(next - code), code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    /* Without SPEC_ALLOW, older kernels slow a filtered process down. Some do not know the flag. */
    long result =
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program);
    if (result < 0 && errno == EINVAL)
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
    return (int)result;
}

static bool read_memory(pid_t thread, uint64_t address, void *bytes, size_t size) {
    struct iovec here = {bytes, size}, there = {(void *)address, size}; // NOLINT(performance-no-int-to-ptr)
    errno = EFAULT;                                                     /* a short read sets none */
    if (process_vm_readv(thread, &here, 1, &there, 1, 0) == (ssize_t)size)
        return true;
    if (errno != ENOSYS && errno != EPERM)
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", thread);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    bool is_whole = pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
    close(memory);
    errno = EFAULT;
    return is_whole;
}

static bool read_name(pid_t thread, uint64_t address, char name[PATH_MAX]) {
    for (size_t done = 0, size; done < PATH_MAX; done += size) {
        size = SMALLEST_PAGE - (address + done) % SMALLEST_PAGE;
        size = size < PATH_MAX - done ? size : PATH_MAX - done;
        if (!read_memory(thread, address + done, name + done, size))
            return false;
        if (memchr(name + done, '\0', size))
            return true;
    }
    errno = EFAULT;
    return false;
}

static bool read_path(const sb_system_call *call, place where, bool follows, char path[PATH_MAX]) {
    char name[PATH_MAX], link[64], folder[PATH_MAX], joined[PATH_MAX];
    uint64_t address = where.name ? call->arguments[where.name - 1] : 0;
    name[0] = '\0';
    if (address && !read_name(call->thread, address, name))
        return false;
    if (name[0] == '/')
        return sb_resolve_path(name, follows, call->thread, path);
    int descriptor = where.folder ? (int)call->arguments[where.folder - 1] : AT_FDCWD;
    if (descriptor == AT_FDCWD)
        snprintf(link, sizeof link, "/proc/%d/cwd", call->thread);
    else
        snprintf(link, sizeof link, "/proc/%d/fd/%d", call->thread, descriptor);
    if (!sb_read_link(link, folder))
        return false;
    errno = ENOENT; /* for a pipe or a socket */
    return folder[0] == '/' && sb_join_path(joined, folder, name) &&
           sb_resolve_path(joined, follows, call->thread, path);
}

static void apply_open_flags(uint64_t flags, sb_change_kind *kind, bool *follows) {
    bool writes = flags & (O_WRONLY | O_RDWR | O_TRUNC), exclusive = (flags & O_CREAT) && (flags & O_EXCL);
    *follows = !(flags & O_NOFOLLOW) && !exclusive;
    if (flags & O_CREAT)
        *kind = writes && !exclusive ? SB_CREATES_OR_WRITES : SB_CREATES;
    else
        *kind = writes ? SB_WRITES : SB_CHANGES_NOTHING;
}

static bool decode(const sb_system_call *call, const call_shape *shape, sb_change *change) {
    uint64_t flags = shape->flags ? call->arguments[shape->flags - 1] : 0;
    bool follows = shape->follows;
    change->kind = shape->kind;
    if (shape->style == OPEN_HOW && !read_memory(call->thread, flags, &flags, sizeof flags))
        return false;
    if (shape->style == OPEN_FLAGS || shape->style == OPEN_HOW)
        apply_open_flags(flags, &change->kind, &follows);
    else if (shape->style == AT_FLAGS)
        follows = (follows || (flags & AT_SYMLINK_FOLLOW)) && !(flags & AT_SYMLINK_NOFOLLOW);
    else if (shape->style == RENAME_FLAGS && (flags & (RENAME_EXCHANGE | RENAME_NOREPLACE)))
        change->kind = flags & RENAME_EXCHANGE ? SB_EXCHANGES : SB_RENAMES_TO_NEW;
    return change->kind == SB_CHANGES_NOTHING ||
           (read_path(call, shape->path, follows, change->path) &&
            (!shape->destination.name || read_path(call, shape->destination, false, change->destination)));
}

sb_status sb_decode_call(const sb_system_call *call, sb_change *change) {
    change->kind = SB_CHANGES_NOTHING;
    for (const call_shape *shape = shapes; shape < shapes + SB_COUNT_OF(shapes); shape++) {
        if (shape->number != call->number || decode(call, shape, change))
            continue;
        change->kind = SB_CHANGES_NOTHING;
        bool fails_by_itself = errno == EFAULT || errno == ENOENT || errno == ELOOP || errno == ESRCH;
        if (!fails_by_itself)
            return sb_fail(SB_SYSTEM_ERROR,
                           "cannot tell which file process %d is about to change: %s. The run was stopped "
                           "first; --in-place runs without protecting files",
                           call->thread, strerror(errno));
    }
    return SB_OK;
}
