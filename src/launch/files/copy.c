#include "launch/files/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "launch/files/lifeline.h"
#include "launch/files/paths.h"

#define CLONE_FILE _IOW(0x94, 9, int) /* FICLONE, whose header clashes with some C libraries' */

enum { BUFFER_SIZE = 1 << 16, STRIDE = 1 << 26 };

static void close_quietly(int file) {
    int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
}

static bool is_sparse(const struct stat *file) {
    return file->st_blocks * S_BLKSIZE < file->st_size;
}

/* The end of the hole at `offset`, or `offset` itself. An LMDB can be a terabyte of holes. */
static off_t skip_hole(int file, const struct stat *status, off_t offset) {
    if (!is_sparse(status) || offset >= status->st_size)
        return offset;
    off_t data = lseek(file, offset, SEEK_DATA);
    if (data >= 0)
        return data;
    return errno == ENXIO ? status->st_size : offset;
}

/* So that a copy which cannot fit does not first fill the disk for everyone else. */
static bool may_fit(const struct stat *source, int to) {
    struct statvfs disk;
    uint64_t size = (uint64_t)sb_min(source->st_size, source->st_blocks * S_BLKSIZE);
    bool fits = size < STRIDE || fstatvfs(to, &disk) != 0 || !disk.f_blocks ||
                (uint64_t)disk.f_bfree * disk.f_frsize >= size;
    errno = ENOSPC;
    return fits;
}

static ssize_t copy_through_buffer(int from, int to, off_t offset) {
    char buffer[BUFFER_SIZE];
    ssize_t size = pread(from, buffer, sizeof buffer, offset);
    for (ssize_t done = 0, step; done < size; done += step)
        if ((step = pwrite(to, buffer + done, (size_t)(size - done), offset + done)) <= 0)
            return -1;
    return size;
}

static bool copy_content(int from, int to, int lifeline) {
    struct stat source;
    if (ioctl(to, CLONE_FILE, from) == 0)
        return true;
    if (fstat(from, &source) != 0)
        return false;
    /* Restoring, which has no lifeline, always tries: room that was just freed may not show yet. */
    if (lifeline >= 0 && !may_fit(&source, to))
        return false;
    bool in_kernel = !is_sparse(&source);
    for (off_t offset = 0;;) {
        if (lifeline >= 0 && sb_is_hung_up(lifeline)) {
            errno = ECANCELED;
            return false;
        }
        offset = skip_hole(from, &source, offset);
        /* Some file systems refuse, and some report an end too early. */
        ssize_t size =
            in_kernel ? copy_file_range(from, &(off_t){offset}, to, &(off_t){offset}, STRIDE, 0) : 0;
        in_kernel = size > 0;
        size = in_kernel ? size : copy_through_buffer(from, to, offset);
        if (size <= 0)
            return size == 0 && (!is_sparse(&source) || ftruncate(to, offset) == 0);
        offset += size;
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
    struct stat part_status, whole_status;
    if (fstat(part, &part_status) != 0 || fstat(whole, &whole_status) != 0)
        return SB_CONTENT_DIFFERS;
    for (off_t offset = 0;;) {
        offset = sb_min(skip_hole(part, &part_status, offset), skip_hole(whole, &whole_status, offset));
        ssize_t size = pread(part, ours, sizeof ours, offset);
        if (size == 0)
            return pread(whole, theirs, 1, offset) == 0 ? SB_CONTENT_IS_EQUAL : SB_CONTENT_IS_PREFIX;
        if (size < 0 || pread(whole, theirs, (size_t)size, offset) != size ||
            memcmp(ours, theirs, (size_t)size) != 0)
            return SB_CONTENT_DIFFERS;
        offset += size;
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
