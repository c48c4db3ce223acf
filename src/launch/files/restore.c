#include "launch/files/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch/files/copy.h"

/* SQLite's files only make sense together. */
static const char *const sidecars[] = {"", "-wal", "-shm", "-journal"};

bool sb_aside_path(const sb_journal *journal, const char *shelf, const char *path, char aside[PATH_MAX]) {
    const char *relative = sb_path_within(path, journal->working);
    errno = ENAMETOOLONG;
    return snprintf(aside, PATH_MAX, "%s/%s/%s%s", journal->run_folder, shelf, relative ? "" : "_outside",
                    relative ? relative : path) < PATH_MAX;
}

static bool has(const sb_entry *entry, uint32_t marks) {
    return entry->was.marks & marks;
}

static bool is_disk_full(int error) {
    return error == ENOSPC || error == EDQUOT || error == EFBIG;
}

static void fail(sb_entry *entry) {
    entry->outcome = SB_FAILED;
    entry->error = errno;
}

/* If a link has taken the place of a parent, the path leads to some other file. */
static bool is_direct(const char *path) {
    char resolved[PATH_MAX];
    errno = ENOTDIR;
    return sb_resolve_path(path, false, getpid(), resolved) && strcmp(resolved, path) == 0;
}

static bool look_at(const sb_entry *entry, struct stat *now) {
    return lstat(entry->path, now) == 0 && is_direct(entry->path);
}

static bool find_content(const sb_journal *journal, const sb_entry *entry, char saved[PATH_MAX]) {
    return S_ISREG(entry->was.mode) && (sb_find_saved(journal, entry, SB_SAVED_COPY, saved) ||
                                        sb_find_saved(journal, entry, SB_SAVED_LINK, saved));
}

static size_t database_length(const char *path) {
    size_t length = strlen(path);
    for (size_t i = 1; i < SB_COUNT_OF(sidecars); i++) {
        size_t suffix = strlen(sidecars[i]);
        if (length > suffix && strcmp(path + length - suffix, sidecars[i]) == 0)
            return length - suffix;
    }
    return length;
}

static bool is_after(const struct stat *now, const struct timespec *death) {
    return death && (now->st_ctim.tv_sec != death->tv_sec ? now->st_ctim.tv_sec > death->tv_sec
                                                          : now->st_ctim.tv_nsec > death->tv_nsec);
}

static bool is_locked(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK};
    bool locked = fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(file);
    return locked;
}

/* The run is dead, so a lock is another program's. */
static bool is_in_use(const sb_journal *journal, const char *path, const struct timespec *death) {
    char member[PATH_MAX + 16];
    struct stat now;
    for (size_t i = 0; i < SB_COUNT_OF(sidecars); i++) {
        snprintf(member, sizeof member, "%.*s%s", (int)database_length(path), path, sidecars[i]);
        if (lstat(member, &now) != 0 || !S_ISREG(now.st_mode))
            continue;
        const sb_entry *entry = sb_find_entry(journal, member);
        char saved[PATH_MAX];
        bool is_half_restored = entry && has(entry, SB_IS_BEING_RESTORED) &&
                                find_content(journal, entry, saved) &&
                                sb_compare_file(member, saved) != SB_CONTENT_DIFFERS;
        if ((is_after(&now, death) && !is_half_restored) || is_locked(member))
            return true;
    }
    return false;
}

/* All are judged before any is restored, since restoring one changes the times of others. */
static void judge(const sb_journal *journal, sb_entry *entry, const struct timespec *death) {
    struct stat now;
    bool exists = look_at(entry, &now);
    /* A new folder goes only if it is empty, so there is no later work to lose. */
    if (exists && S_ISDIR(now.st_mode) &&
        (!entry->was.mode || (S_ISDIR(entry->was.mode) && has(entry, SB_IS_BEING_RESTORED))))
        entry->belongs_to_others = false;
    else if (exists && !S_ISREG(now.st_mode))
        entry->belongs_to_others = is_after(&now, death);
    else
        entry->belongs_to_others = is_in_use(journal, entry->path, death);
    if (entry->was.mode && !has(entry, SB_WAS_DISPLACED | SB_IS_BEING_RESTORED))
        entry->belongs_to_others |= exists ? sb_is_another_file(entry, &now) : true;
    bool is_restricted = exists && S_ISDIR(now.st_mode) && (now.st_mode & S_IRWXU) != S_IRWXU;
    bool is_by_run =
        entry->was.mode ? has(entry, SB_WAS_DISPLACED | SB_HAD_ATTRIBUTES_SET) : has(entry, SB_IS_INSIDE);
    if (is_restricted && is_by_run && !entry->belongs_to_others)
        chmod(entry->path, now.st_mode | S_IRWXU);
}

