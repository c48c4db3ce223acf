#include "launch/files/save.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch/files/copy.h"

/* The kernel searches a file's locks one by one. */
enum { MOST_CLAIMS = 2048 };

sb_status sb_start_saving(const char *run_folder, const char *const *kept, const char *job_claims,
                          int lifeline, sb_saver *saver) {
    *saver = (sb_saver){.lifeline = lifeline, .claims = open("/", O_RDONLY | O_CLOEXEC)};
    snprintf(saver->job_claims, sizeof saver->job_claims, "%s", job_claims ? job_claims : "");
    if (!sb_open_journal(run_folder, &saver->journal))
        return sb_fail(SB_SYSTEM_ERROR, "cannot open the journal in %s: %s", run_folder, strerror(errno));
    return sb_make_scope(saver->journal.working, run_folder, kept, &saver->scope);
}

static sb_status cannot_save(const sb_saver *saver, const char *path) {
    return sb_fail(SB_SYSTEM_ERROR,
                   "cannot save %s in %s: %s. The run was stopped before it changed that file. Set "
                   "XDG_STATE_HOME to a folder with room, or let it change with --keep or --in-place",
                   path, saver->journal.run_folder, strerror(errno));
}

/* The mode is 0 if there is nothing. */
static sb_status look_at(const sb_saver *saver, const char *path, struct stat *now) {
    if (lstat(path, now) == 0)
        return SB_OK;
    *now = (struct stat){0};
    bool call_fails_too = errno == ENOTDIR || errno == EACCES || errno == ENAMETOOLONG || errno == ELOOP;
    if (errno == ENOENT || call_fails_too || sb_region_of(&saver->scope, path) == SB_PASSED_OVER)
        return SB_OK;
    return cannot_save(saver, path);
}

static bool is_forbidden(const char *path) {
    return access(path, W_OK) != 0 && (errno == EACCES || errno == EROFS || errno == ENOENT);
}

static bool is_in_forbidden_folder(const char *path) {
    char parent[PATH_MAX];
    sb_parent_path(parent, path);
    return is_forbidden(parent);
}

/* Bytecode stays, unless it would keep a new folder from being moved. */
static bool is_lasting_bytecode(const sb_saver *saver, const char *path) {
    static const char name[] = "/__pycache__";
    const char *found = strstr(path, name);
    if (!found || (found[strlen(name)] && found[strlen(name)] != '/'))
        return false;
    char package[PATH_MAX];
    snprintf(package, sizeof package, "%.*s", (int)(found - path), path);
    const sb_entry *entry = sb_find_entry(&saver->journal, package);
    return !entry || entry->was.mode;
}

/* Other jobs share these, and one that is put back after its release could block them for ever. */
static bool is_lock_file(const char *path, const struct stat *now) {
    size_t length = strlen(path), suffix = strlen(".lock");
    return S_ISREG(now->st_mode) && now->st_size == 0 && length > suffix &&
           (strcmp(path + length - suffix, ".lock") == 0 || strcmp(path + length - suffix, "/lock") == 0);
}

static sb_region region_of(const sb_saver *saver, const char *path, const struct stat *now) {
    sb_region region = sb_region_of(&saver->scope, path);
    bool is_special =
        now->st_mode && !S_ISREG(now->st_mode) && !S_ISDIR(now->st_mode) && !S_ISLNK(now->st_mode);
    if (is_special || is_lasting_bytecode(saver, path) || (region != SB_INSIDE && is_lock_file(path, now)))
        return SB_PASSED_OVER;
    return region;
}

static uint64_t hash_of(const char *path) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *next = path; *next; next++)
        hash = (hash ^ (unsigned char)*next) * 0x100000001b3;
    return hash;
}

/* Between a job's machines, a claim is a link to its run's folder, as only one of them can make that. */
typedef enum { CHANGED = 'c', CREATED = 'n' } job_claim;

static bool name_job_claim(const sb_saver *saver, const char *path, job_claim kind, char link[PATH_MAX]) {
    snprintf(link, PATH_MAX, "%.*s/%c%016" PRIx64, PATH_MAX - 32, saver->job_claims, kind, hash_of(path));
    return *saver->job_claims && sb_region_of(&saver->scope, path) != SB_IN_SHARED_CACHE;
}

