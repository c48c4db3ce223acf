/* What each path was before a run first changed it. It is kept in the folder `undo` of the run's folder,
 * together with the saved files. What returns false or NULL has set errno. */
#ifndef SB_LAUNCH_FILES_JOURNAL_H
#define SB_LAUNCH_FILES_JOURNAL_H

#include <sys/stat.h>

#include "launch/files/paths.h"

enum {
    SB_IS_INSIDE = 1,     /* the working folder */
    SB_WAS_DISPLACED = 2, /* the run removed, renamed or replaced it */
    SB_HAD_ATTRIBUTES_SET = 4,
    SB_WAS_LINKED = 8, /* the run gave it another name */
    SB_IS_BEING_RESTORED = 16
};

/* As it is on disk, where the path and a symbolic link's target follow it. */
typedef struct {
    uint64_t device, inode, size;
    int64_t seconds, nanoseconds; /* of the last modification */
    uint32_t mode;                /* 0 if there was nothing */
    uint32_t owner, group, links;
    uint32_t store; /* numbers the saved files, which the names of one file share */
    uint32_t marks;
    uint32_t path_length, target_length;
} sb_original;

typedef enum { SB_UNTOUCHED, SB_PUT_BACK, SB_MOVED, SB_LEFT, SB_FAILED } sb_outcome;

typedef struct {
    const char *path, *target;
    sb_original was;
    /* For restoring. */
    bool belongs_to_others, is_folder, lost_version;
    sb_outcome outcome;
    int error;
} sb_entry;

typedef struct {
    char run_folder[PATH_MAX], working[PATH_MAX];
    uint64_t working_inode;
    int file;
    off_t end;
    sb_entry **entries;
    size_t count, capacity;
    void *by_path;
    uint32_t stores;
} sb_journal;

bool sb_undo_path(char path[PATH_MAX], const char *run_folder, const char *name);

/* A file is saved as a copy before it is written to. Before it is displaced, a hard link is enough. */
typedef enum { SB_SAVED_COPY, SB_SAVED_LINK, SB_UNFINISHED_COPY } sb_saved_form;
/* True if there is one. */
bool sb_find_saved(const sb_journal *journal, const sb_entry *entry, sb_saved_form form, char path[PATH_MAX]);

bool sb_create_journal(const char *run_folder, const char *working);
bool sb_open_journal(const char *run_folder, sb_journal *journal);
void sb_close_journal(sb_journal *journal);
/* Removes the journal, and then the saved files. */
void sb_discard_journal(const sb_journal *journal);

sb_entry *sb_find_entry(const sb_journal *journal, const char *path);
sb_entry *sb_find_parent_entry(const sb_journal *journal, const char *path);
/* Takes the place of any earlier entry of this path. `target` is "" but for a symbolic link. */
sb_entry *sb_write_entry(sb_journal *journal, const char *path, const char *target, sb_original was);
bool sb_mark_entry(sb_journal *journal, sb_entry *entry, uint32_t marks);

/* True if another file has certainly taken the path. Some file systems renumber their inodes. */
bool sb_is_another_file(const sb_entry *entry, const struct stat *now);

#endif
