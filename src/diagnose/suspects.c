#include "diagnose/suspects.h"

#include <stdlib.h>

#include "trace/settings.h"

/* A source comes before what is made from it: entropy before a seed that is drawn from it. But a seed comes
 * before the clock that it was read from, since other lines read clocks too. */
static const sb_note_kind kinds[] = {
    {"entropy", SB_CAUSE_UNSEEDED_GENERATOR, 0},
    {"unseeded-draw", SB_CAUSE_UNSEEDED_GENERATOR, SB_POOLED},
    {"set-order", SB_CAUSE_HASH_ORDER, 0},
    {"listing", SB_CAUSE_LISTING_ORDER, SB_BY_LUCK},
    {"leftover", SB_CAUSE_LEFTOVER_STATE, SB_BY_LUCK | SB_NO_PIN},
    {"shared-draw", SB_CAUSE_SHARED_GENERATOR, SB_POOLED | SB_BY_LUCK},
    {"arrival", SB_CAUSE_ARRIVAL_ORDER, SB_BY_LUCK},
    {"seed", SB_CAUSE_VARYING_SEED, SB_POOLED | SB_ANY_SUBJECT | SB_BY_LUCK},
    {"finish-order", SB_CAUSE_ARRIVAL_ORDER, SB_COMMON | SB_BY_LUCK},
    {"clock", SB_CAUSE_WALL_CLOCK, SB_POOLED | SB_ANY_SUBJECT | SB_LAST_FIRST | SB_COMMON | SB_BY_LUCK},
    {"system", SB_CAUSE_UNSEEDED_GENERATOR, SB_COMMON},
    {"allocation", SB_CAUSE_UNINITIALISED_MEMORY, SB_COMMON},
    {SB_PIN_HASH_SEED, SB_CAUSE_HASH_ORDER, SB_COMMON | SB_NO_LINE},
    {SB_PIN_FILL, SB_CAUSE_UNINITIALISED_MEMORY, SB_COMMON | SB_NO_LINE},
};

const sb_note_kind *sb_note_kind_named(const char *name) {
    for (size_t i = 0; i < SB_COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
    return NULL;
}

uint64_t sb_pin_of(const sb_suspect *suspect) {
    return sb_pin_key(suspect->kind->name, suspect->site.place.file, suspect->site.place.line);
}

bool sb_are_pooled(const sb_suspect *a, const sb_suspect *b) {
    return a->kind == b->kind && a->kind->traits & SB_POOLED &&
           (a->kind->traits & SB_ANY_SUBJECT || strcmp(a->site.subject, b->site.subject) == 0);
}

static int by_likelihood(const void *first, const void *second) {
    const sb_suspect *a = first, *b = second;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->kind->traits & SB_POOLED && !sb_are_pooled(a, b))
        return strcmp(a->site.subject, b->site.subject);
    /* A note with no line is of use only if there is no other. */
    if (!a->site.place.line != !b->site.place.line)
        return a->site.place.line ? -1 : 1;
    int order = (a->site.first_time > b->site.first_time) - (a->site.first_time < b->site.first_time);
    return a->kind->traits & SB_LAST_FIRST ? -order : order;
}

static bool has_other_values(const sb_trace *own, const sb_trace *other, const sb_note_series *series) {
    for (size_t i = 0; i < series->notes.count; i++) {
        const sb_note *match = sb_matching_note(other, own, series, &series->notes.items[i]);
        if (match && match->value != series->notes.items[i].value)
            return true;
    }
    return false;
}

sb_status sb_mark_differing_sites(const sb_pair *pair, sb_table *differing) {
    const sb_trace *first = pair->runs[0];
    for (size_t i = 0; i < first->note_series.count; i++) {
        const sb_note_series *series = &first->note_series.items[i];
        if (has_other_values(first, pair->runs[1], series))
            SB_TRY(sb_store(differing, first->sites.items[series->site].key, 1));
    }
    return SB_OK;
}