static bool is_sidecar_of_original(const sb_journal *journal, const char *path) {
    char database[PATH_MAX];
    snprintf(database, sizeof database, "%.*s", (int)database_length(path), path);
    const sb_entry *entry = sb_find_entry(journal, database);
    return entry && S_ISREG(entry->was.mode);
}

static void move_new(const sb_journal *journal, sb_entry *entry, const struct stat *now) {
    char aside[PATH_MAX];
    if (!has(entry, SB_IS_INSIDE) && !is_sidecar_of_original(journal, entry->path))
        return;
    bool is_folder = S_ISDIR(now->st_mode);
    /* A folder's own files have gone before it, and what is still there is kept or someone else's. */
    if (!sb_aside_path(journal, "files", entry->path, aside) ||
        !(is_folder ? rmdir(entry->path) == 0 : sb_move_aside(entry->path, aside))) {
        if (!is_folder || (errno != ENOTEMPTY && errno != EEXIST))
            fail(entry);
        return;
    }
    if (is_folder)
        sb_make_folders(aside);
    entry->outcome = SB_MOVED;
    entry->is_folder = is_folder;
}

static bool is_original(const sb_journal *journal, const sb_entry *entry, const struct stat *now) {
    char text[PATH_MAX];
    struct stat saved;
    if ((now->st_mode & S_IFMT) != (entry->was.mode & S_IFMT))
        return false;
    if (S_ISLNK(now->st_mode))
        return sb_read_link(entry->path, text) && strcmp(text, entry->target) == 0;
    if (S_ISDIR(now->st_mode) || !has(entry, SB_WAS_DISPLACED) || !find_content(journal, entry, text))
        return true;
    if (has(entry, SB_IS_BEING_RESTORED) && sb_compare_file(entry->path, text) != SB_CONTENT_DIFFERS)
        return true;
    if (sb_find_saved(journal, entry, SB_SAVED_LINK, text) && lstat(text, &saved) == 0)
        return saved.st_ino == now->st_ino && saved.st_dev == now->st_dev;
    return now->st_ino == entry->was.inode;
}

/* With no room for both versions, the user's comes first. */
static bool may_drop_version(sb_entry *entry) {
    entry->lost_version = is_disk_full(errno);
    return entry->lost_version;
}

static void clear_path(const sb_journal *journal, sb_entry *entry) {
    struct stat now;
    char aside[PATH_MAX];
    if (entry->belongs_to_others || !look_at(entry, &now))
        return;
    if (!entry->was.mode)
        move_new(journal, entry, &now);
    else if (!is_original(journal, entry, &now) &&
             !(sb_aside_path(journal, "files", entry->path, aside) && sb_move_aside(entry->path, aside)) &&
             !(may_drop_version(entry) && unlink(entry->path) == 0))
        fail(entry);
}

static bool overwrite(const char *saved, const char *path) {
    struct stat now;
    if (stat(path, &now) == 0 && !(now.st_mode & S_IWUSR))
        chmod(path, now.st_mode | S_IWUSR);
    return sb_copy_file(saved, path, -1);
}

/* On a full disk, the copy itself can take the place, as it needs no more room. */
static bool write_back(const char *saved, const char *path) {
    if (overwrite(saved, path))
        return true;
    int error = errno;
    if (is_disk_full(error) && (unlink(path) == 0 || errno == ENOENT) && link(saved, path) == 0)
        return true;
    errno = error;
    return false;
}

/* The file itself brings back its other names and its extended attributes. Not so if the run gave it a new
 * name that stays, which would be tied to this one from then on. */
static bool link_back(const sb_journal *journal, const sb_entry *entry) {
    char itself[PATH_MAX], copy[PATH_MAX];
    struct stat saved;
    if (!sb_find_saved(journal, entry, SB_SAVED_LINK, itself) || lstat(itself, &saved) != 0 ||
        saved.st_nlink > entry->was.links)
        return false;
    if (sb_find_saved(journal, entry, SB_SAVED_COPY, copy) &&
        sb_compare_file(itself, copy) != SB_CONTENT_IS_EQUAL && !overwrite(copy, itself))
        return false;
    return link(itself, entry->path) == 0;
}

static bool recreate(sb_journal *journal, sb_entry *entry) {
    char saved[PATH_MAX];
    if (!is_direct(entry->path))
        return false;
    sb_mark_entry(journal, entry, SB_IS_BEING_RESTORED);
    if (S_ISDIR(entry->was.mode))
        return mkdir(entry->path, S_IRWXU) == 0;
    if (S_ISLNK(entry->was.mode))
        return symlink(entry->target, entry->path) == 0;
    return link_back(journal, entry) ||
           (find_content(journal, entry, saved) && write_back(saved, entry->path));
}

