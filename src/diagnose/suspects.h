/* The notes that could explain a difference, the likeliest first. */
#ifndef SB_DIAGNOSE_SUSPECTS_H
#define SB_DIAGNOSE_SUSPECTS_H

#include "diagnose/causes.h"
#include "diagnose/compare.h"
#include "diagnose/ranks.h"

enum {
    SB_POOLED = 1,     /* its lines share a generator or a clock, and are pinned together */
    SB_LAST_FIRST = 2, /* of several lines, the last is the likeliest */
    SB_COMMON = 4,     /* harmless as a rule */
    SB_BY_LUCK = 8,    /* two runs can agree in spite of it */
    SB_NO_PIN = 16,
    SB_ANY_SUBJECT = 32, /* its pool takes in all subjects */
    SB_NO_LINE = 64      /* stands for no note, but for what the check itself varies */
};

typedef struct {
    const char *name;
    sb_cause_id cause;
    unsigned traits;
} sb_note_kind;

const sb_note_kind *sb_note_kind_named(const char *name); /* NULL if it never is to blame */

/* It borrows its texts from a trace. */
typedef struct {
    const sb_note_kind *kind;
    sb_site site;
    const sb_trace *trace;
    const sb_trace *other; /* if it is a suspect because its values differ in that */
    bool is_before_seed;   /* a draw from a generator that later gets the same seed in both runs */
} sb_suspect;

typedef SB_ARRAY(sb_suspect) sb_suspects;

/* Those noted by `deadline`, a time in the first run. */
sb_status sb_list_suspects(const sb_pair *pair, uint64_t deadline, sb_suspects *suspects);

/* The clocks, entropy and process ids among `all` that a seed could have been made from. */
sb_status sb_list_origins(const sb_suspects *all, const sb_suspect *seed, sb_suspects *origins);

/* Adds to `varied` the sites whose values differ in this pair. */
sb_status sb_mark_differing_sites(const sb_pair *pair, sb_table *varied);

/* Those that made the note, and with other values if it has any: `likely`, if it is among them. */
sb_ranks sb_ranks_of_suspect(const sb_suspect *suspect, sb_ranks likely);

uint64_t sb_pin_of(const sb_suspect *suspect);
bool sb_are_pooled(const sb_suspect *a, const sb_suspect *b);

/* The note's kind says most of it; the notes around it say the rest. */
sb_cause_id sb_cause_of(const sb_suspect *suspect);

#endif
