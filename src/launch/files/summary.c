#include "launch/files/summary.h"

#include <string.h>
#include <unistd.h>

#include "launch/files/restore.h"

enum { MOST_NAMES = 4, ROOM_FOR_NAMES = 130 };

void sb_append_path(sb_text *text, const char *path) {
    for (; *path; path++)
        sb_append(text, "%c", (unsigned char)*path < ' ' ? '?' : *path);
}

/* A folder stands for what it holds. */
static bool is_worth_naming(const sb_journal *journal, const sb_entry *entry, sb_outcome outcome) {
    const sb_entry *parent = sb_find_parent_entry(journal, entry->path);
    return entry->outcome == outcome && !(parent && parent->outcome == outcome &&
                                          (!parent->was.mode || (parent->was.marks & SB_WAS_DISPLACED)));
}

static size_t list(sb_text *text, const sb_journal *journal, sb_outcome outcome, const char *verb) {
    size_t count = 0, named = 0, start = text->length;
    for (size_t i = 0; i < journal->count; i++) {
        const sb_entry *entry = journal->entries[i];
        if (!is_worth_naming(journal, entry, outcome))
            continue;
        const char *relative = sb_path_within(entry->path, journal->working);
        const char *name = !relative ? entry->path : *relative ? relative : ".";
        if (count++ == 0)
            sb_append(text, "%s%s ", start ? "; " : "", verb);
        else if (named < MOST_NAMES && text->length - start + strlen(name) < ROOM_FOR_NAMES)
            sb_append(text, ", ");
        else
            continue;
        sb_append_path(text, name);
        sb_append(text, "%s", entry->is_folder ? "/" : "");
        named++;
    }
    if (named < count)
        sb_append(text, " and %zu more", count - named);
    return count;
}

void sb_summarise_restoring(const sb_journal *journal, sb_file_changes *changes) {
    sb_text text = sb_text_in(changes->names, sizeof changes->names);
    changes->restored = list(&text, journal, SB_PUT_BACK, "put back");
    changes->moved = list(&text, journal, SB_MOVED, "moved");
    changes->left = list(&text, journal, SB_LEFT, "did not put back");
    if (changes->left)
        sb_append(&text,
                  " (in another program's hands; the run's folder has the earlier content in originals/)");
    for (size_t i = 0; i < journal->count; i++)
        if (journal->entries[i]->lost_version && journal->entries[i]->outcome == SB_PUT_BACK) {
            sb_append(&text, "; there was no room to keep the run's own versions");
            break;
        }
}

void sb_explain_outcome(sb_text *text, const sb_journal *journal, const sb_entry *entry) {
    char saved[PATH_MAX];
    sb_append(text, "%s",
              entry->outcome == SB_LEFT ? "left "
              : entry->was.mode         ? "cannot put back "
                                        : "cannot move ");
    sb_append_path(text, entry->path);
    if (entry->outcome == SB_LEFT)
        sb_append(text, " as it is, since something else has changed it or is using it");
    else
        sb_append(text, ": %s", strerror(entry->error));
    if (S_ISLNK(entry->was.mode)) {
        sb_append(text, "; it was a link to ");
        sb_append_path(text, entry->target);
    } else if (S_ISREG(entry->was.mode) &&
               ((sb_aside_path(journal, "originals", entry->path, saved) && access(saved, F_OK) == 0) ||
                sb_find_saved(journal, entry, SB_SAVED_COPY, saved) ||
                sb_find_saved(journal, entry, SB_SAVED_LINK, saved))) {
        sb_append(text, "; its earlier content is in ");
        sb_append_path(text, saved);
    }
}