static void restore_content(sb_journal *journal, sb_entry *entry) {
    char saved[PATH_MAX], aside[PATH_MAX];
    if (!find_content(journal, entry, saved))
        return;
    bool is_copy = sb_find_saved(journal, entry, SB_SAVED_COPY, aside);
    if (!is_copy && !has(entry, SB_IS_BEING_RESTORED))
        return;
    sb_likeness likeness = sb_compare_file(entry->path, saved);
    if (likeness == SB_CONTENT_IS_EQUAL)
        return;
    bool is_kept =
        (has(entry, SB_IS_BEING_RESTORED) && likeness == SB_CONTENT_IS_PREFIX) ||
        (sb_aside_path(journal, "files", entry->path, aside) && sb_copy_aside(entry->path, aside)) ||
        may_drop_version(entry);
    if (is_kept)
        sb_mark_entry(journal, entry, SB_IS_BEING_RESTORED);
    if (is_kept && write_back(saved, entry->path))
        entry->outcome = SB_PUT_BACK;
    else
        fail(entry);
}

static void leave(const sb_journal *journal, sb_entry *entry) {
    char saved[PATH_MAX];
    struct stat now;
    if (find_content(journal, entry, saved)
            ? sb_compare_file(entry->path, saved) != SB_CONTENT_IS_EQUAL
            : has(entry, SB_WAS_DISPLACED) && look_at(entry, &now) && !is_original(journal, entry, &now))
        entry->outcome = SB_LEFT;
}

static void put_back(sb_journal *journal, sb_entry *entry) {
    struct stat now;
    if (!entry->was.mode || entry->outcome == SB_FAILED)
        return;
    entry->is_folder = S_ISDIR(entry->was.mode);
    if (entry->belongs_to_others) {
        leave(journal, entry);
    } else if (look_at(entry, &now)) {
        restore_content(journal, entry);
    } else if (recreate(journal, entry)) {
        entry->outcome = SB_PUT_BACK;
        int owned = lchown(entry->path, entry->was.owner, entry->was.group);
        (void)owned; /* only root can give a file away */
    } else {
        fail(entry);
    }
}

static void restore_attributes(const sb_journal *journal, sb_entry *entry) {
    const sb_original *was = &entry->was;
    struct stat now;
    char saved[PATH_MAX];
    if (!was->mode || entry->belongs_to_others || entry->outcome == SB_FAILED || !look_at(entry, &now))
        return;
    bool was_set =
        has(entry, SB_WAS_DISPLACED | SB_HAD_ATTRIBUTES_SET) || find_content(journal, entry, saved);
    bool changed = was_set && now.st_mode != was->mode && !S_ISLNK(now.st_mode) &&
                   chmod(entry->path, was->mode & ~S_IFMT) == 0;
    bool is_folder = S_ISDIR(now.st_mode);
    /* An old time must not hide someone's edit. */
    bool has_old_content = is_folder || (uint64_t)now.st_size == was->size;
    if ((was_set || (is_folder && has(entry, SB_IS_INSIDE))) && has_old_content &&
        (now.st_mtim.tv_sec != was->seconds || now.st_mtim.tv_nsec != was->nanoseconds)) {
        struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {was->seconds, was->nanoseconds}};
        changed |= utimensat(AT_FDCWD, entry->path, times, AT_SYMLINK_NOFOLLOW) == 0 && !is_folder;
    }
    if (changed)
        entry->outcome = SB_PUT_BACK;
}

/* False if the journal is still needed. */
static bool settle(const sb_journal *journal, const sb_entry *entry) {
    char saved[PATH_MAX], original[PATH_MAX], folder[PATH_MAX];
    if (entry->outcome != SB_LEFT && entry->outcome != SB_FAILED)
        return true;
    if (find_content(journal, entry, saved)) {
        if (!sb_aside_path(journal, "originals", entry->path, original))
            return false;
        sb_parent_path(folder, original);
        if (!(sb_make_folders(folder) && link(saved, original) == 0) && errno != EEXIST &&
            !sb_copy_aside(saved, original))
            return false;
    }
    return entry->outcome == SB_LEFT || !is_disk_full(entry->error);
}

static int compare_paths(const void *first, const void *second) {
    return strcmp((*(sb_entry *const *)first)->path, (*(sb_entry *const *)second)->path);
}

bool sb_restore_files(sb_journal *journal, const struct timespec *death) {
    sb_entry **entries = journal->entries;
    size_t count = journal->count;
    if (count > 0)
        qsort(entries, count, sizeof(sb_entry *), compare_paths); /* parents first */
    for (size_t i = 0; i < count; i++)
        judge(journal, entries[i], death);
    for (size_t i = count; i-- > 0;)
        clear_path(journal, entries[i]);
    for (size_t i = 0; i < count; i++)
        put_back(journal, entries[i]);
    for (size_t i = count; i-- > 0;)
        restore_attributes(journal, entries[i]);
    bool is_settled = true;
    for (size_t i = 0; i < count; i++)
        is_settled &= settle(journal, entries[i]);
    if (is_settled)
        sb_discard_journal(journal);
    return is_settled;
}
