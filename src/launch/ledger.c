#include "launch/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

/* Clear of the descriptors that shell scripts pick for themselves. */
enum { LOWEST_DESCRIPTOR = 137 };

sb_ledger sb_create_ledger(bool survive_exec) {
    sb_ledger ledger = {getpid(), -1, 0};
    int file = memfd_create("samebits", MFD_CLOEXEC);
    if (file < 0)
        return ledger;
    if (getrandom(&ledger.token, sizeof ledger.token, 0) == sizeof ledger.token &&
        write(file, &ledger.token, sizeof ledger.token) == sizeof ledger.token)
        ledger.descriptor = fcntl(file, survive_exec ? F_DUPFD : F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    close(file);
    return ledger;
}

static int open_through(sb_ledger ledger, int process) {
    static const char expected[] = "/memfd:samebits";
    char path[64], target[sizeof expected] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", process, ledger.descriptor);
    if (readlink(path, target, sizeof target - 1) < 0 || strcmp(target, expected) != 0)
        return -1;
    int file =
        process == getpid() ? fcntl(ledger.descriptor, F_DUPFD_CLOEXEC, 0) : open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return -1;
    uint64_t token = 0;
    if (pread(file, &token, sizeof token, 0) == sizeof token && token == ledger.token)
        return file;
    close(file);
    return -1;
}

bool sb_holds_ledger(sb_ledger ledger) {
    int file = open_through(ledger, getpid());
    if (file >= 0)
        close(file);
    return file >= 0;
}

void sb_close_ledger(sb_ledger ledger) {
    if (sb_holds_ledger(ledger))
        close(ledger.descriptor);
}

static uint64_t visit(sb_ledger ledger, sb_bits128 key, bool enter) {
    int file = open_through(ledger, getpid());
    if (file < 0)
        file = open_through(ledger, ledger.owner);
    if (file < 0)
        return 0;
    /* Held until the close, or the death of this process. */
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    while (fcntl(file, F_SETLKW, &whole) < 0 && errno == EINTR)
        continue;
    uint64_t count = 0;
    off_t end = sizeof ledger.token;
    sb_bits128 keys[256];
    for (ssize_t size; (size = pread(file, keys, sizeof keys, end)) > 0; end += size)
        for (size_t i = 0; i < (size_t)size / sizeof key; i++)
            count += memcmp(&keys[i], &key, sizeof key) == 0;
    while (enter && pwrite(file, &key, sizeof key, end) < 0 && errno == EINTR)
        continue;
    close(file);
    return count;
}

uint64_t sb_ledger_count(sb_ledger ledger, sb_bits128 key) {
    return visit(ledger, key, false);
}

uint64_t sb_ledger_enter(sb_ledger ledger, sb_bits128 key) {
    return visit(ledger, key, true);
}
