/* One run's trace, in memory. Ops and the values of checkpoints stay on disk, and only their index is here.
 */
#ifndef SB_TRACE_TRACE_H
#define SB_TRACE_TRACE_H

#include <limits.h>

#include "core/table.h"
#include "trace/format.h"

/* Texts are never NULL, and live as long as their trace. */
typedef struct {
    const char *chars;
    uint64_t hash;
} sb_word;

typedef struct {
    const char *file, *inner_file, *module;
    uint32_t line, inner_line;
} sb_place;

typedef struct {
    const char *name, *value;
} sb_fact;

enum { SB_LONGEST_NAME = 383, SB_LONGEST_FOLDER = PATH_MAX - 512 };

/* One file: a process's, or the run's own. */
typedef struct {
    char name[SB_LONGEST_NAME + 1]; /* with its part's folder, if the trace has parts */
    uint64_t size;                  /* of the records read so far */
    uint32_t checksum;
    bool is_damaged, has_identity;
    sb_process_record identity; /* with the latest rank */
    uint64_t twin;              /* tells apart the lanes of processes that have one role */
    uint64_t lane;              /* its main one */
    sb_end_record end;
    bool must_end, holds_lock; /* as a rank */
    bool is_gone;              /* it was seen to have died, without an end */
    int standing;              /* as a lead; 0 if it has computed nothing */
    uint64_t standing_since, last_time;
    bool has_own_ops, has_own_checkpoints; /* in its main lane */
    uint32_t steps;
    SB_ARRAY(sb_word) texts;
    SB_ARRAY(sb_place) places;
    SB_ARRAY(sb_fact) facts;
    SB_ARRAY(sb_file_record) listed;
    SB_ARRAY(uint64_t) op_offsets;
} sb_trace_file;

typedef struct {
    uint32_t file, number;
} sb_op_id;

typedef struct {
    uint64_t result; /* a hash of its name and outputs */
    sb_op_id id;
} sb_lane_op;

typedef struct {
    uint64_t id;
    uint32_t file;
    SB_ARRAY(sb_lane_op) ops;
} sb_lane;

/* One rank's call of a collective. */
typedef struct {
    sb_op_id op;
    uint32_t lane;     /* a position in the lanes */
    uint32_t previous; /* member of the same meeting, from 1; or 0 */
} sb_member;

enum { SB_OFFSET_BITS = 44, SB_MAX_FILES = 1 << (64 - SB_OFFSET_BITS) };

/* Each rank has a file. A part lies at most so many folders down. */
enum { SB_MAX_RANK_COUNT = SB_MAX_FILES, SB_DEEPEST_PART = 2 };

/* A run of many ranks has millions, so what they share is in their series. */
typedef struct __attribute__((packed, aligned(4))) {
    sb_bits128 digest;
    uint64_t time, offset : SB_OFFSET_BITS, file : 64 - SB_OFFSET_BITS;
    uint32_t step;
} sb_checkpoint;

/* One lane's checkpoints of one thing, such as an optimizer's gradients: by step, and then as they came. */
typedef struct {
    uint64_t lane, which;
    sb_checkpoint_kind kind;
    SB_ARRAY(sb_checkpoint) points;
    size_t watched; /* how many sb_find_new_difference has looked at */
} sb_series;

/* All the notes of one kind and subject at one line. */
typedef struct {
    uint64_t key, first_time;
    const char *kind, *subject;
    sb_place place;
    uint32_t file;
    unsigned flags;
} sb_site;

typedef struct {
    uint64_t value, time;
} sb_note;

/* One lane's notes at one site, if they have values. */
typedef struct {
    uint64_t lane;
    uint32_t site, file;
    SB_ARRAY(sb_note) notes;
} sb_note_series;

typedef struct {
    char folder[PATH_MAX];
    SB_ARRAY(sb_trace_file) files;
    SB_ARRAY(sb_lane) lanes;
    SB_ARRAY(sb_series) series;
    SB_ARRAY(sb_site) sites;
    SB_ARRAY(sb_note_series) note_series;
    SB_ARRAY(sb_member) members;
    SB_ARRAY(char *) texts;
    /* Each gives a position in its array, from 1. */
    sb_table file_numbers, lane_numbers, series_numbers, site_numbers, note_numbers, text_numbers;
    sb_table meeting_numbers; /* of the last member */
    sb_table leads;           /* by rank, in the files */
    sb_table initial_weights, joined_ranks, last_notes, namesakes;
    size_t last_lane;

    sb_level level;
    uint64_t op_count, checkpoint_count;
    uint32_t steps; /* of the lane that got furthest */
    int rank_count; /* of its largest process group, or 0 */
    bool has_group; /* some process has at least begun to join one */
    bool has_initial_weights, has_changed_weights, has_unreadable_weights, has_outputs;

    /* From the run's own file, or from whoever watched the run. */
    sb_end_record end;
    const char *command, *seed; /* the seed is empty unless the run was as under `samebits run` */
    char damage[512];           /* the first thing found wrong, or empty */
    uint32_t numerics_version;

    int descriptor; /* of one file, for reading ops back */
    size_t open_file;
} sb_trace;

sb_status sb_new_trace(const char *folder, sb_trace **trace);
void sb_free_trace(sb_trace *trace); /* which may be NULL */

void sb_note_damage(sb_trace *trace, const char *file, const char *what);

sb_word sb_word_in(const sb_trace_file *file, uint32_t number);
sb_place sb_place_in(const sb_trace_file *file, uint32_t number);

/* Of the processes with this rank, which may be -1, the first that computed; those with checkpoints, and in
 * their main lane, come first. NULL if none did. */
const sb_trace_file *sb_lead_of(const sb_trace *trace, int rank);

/* For a lead of another run, the one that has its rank in this. A lone process counts as rank 0. */
const sb_trace_file *sb_matching_lead(const sb_trace *in, const sb_trace_file *lead);

SB_INLINE bool sb_is_lead(const sb_trace *trace, const sb_trace_file *file) {
    return sb_lead_of(trace, file->identity.rank) == file;
}

/* These take a lane, a checkpoint or a note of `from`, and return NULL if `in` has none like it. */
const sb_lane *sb_matching_lane(const sb_trace *in, const sb_trace *from, uint64_t lane);
const sb_checkpoint *sb_matching_checkpoint(const sb_trace *in, const sb_trace *from, const sb_series *series,
                                            const sb_checkpoint *own);
const sb_note *sb_matching_note(const sb_trace *in, const sb_trace *from, const sb_note_series *series,
                                const sb_note *own);

const sb_site *sb_site_with_key(const sb_trace *trace, uint64_t key);
const sb_site *sb_first_site_of(const sb_trace *trace, const char *kind);

/* When one file last had a note of this site, or 0. */
SB_INLINE uint64_t sb_last_note_in(const sb_trace *trace, const sb_site *site, uint32_t file) {
    return sb_look_up(&trace->last_notes, sb_mix(site->key, file));
}

SB_INLINE uint64_t sb_series_key(uint64_t lane, sb_checkpoint_kind kind, uint64_t which) {
    return sb_mix(sb_mix(lane, kind), which);
}

SB_INLINE bool sb_same_bits(sb_bits128 a, sb_bits128 b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

#endif
