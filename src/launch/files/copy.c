#include "launch/files/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launch/files/paths.h"

#define CLONE_FILE _IOW(0x94, 9, int) /* FICLONE, whose header clashes with some C libraries' */

enum { BUFFER_SIZE = 1 << 16, STRIDE = 1 << 26 };

static void close_quietly(int file) {
    int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
}

static ssize_t copy_through_buffer(int from, int to) {
    char buffer[BUFFER_SIZE];
    ssize_t size = read(from, buffer, sizeof buffer);
    for (ssize_t done = 0, step; done < size; done += step)
        if ((step = write(to, buffer + done, (size_t)(size - done))) <= 0)
            return -1;
    return size;
}

static bool copy_content(int from, int to, int lifeline) {
    if (ioctl(to, CLONE_FILE, from) == 0)
        return true;
    for (bool in_kernel = true;;) {
        if (lifeline >= 0 && poll(&(struct pollfd){lifeline, POLLRDHUP, 0}, 1, 0) > 0) {
            errno = ECANCELED;
            return false;
        }
        /* Some file systems refuse, and some report an end too early. */
        in_kernel = in_kernel && copy_file_range(from, NULL, to, NULL, STRIDE, 0) > 0;
        ssize_t size = in_kernel ? 1 : copy_through_buffer(from, to);
        if (size <= 0)
            return size == 0;
    }
}

bool sb_copy_file(const char *from, const char *to, int lifeline) {
    int source = open(from, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (source < 0)
        return false;
    /* In a sticky folder, O_CREAT is refused on another user's file. */
    int flags = O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, target = open(to, flags);
    if (target < 0 && errno == ENOENT)
        target = open(to, flags | O_CREAT, 0600);
    bool copied =
        target >= 0 && copy_content(source, target, lifeline) && (fdatasync(target) == 0 || errno == EINVAL);
    close_quietly(source);
    close_quietly(target);
    return copied;
}

static sb_likeness compare_content(int part, int whole) {
    char ours[BUFFER_SIZE], theirs[BUFFER_SIZE];
    for (;;) {
        ssize_t size = read(part, ours, sizeof ours);
        if (size == 0)
            return read(whole, theirs, 1) == 0 ? SB_CONTENT_IS_EQUAL : SB_CONTENT_IS_PREFIX;
        if (size < 0 || read(whole, theirs, (size_t)size) != size || memcmp(ours, theirs, (size_t)size) != 0)
            return SB_CONTENT_DIFFERS;
    }
}

sb_likeness sb_compare_file(const char *path, const char *whole) {
    int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int first = open(path, flags), second = open(whole, flags);
    sb_likeness likeness = first >= 0 && second >= 0 ? compare_content(first, second) : SB_CONTENT_DIFFERS;
    close_quietly(first);
    close_quietly(second);
    return likeness;
}

static bool make_parents(const char *path) {
    char parent[PATH_MAX];
    sb_parent_path(parent, path);
    return sb_make_folders(parent);
}

static mode_t for_owner(mode_t mode) {
    return (mode & S_IXUSR) | S_IRUSR | S_IWUSR;
}

bool sb_copy_aside(const char *from, const char *to) {
    struct stat file;
    char target[PATH_MAX];
    if (lstat(from, &file) != 0 || !make_parents(to))
        return false;
    unlink(to);
    if (S_ISLNK(file.st_mode))
        return sb_read_link(from, target) && symlink(target, to) == 0;
    if (!S_ISREG(file.st_mode))
        return mknod(to, (file.st_mode & S_IFMT) | for_owner(0), file.st_rdev) == 0;
    if (!sb_copy_file(from, to, -1)) {
        int error = errno;
        unlink(to);
        errno = error;
        return false;
    }
    chmod(to, for_owner(file.st_mode));
    utimensat(AT_FDCWD, to, (struct timespec[]){file.st_atim, file.st_mtim}, 0);
    return true;
}

static bool move_child(void *context, const char *name) {
    const char *const *folders = context;
    char from[PATH_MAX], to[PATH_MAX];
    return sb_join_path(from, folders[0], name) && sb_join_path(to, folders[1], name) &&
           sb_move_aside(from, to);
}

bool sb_move_aside(const char *from, const char *to) {
    struct stat file;
    if (lstat(from, &file) != 0 || !make_parents(to))
        return false;
    if (S_ISDIR(file.st_mode))
        return sb_make_folders(to) && sb_visit_folder(from, move_child, (const char *[]){from, to}) &&
               rmdir(from) == 0;
    if (file.st_nlink == 1 && rename(from, to) == 0) {
        if (!S_ISLNK(file.st_mode))
            chmod(to, for_owner(file.st_mode));
        return true;
    }
    if (S_ISREG(file.st_mode) && file.st_nlink == 1 && !(file.st_mode & S_IRUSR))
        chmod(from, for_owner(file.st_mode));
    return sb_copy_aside(from, to) && unlink(from) == 0;
}
