/* Tells the user what restoring did. */
#ifndef SB_LAUNCH_FILES_SUMMARY_H
#define SB_LAUNCH_FILES_SUMMARY_H

#include "launch/files/journal.h"
#include "launch/supervisor.h"

void sb_summarise_restoring(const sb_journal *journal, sb_file_changes *changes);

/* For an entry that was left or has failed: why, and where its earlier content is. */
void sb_explain_outcome(sb_text *text, const sb_journal *journal, const sb_entry *entry);

/* Appends a path as one line. */
void sb_append_path(sb_text *text, const char *path);

#endif