static sb_status claim_in_job(const sb_saver *saver, const char *path, job_claim kind) {
    char link[PATH_MAX];
    if (!name_job_claim(saver, path, kind, link) || symlink(saver->journal.run_folder, link) == 0 ||
        errno == EEXIST)
        return SB_OK;
    return sb_fail(SB_SYSTEM_ERROR, "cannot write in %s: %s", saver->job_claims, strerror(errno));
}

static sb_status yield_to_other_task(const sb_saver *saver, const char *path, job_claim kind) {
    char link[PATH_MAX], owner[PATH_MAX];
    if (!name_job_claim(saver, path, kind, link) || !sb_read_link(link, owner) ||
        strcmp(owner, saver->journal.run_folder) == 0)
        return SB_OK;
    return sb_fail(SB_SYSTEM_ERROR,
                   "two tasks change %s, and could not both put it back. Let them with --keep or --in-place",
                   path);
}

/* Of two checks that changed one file at once, the second would put back the first one's version. A claim is
 * a lock on one byte of the root folder, which all checks share and which needs no cleaning up. */
static sb_status claim(sb_saver *saver, const char *path) {
    SB_TRY(claim_in_job(saver, path, CHANGED));
    SB_TRY(yield_to_other_task(saver, path, CHANGED));
    if (saver->claim_count == MOST_CLAIMS || sb_region_of(&saver->scope, path) == SB_IN_SHARED_CACHE)
        return SB_OK;
    saver->claim_count++;
    struct flock ours = {.l_type = F_RDLCK, .l_start = (off_t)(hash_of(path) >> 2), .l_len = 1},
                 theirs = ours;
    theirs.l_type = F_WRLCK;
    if (fcntl(saver->claims, F_SETLK, &ours) != 0 || fcntl(saver->claims, F_GETLK, &theirs) != 0 ||
        theirs.l_type == F_UNLCK)
        return SB_OK;
    return sb_fail(SB_SYSTEM_ERROR, "another samebits check is changing %s: wait until it has ended", path);
}

typedef struct {
    uint64_t device, inode;
    sb_entry *entry;
} known_inode;

static int compare_inodes(const void *first, const void *second) {
    return memcmp(first, second, offsetof(known_inode, entry));
}

static bool index_inode(sb_saver *saver, sb_entry *entry) {
    known_inode *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return false;
    *fresh = (known_inode){entry->was.device, entry->was.inode, entry};
    known_inode **found = tsearch(fresh, &saver->by_inode, compare_inodes);
    if (found)
        (*found)->entry = entry;
    if (!found || *found != fresh)
        free(fresh);
    return found != NULL; // NOLINT(clang-analyzer-unix.Malloc): the tree holds it
}

/* The entry of this very file, under whichever name. A number that was freed may have been given out again.
 */
static sb_entry *find_by_inode(const sb_saver *saver, const struct stat *now) {
    known_inode **found =
        tfind(&(known_inode){now->st_dev, now->st_ino, NULL}, &saver->by_inode, compare_inodes);
    if (!found || !S_ISREG(now->st_mode) || (*found)->entry->was.inode != now->st_ino)
        return NULL;
    sb_entry *entry = (*found)->entry;
    char link[PATH_MAX];
    struct stat there;
    bool is_alive = entry->was.links > 1 || (entry->was.marks & SB_WAS_LINKED) ||
                    sb_find_saved(&saver->journal, entry, SB_SAVED_LINK, link) ||
                    (lstat(entry->path, &there) == 0 && there.st_ino == now->st_ino);
    return is_alive ? entry : NULL;
}

static sb_original describe(const struct stat *now) {
    return (sb_original){.device = now->st_dev,
                         .inode = now->st_ino,
                         .size = (uint64_t)now->st_size,
                         .seconds = now->st_mtim.tv_sec,
                         .nanoseconds = now->st_mtim.tv_nsec,
                         .mode = now->st_mode,
                         .owner = now->st_uid,
                         .group = now->st_gid,
                         .links = (uint32_t)now->st_nlink};
}

static bool was_replaced_by_others(const sb_entry *entry, const struct stat *now) {
    return S_ISREG(entry->was.mode) && S_ISREG(now->st_mode) && !(entry->was.marks & SB_WAS_DISPLACED) &&
           sb_is_another_file(entry, now);
}

