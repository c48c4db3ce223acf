#include "launch/keeper/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"

/* What standard input was when the first run began. */
static struct {
    bool is_known;
    dev_t device;
    ino_t inode;
    off_t start;
    int spool;
} first = {.spool = -1};

static void remember(const struct stat *source) {
    if (first.is_known && first.device == source->st_dev && first.inode == source->st_ino)
        return;
    if (first.spool >= 0)
        close(first.spool);
    first.is_known = true;
    first.device = source->st_dev;
    first.inode = source->st_ino;
    first.start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    first.spool = -1;
}

static void open_replay(const char *folder, sb_input *input) {
    if (first.spool < 0)
        first.spool = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (first.spool < 0)
        first.spool = memfd_create("input", MFD_CLOEXEC);
    int ends[2];
    if (first.spool < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    *input = (sb_input){ends[0], ends[1], first.spool, 0};
}

sb_status sb_open_input(const char *folder, sb_input *input) {
    *input = (sb_input){-1, -1, -1, 0};
    struct stat source;
    /* nohup leaves an input that is open for writing only. */
    if (fstat(STDIN_FILENO, &source) != 0 || isatty(STDIN_FILENO) ||
        (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_WRONLY) {
        input->for_command = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } else {
        remember(&source);
        if (S_ISFIFO(source.st_mode) || S_ISSOCK(source.st_mode)) {
            open_replay(folder, input);
        } else {
            lseek(STDIN_FILENO, first.start, SEEK_SET);
            input->for_command = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        }
    }
    if (input->for_command < 0)
        return sb_fail(SB_SYSTEM_ERROR, "cannot prepare the command's input: %s", strerror(errno));
    return SB_OK;
}

static void end_feed(sb_input *input) {
    if (input->feed >= 0)
        close(input->feed);
    input->feed = -1;
}

void sb_close_input(sb_input *input) {
    end_feed(input);
    if (input->for_command >= 0)
        close(input->for_command);
    input->for_command = -1;
}

static bool has_unfed(const sb_input *input) {
    return lseek(input->spool, 0, SEEK_END) > input->fed;
}

struct pollfd sb_input_event(const sb_input *input) {
    if (input->feed < 0 || has_unfed(input))
        return (struct pollfd){.fd = input->feed, .events = POLLOUT};
    return (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
}

sb_status sb_feed_input(sb_input *input) {
    char chunk[1 << 16];
    ssize_t size;
    if (has_unfed(input)) {
        size = pread(input->spool, chunk, sizeof chunk, input->fed);
        size = size > 0 ? write(input->feed, chunk, (size_t)size) : 0;
        input->fed += size > 0 ? size : 0;
    } else {
        size = read(STDIN_FILENO, chunk, sizeof chunk);
        errno = size > 0 ? ENOSPC : errno; /* a short write sets none */
        if (size > 0 && pwrite(input->spool, chunk, (size_t)size, input->fed) != size)
            return sb_fail(SB_SYSTEM_ERROR, "cannot keep the standard input for the next run: %s",
                           strerror(errno));
    }
    if (size == 0 || (size < 0 && errno != EAGAIN))
        end_feed(input);
    return SB_OK;
}
