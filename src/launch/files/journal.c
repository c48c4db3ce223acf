#include "launch/files/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The file is this line, a record of the working folder, and one record for each entry or new mark. */
static const char heading[] = "samebits journal 1\n";

bool sb_undo_path(char path[PATH_MAX], const char *run_folder, const char *name) {
    char folder[PATH_MAX];
    return sb_join_path(folder, run_folder, "undo") && sb_join_path(path, folder, name);
}

bool sb_find_saved(const sb_journal *journal, const sb_entry *entry, sb_saved_form form,
                   char path[PATH_MAX]) {
    static const char *const suffixes[] = {"copy", "link", "part"};
    char name[32];
    snprintf(name, sizeof name, "%u.%s", entry->was.store, suffixes[form]);
    return sb_undo_path(path, journal->run_folder, name) && access(path, F_OK) == 0;
}

/* A record that is cut short is taken back, and ends the journal if it cannot be. */
static bool append(int file, off_t *end, const char *path, const char *target, sb_original was) {
    was.path_length = (uint32_t)strlen(path);
    was.target_length = (uint32_t)strlen(target);
    struct iovec parts[] = {
        {&was, sizeof was}, {(char *)path, was.path_length}, {(char *)target, was.target_length}};
    ssize_t size = pwritev(file, parts, SB_COUNT_OF(parts), *end);
    if (size == (ssize_t)(sizeof was + was.path_length + was.target_length)) {
        *end += size;
        return true;
    }
    if (size >= 0 && ftruncate(file, *end) == 0)
        errno = ENOSPC;
    return false;
}

bool sb_create_journal(const char *run_folder, const char *working) {
    char draft[PATH_MAX], path[PATH_MAX];
    if (!sb_undo_path(draft, run_folder, "journal.part") || !sb_undo_path(path, run_folder, "journal"))
        return false;
    if (access(path, F_OK) == 0) {
        errno = EEXIST;
        return false;
    }
    struct stat folder;
    int file = stat(working, &folder) == 0 ? open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (file < 0)
        return false;
    off_t end = write(file, heading, strlen(heading));
    bool created = end == (off_t)strlen(heading) &&
                   append(file, &end, working, "", (sb_original){.inode = folder.st_ino}) &&
                   rename(draft, path) == 0;
    int error = errno;
    close(file);
    unlink(draft);
    errno = error;
    return created;
}

static int compare_paths(const void *first, const void *second) {
    return strcmp(((const sb_entry *)first)->path, ((const sb_entry *)second)->path);
}

sb_entry *sb_find_entry(const sb_journal *journal, const char *path) {
    sb_entry **found = tfind(&(sb_entry){.path = path}, &journal->by_path, compare_paths);
    return found ? *found : NULL;
}

sb_entry *sb_find_parent_entry(const sb_journal *journal, const char *path) {
    char parent[PATH_MAX];
    sb_parent_path(parent, path);
    return path[1] ? sb_find_entry(journal, parent) : NULL;
}

static bool make_room(sb_journal *journal) {
    if (journal->count < journal->capacity)
        return true;
    size_t capacity = 2 * journal->capacity + 64;
    sb_entry **entries = realloc(journal->entries, capacity * sizeof(sb_entry *));
    if (!entries)
        return false;
    journal->entries = entries;
    journal->capacity = capacity;
    return true;
}

static sb_entry *remember(sb_journal *journal, const char *path, const char *target, sb_original was) {
    sb_entry *entry = sb_find_entry(journal, path);
    if (!entry) {
        size_t path_size = strlen(path) + 1, target_size = strlen(target) + 1;
        entry = make_room(journal) ? calloc(1, sizeof *entry + path_size + target_size) : NULL;
        if (!entry)
            return NULL;
        entry->path = memcpy(entry + 1, path, path_size);
        entry->target = memcpy((char *)(entry + 1) + path_size, target, target_size);
        if (!tsearch(entry, &journal->by_path, compare_paths)) {
            free(entry);
            return NULL;
        }
        journal->entries[journal->count++] = entry;
    }
    entry->was = was;
    journal->stores = was.store > journal->stores ? was.store : journal->stores;
    return entry;
}

