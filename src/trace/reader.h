/* Reads a trace's files, which may still be growing. */
#ifndef SB_TRACE_READER_H
#define SB_TRACE_READER_H

#include "trace/trace.h"

/* Reads the whole records that have come since the last call. Damage is no failure: what lies before it is
 * kept, and `damage` says what was wrong. */
sb_status sb_follow_trace(sb_trace *trace);

/* The same, for a trace that may be a folder of parts, which several commands record. */
sb_status sb_read_parts(sb_trace *trace);

/* Whether a rank's process is known to have ended. */
bool sb_has_let_go(const sb_trace *trace, const sb_trace_file *file);

/* An op or a checkpoint, read back. Starts as {0}; free(bytes.items) ends it. */
typedef struct {
    SB_ARRAY(char) bytes;
    const sb_event_record *record;
    const sb_value_record *values;
    size_t count;
    uint32_t file;
    uint32_t ops_before; /* in its file */
} sb_event;

sb_status sb_read_op(sb_trace *trace, sb_op_id id, sb_event *event);
sb_status sb_read_checkpoint(sb_trace *trace, const sb_checkpoint *checkpoint, sb_event *event);

/* Which op last wrote this value of the event. False if none was seen to. */
bool sb_producer_of(const sb_event *event, const sb_value_record *value, sb_op_id *id);

void sb_path_of_file(const sb_trace *trace, const sb_trace_file *file, char path[PATH_MAX]);

#endif