sb_ranks sb_ranks_of_suspect(const sb_suspect *suspect, sb_ranks likely) {
    const sb_trace *trace = suspect->trace;
    sb_ranks ranks = SB_NO_RANKS;
    for (size_t i = 0; i < (suspect->other ? trace->note_series.count : trace->files.count); i++) {
        const sb_note_series *series = suspect->other ? &trace->note_series.items[i] : NULL;
        if (series ? trace->sites.items[series->site].key != suspect->site.key ||
                         !has_other_values(trace, suspect->other, series)
                   : !sb_last_note_in(trace, &suspect->site, (uint32_t)i))
            continue;
        const sb_trace_file *file = &trace->files.items[series ? series->file : i];
        if (likely.lowest >= 0 && file->identity.rank == likely.lowest)
            return likely;
        sb_add_ranks(&ranks, sb_rank_of(file));
    }
    return ranks;
}

/* A seed that differs does not count. It may be the very number that was drawn, and to set it earlier would
 * cure nothing. */
static bool is_seeded_later(const sb_trace *trace, const sb_site *draw, const sb_table *differing) {
    for (size_t i = 0; i < trace->sites.count; i++) {
        const sb_site *site = &trace->sites.items[i];
        if (strcmp(site->kind, "seed") == 0 && strcmp(site->subject, draw->subject) == 0 &&
            !sb_look_up(differing, site->key) && sb_last_note_in(trace, site, draw->file) >= draw->first_time)
            return true;
    }
    return false;
}

static sb_status add_suspects(const sb_pair *pair, uint64_t deadline, sb_table *differing,
                              sb_suspects *suspects) {
    SB_TRY(sb_mark_differing_sites(pair, differing));
    for (int side = 0; side < 2; side++) {
        const sb_trace *trace = pair->runs[side];
        for (size_t i = 0; i < trace->sites.count; i++) {
            const sb_site *site = &trace->sites.items[i];
            const sb_note_kind *kind = sb_note_kind_named(site->kind);
            bool is_in_both = sb_site_with_key(pair->runs[!side], site->key);
            if (!kind || kind->traits & SB_NO_LINE || (side ? is_in_both : site->first_time > deadline))
                continue;
            /* These are noted only when they strike. */
            bool has_struck = !is_in_both && (kind->cause == SB_CAUSE_LEFTOVER_STATE ||
                                              kind->cause == SB_CAUSE_SHARED_GENERATOR);
            bool differs = sb_look_up(differing, site->key);
            if (!has_struck && site->flags & SB_NOTE_HAS_VALUE && !differs)
                continue;
            bool is_early =
                strcmp(kind->name, "unseeded-draw") == 0 && is_seeded_later(trace, site, differing);
            SB_PUSH(*suspects,
                    (sb_suspect){kind, *site, trace, differs ? pair->runs[!side] : NULL, is_early});
        }
    }
    return SB_OK;
}

sb_status sb_list_suspects(const sb_pair *pair, uint64_t deadline, sb_suspects *suspects) {
    sb_table differing = {0};
    suspects->count = 0;
    sb_status status = add_suspects(pair, deadline, &differing, suspects);
    sb_free_table(&differing);
    if (suspects->count)
        qsort(suspects->items, suspects->count, sizeof *suspects->items, by_likelihood);
    return status;
}

sb_status sb_list_origins(const sb_suspects *all, const sb_suspect *seed, sb_suspects *origins) {
    for (size_t i = 0; i < all->count; i++) {
        const sb_suspect *each = &all->items[i];
        bool is_source = strcmp(each->kind->name, "clock") == 0 || strcmp(each->kind->name, "system") == 0;
        if (is_source && each->trace == seed->trace && each->site.first_time <= seed->site.first_time)
            SB_PUSH(*origins, *each);
    }
    return SB_OK;
}

sb_cause_id sb_cause_of(const sb_suspect *suspect) {
    const char *kind = suspect->kind->name;
    if (suspect->is_before_seed)
        return SB_CAUSE_LATE_SEED;
    /* torch.seed(), random.seed() and numpy.random.seed() ask for entropy. */
    if (strcmp(kind, "entropy") == 0 && strstr(suspect->site.subject, ".seed()"))
        return SB_CAUSE_VARYING_SEED;
    return suspect->kind->cause;
}