/* Finds or writes the entry of a path. It is NULL if the path is passed over. */
static sb_status note(sb_saver *saver, const char *path, const struct stat *now, sb_entry **entry) {
    *entry = sb_find_entry(&saver->journal, path);
    if (*entry && !was_replaced_by_others(*entry, now))
        return SB_OK;
    sb_region region = region_of(saver, path, now);
    if (region == SB_PASSED_OVER)
        return SB_OK;
    char target[PATH_MAX];
    target[0] = '\0';
    if (S_ISLNK(now->st_mode) && !sb_read_link(path, target))
        return errno == ENOENT ? SB_OK : cannot_save(saver, path);
    const sb_entry *twin = find_by_inode(saver, now);
    bool needs_store = S_ISREG(now->st_mode) && !twin;
    sb_original was = twin ? twin->was : describe(now);
    was.store = needs_store ? saver->journal.stores + 1 : was.store;
    was.marks = region == SB_INSIDE ? SB_IS_INSIDE : 0;
    /* It may be missing only because another task has removed it, and is going to put it back. */
    if (!now->st_mode) {
        SB_TRY(yield_to_other_task(saver, path, CHANGED));
        SB_TRY(claim_in_job(saver, path, CREATED));
    }
    *entry = sb_write_entry(&saver->journal, path, target, was);
    return *entry && (!needs_store || index_inode(saver, *entry)) ? SB_OK : cannot_save(saver, path);
}

/* For the folder's time of modification, by which scripts find their latest checkpoint. */
static sb_status note_parent(sb_saver *saver, const char *path) {
    char parent[PATH_MAX];
    struct stat now;
    sb_entry *entry;
    sb_parent_path(parent, path);
    if (sb_find_entry(&saver->journal, parent) || lstat(parent, &now) != 0 || !S_ISDIR(now.st_mode))
        return SB_OK;
    return note(saver, parent, &now, &entry);
}

static sb_status mark(sb_saver *saver, sb_entry *entry, uint32_t marks) {
    bool existed = entry && entry->was.mode;
    return !existed || sb_mark_entry(&saver->journal, entry, marks) ? SB_OK : cannot_save(saver, entry->path);
}

/* `path` is a present name of the entry's file. */
static sb_status save_copy(sb_saver *saver, const sb_entry *entry, const char *path) {
    char copy[PATH_MAX], draft[PATH_MAX];
    if (sb_find_saved(&saver->journal, entry, SB_SAVED_COPY, copy))
        return SB_OK;
    sb_find_saved(&saver->journal, entry, SB_UNFINISHED_COPY, draft);
    if (sb_copy_file(path, draft, saver->lifeline) && rename(draft, copy) == 0) {
        fsync(saver->journal.file);
        return SB_OK;
    }
    bool has_vanished = errno == ENOENT && access(path, F_OK) != 0;
    sb_status status = has_vanished ? SB_OK : cannot_save(saver, path);
    unlink(draft);
    return status;
}

static bool holds_original(const sb_entry *entry) {
    return entry && S_ISREG(entry->was.mode);
}

static sb_status before_creating(sb_saver *saver, const char *path) {
    sb_entry *entry;
    SB_TRY(note(saver, path, &(struct stat){0}, &entry));
    return entry ? note_parent(saver, path) : SB_OK;
}

static sb_status before_writing(sb_saver *saver, const char *path, const struct stat *now) {
    if (!S_ISREG(now->st_mode) || is_forbidden(path))
        return SB_OK;
    sb_entry *entry;
    SB_TRY(note(saver, path, now, &entry));
    if (holds_original(entry)) {
        SB_TRY(claim(saver, path));
        char link[PATH_MAX];
        /* Once it is saved as a link, the path may lead to another file, and only the inode tells. */
        if (!sb_find_saved(&saver->journal, entry, SB_SAVED_LINK, link))
            SB_TRY(save_copy(saver, entry, path));
    }
    const sb_entry *owner = find_by_inode(saver, now);
    return owner ? save_copy(saver, owner, path) : SB_OK;
}

static sb_status before_displacing(sb_saver *saver, const char *path, const struct stat *now) {
    sb_entry *entry;
    SB_TRY(note(saver, path, now, &entry));
    if (!entry || (entry->was.marks & SB_WAS_DISPLACED))
        return SB_OK;
    if (holds_original(entry) && S_ISREG(now->st_mode)) {
        char saved[PATH_MAX];
        SB_TRY(yield_to_other_task(saver, path, CREATED)); /* or it would be put back as the user's */
        SB_TRY(claim(saver, path));
        if (!sb_find_saved(&saver->journal, entry, SB_SAVED_LINK, saved) && link(path, saved) != 0)
            SB_TRY(save_copy(saver, entry, path));
    }
    SB_TRY(note_parent(saver, path));
    return mark(saver, entry, SB_WAS_DISPLACED);
}