static bool read_text(FILE *stream, uint32_t length, char text[PATH_MAX]) {
    if (length >= PATH_MAX || fread(text, 1, length, stream) != length)
        return false;
    text[length] = '\0';
    return strlen(text) == length;
}

static bool read_record(FILE *stream, sb_original *was, char path[PATH_MAX], char target[PATH_MAX]) {
    return fread(was, sizeof *was, 1, stream) == 1 && read_text(stream, was->path_length, path) &&
           read_text(stream, was->target_length, target) && path[0] == '/';
}

static bool load(sb_journal *journal, FILE *stream) {
    char first_line[sizeof heading], path[PATH_MAX], target[PATH_MAX];
    sb_original was;
    errno = EBADMSG;
    if (!fgets(first_line, sizeof first_line, stream) || strcmp(first_line, heading) != 0 ||
        !read_record(stream, &was, journal->working, target))
        return false;
    journal->working_inode = was.inode;
    for (journal->end = ftello(stream); read_record(stream, &was, path, target);
         journal->end = ftello(stream))
        if (!remember(journal, path, target, was))
            return false;
    return !ferror(stream);
}

bool sb_open_journal(const char *run_folder, sb_journal *journal) {
    char path[PATH_MAX];
    *journal = (sb_journal){.file = -1};
    snprintf(journal->run_folder, sizeof journal->run_folder, "%s", run_folder);
    FILE *stream = sb_undo_path(path, run_folder, "journal") ? fopen(path, "re") : NULL;
    if (!stream)
        return false;
    bool is_open = load(journal, stream) && (journal->file = open(path, O_WRONLY | O_CLOEXEC)) >= 0;
    int error = errno;
    fclose(stream);
    if (!is_open)
        sb_close_journal(journal);
    errno = error;
    return is_open;
}

void sb_close_journal(sb_journal *journal) {
    if (journal->file >= 0)
        close(journal->file);
    tdestroy(journal->by_path, free);
    free(journal->entries);
    *journal = (sb_journal){.file = -1};
}

static bool remove_if_saved(void *run_folder, const char *name) {
    char path[PATH_MAX];
    if (name[0] >= '0' && name[0] <= '9' && sb_undo_path(path, run_folder, name))
        unlink(path);
    return true;
}

void sb_discard_journal(const sb_journal *journal) {
    char path[PATH_MAX];
    if (sb_undo_path(path, journal->run_folder, "journal") && unlink(path) == 0 &&
        sb_undo_path(path, journal->run_folder, ""))
        sb_visit_folder(path, remove_if_saved, (char *)journal->run_folder);
}

sb_entry *sb_write_entry(sb_journal *journal, const char *path, const char *target, sb_original was) {
    return append(journal->file, &journal->end, path, target, was) ? remember(journal, path, target, was)
                                                                   : NULL;
}

bool sb_mark_entry(sb_journal *journal, sb_entry *entry, uint32_t marks) {
    sb_original was = entry->was;
    was.marks |= marks;
    return was.marks == entry->was.marks || sb_write_entry(journal, entry->path, entry->target, was);
}

bool sb_is_another_file(const sb_entry *entry, const struct stat *now) {
    enum { ZFS = 0x2fc12fc1, LUSTRE = 0x0bd00bd0, XFS = 0x58465342 };
    static const uint32_t keep_their_numbers[] = {EXT4_SUPER_MAGIC,
                                                  BTRFS_SUPER_MAGIC,
                                                  F2FS_SUPER_MAGIC,
                                                  TMPFS_MAGIC,
                                                  NFS_SUPER_MAGIC,
                                                  XFS,
                                                  ZFS,
                                                  LUSTRE};
    if ((now->st_mode & S_IFMT) != (entry->was.mode & S_IFMT))
        return true;
    struct statfs system;
    if (now->st_ino == entry->was.inode || statfs(entry->path, &system) != 0)
        return false;
    for (size_t i = 0; i < SB_COUNT_OF(keep_their_numbers); i++)
        if ((uint32_t)system.f_type == keep_their_numbers[i])
            return true;
    return false;
}