static sb_status before_marking(sb_saver *saver, const char *path, const struct stat *now, uint32_t marks) {
    sb_entry *entry;
    SB_TRY(note(saver, path, now, &entry));
    SB_TRY(mark(saver, find_by_inode(saver, now), marks));
    return mark(saver, entry, marks);
}

typedef struct {
    sb_saver *saver;
    const char *from, *to;
    bool to_is_folder; /* otherwise nothing is below it, even if it is a link to a folder */
    sb_status status;
} folder_move;

static sb_status before_moving(sb_saver *saver, const char *from, const struct stat *source, const char *to,
                               const struct stat *target);

static sb_status before_moving_child(const folder_move *move, const char *name) {
    char from[PATH_MAX], to[PATH_MAX];
    struct stat source, target = {0};
    if (!sb_join_path(from, move->from, name) || !sb_join_path(to, move->to, name))
        return cannot_save(move->saver, move->from);
    SB_TRY(look_at(move->saver, from, &source));
    if (move->to_is_folder)
        SB_TRY(look_at(move->saver, to, &target));
    return before_moving(move->saver, from, &source, to, &target);
}

static bool visit_child(void *context, const char *name) {
    folder_move *move = context;
    move->status = before_moving_child(move, name);
    return move->status == SB_OK;
}

/* Moving a folder changes every path below both of its names. */
static sb_status before_moving(sb_saver *saver, const char *from, const struct stat *source, const char *to,
                               const struct stat *target) {
    SB_TRY(before_displacing(saver, from, source));
    SB_TRY(before_displacing(saver, to, target));
    if (!S_ISDIR(source->st_mode) ||
        (!sb_find_entry(&saver->journal, from) && !sb_find_entry(&saver->journal, to)))
        return SB_OK;
    folder_move move = {saver, from, to, S_ISDIR(target->st_mode), SB_OK};
    if (!sb_visit_folder(from, visit_child, &move) && move.status == SB_OK)
        return cannot_save(saver, from);
    return move.status;
}

static sb_status before_renaming(sb_saver *saver, const sb_change *change, const struct stat *source) {
    const char *from = change->path, *to = change->destination;
    struct stat target;
    SB_TRY(look_at(saver, to, &target));
    bool is_mismatch = target.st_mode && S_ISDIR(source->st_mode) != S_ISDIR(target.st_mode);
    if (!source->st_mode || is_in_forbidden_folder(from) || is_in_forbidden_folder(to) ||
        sb_path_within(to, from) || (change->kind == SB_RENAMES && is_mismatch) ||
        (change->kind == SB_RENAMES_TO_NEW && target.st_mode))
        return SB_OK;
    SB_TRY(before_moving(saver, from, source, to, &target));
    return change->kind == SB_EXCHANGES ? before_moving(saver, to, &target, from, source) : SB_OK;
}

static sb_status before_linking(sb_saver *saver, const sb_change *change, const struct stat *source) {
    struct stat target;
    SB_TRY(look_at(saver, change->destination, &target));
    if (target.st_mode || is_in_forbidden_folder(change->destination))
        return SB_OK;
    if (S_ISREG(source->st_mode))
        SB_TRY(before_marking(saver, change->path, source, SB_WAS_LINKED));
    return before_creating(saver, change->destination);
}

sb_status sb_save_before(void *saver, const sb_change *change) {
    const char *path = change->path;
    struct stat now;
    SB_TRY(look_at(saver, path, &now));
    if (change->kind == SB_LINKS)
        return before_linking(saver, change, &now);
    if (change->kind > SB_LINKS)
        return before_renaming(saver, change, &now);
    if (!now.st_mode) {
        bool creates = change->kind == SB_CREATES || change->kind == SB_CREATES_OR_WRITES;
        return creates && !is_in_forbidden_folder(path) ? before_creating(saver, path) : SB_OK;
    }
    switch (change->kind) {
    case SB_WRITES:
    case SB_CREATES_OR_WRITES:
        return before_writing(saver, path, &now);
    case SB_SETS_ATTRIBUTES:
        return before_marking(saver, path, &now, SB_HAD_ATTRIBUTES_SET);
    case SB_REMOVES:
        return is_in_forbidden_folder(path) ? SB_OK : before_displacing(saver, path, &now);
    default:
        return SB_OK;
    }
}
