#include "diagnose/pinning.h"

/* Suspects that are pinned together. */
typedef struct {
    const sb_suspect *first;
    size_t count;
} pool;

enum { MOST_POOLS = 128, MOST_TRIALS = 24 };

typedef struct {
    sb_reruns reruns;
    const sb_root *root;
    sb_conviction *conviction;
    int trials;
} search;

static void pin_pools(sb_pins *pins, const pool *pools, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < pools[i].count; j++)
            sb_add_pin(pins, sb_pin_of(&pools[i].first[j]));
}

sb_status sb_lacks_root(const sb_pair *pair, const sb_root *root, bool *lacks) {
    *lacks = pair->verdict != SB_TROUBLE;
    if (pair->verdict != SB_DIFFERS)
        return SB_OK;
    sb_roots roots;
    SB_TRY(sb_find_roots(pair, &roots));
    /* A root that is known only by its effect may show in another way next time. */
    bool is_vague = root->kind == SB_ROOT_LENGTH || !root->place.line;
    for (size_t i = 0; i < roots.count; i++) {
        const sb_root *left = &roots.items[i];
        if (left->signature == root->signature || (is_vague && left->kind >= SB_ROOT_ENTRY) ||
            left->kind == SB_ROOT_LENGTH)
            *lacks = false;
    }
    return SB_OK;
}

/* A clock that is pinned at one line and real at another can end a loop at once, or never. */
static bool went_as_far(const sb_pair *pair, const sb_pair *before) {
    const sb_trace *run = pair->runs[0], *earlier = before->runs[0];
    return !earlier || (4 * (uint64_t)run->steps >= earlier->steps &&
                        (run->end.ending == SB_FINISHED) == (earlier->end.ending == SB_FINISHED));
}

/* The conviction keeps the last pins that cured, and their pair. */
static sb_status try_pins(search *self, const sb_pins *pins, bool *cures) {
    *cures = false;
    if (self->trials++ >= MOST_TRIALS)
        return SB_OK;
    sb_pair pair = {0};
    sb_status status = self->reruns.run_pair(self->reruns.context, pins, &pair);
    if (status == SB_OK)
        status = sb_lacks_root(&pair, self->root, cures);
    *cures = *cures && status == SB_OK && went_as_far(&pair, &self->conviction->pair);
    sb_free_pair(*cures ? &self->conviction->pair : &pair);
    if (*cures)
        self->conviction->pair = pair, self->conviction->pins = *pins;
    return status;
}

/* The fewest of the first pools that cure, beside `held`. All `*count` are known to, and none not to. */
static sb_status shortest_cure(search *self, const sb_pins *held, const pool *pools, size_t too_few,
                               size_t *count) {
    while (*count - too_few > 1) {
        size_t middle = (too_few + *count) / 2;
        sb_pins pins = *held;
        bool cures;
        pin_pools(&pins, pools, middle);
        SB_TRY(try_pins(self, &pins, &cures));
        *(cures ? count : &too_few) = middle;
    }
    return SB_OK;
}

/* The first line of a guilty pool that cannot do without its pin. */
static sb_status first_needed_line(search *self, const sb_pins *held, const pool *guilty, size_t count,
                                   size_t which, const sb_suspect **culprit) {
    pool whole = guilty[which];
    size_t dropped = 0, too_many = whole.count;
    while (too_many - dropped > 1) {
        size_t middle = dropped ? (dropped + too_many) / 2 : 1;
        sb_pins pins = *held;
        pool rest = {whole.first + middle, whole.count - middle};
        bool cures;
        for (size_t i = 0; i < count; i++)
            pin_pools(&pins, i == which ? &rest : &guilty[i], 1);
        SB_TRY(try_pins(self, &pins, &cures));
        *(cures ? &dropped : &too_many) = middle;
    }
    *culprit = whole.first + dropped;
    return SB_OK;
}

static size_t make_pools(const sb_pins *held, const sb_suspects *suspects, pool *pools) {
    size_t count = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const sb_suspect *suspect = &suspects->items[i];
        pool *last = count ? &pools[count - 1] : NULL;
        if (suspect->kind->traits & SB_NO_PIN || sb_has_pin(held, sb_pin_of(suspect)))
            continue;
        if (last && last->first + last->count == suspect && sb_are_pooled(last->first, suspect))
            last->count++;
        else if (count < MOST_POOLS)
            pools[count++] = (pool){suspect, 1};
    }
    return count;
}

/* Each round finds the least likely pool that is needed, so the last one found is the likeliest. */
static sb_status find_guilty(search *self, const sb_pins *held, const pool *pools, size_t count, pool *guilty,
                             size_t *guilty_count) {
    sb_pins pins = *held;
    bool cures;
    pin_pools(&pins, pools, 1);
    SB_TRY(try_pins(self, &pins, &cures));
    if (cures) {
        guilty[(*guilty_count)++] = pools[0];
        return SB_OK;
    }
    pin_pools(&pins, pools, count);
    if (count > 1)
        SB_TRY(try_pins(self, &pins, &cures));
    pins = *held;
    for (bool is_enough = !cures; !is_enough && *guilty_count < SB_MAX_CULPRITS;) {
        SB_TRY(shortest_cure(self, &pins, pools, *guilty_count == 0, &count));
        guilty[(*guilty_count)++] = pools[--count];
        pin_pools(&pins, &pools[count], 1);
        is_enough = count == 0;
        if (!is_enough)
            SB_TRY(try_pins(self, &pins, &is_enough));
    }
    return SB_OK;
}

sb_status sb_convict(sb_reruns reruns, const sb_pins *held, const sb_suspects *suspects, const sb_root *root,
                     sb_conviction *conviction) {
    *conviction = (sb_conviction){0};
    search self = {reruns, root, conviction, 0};
    pool pools[MOST_POOLS], guilty[SB_MAX_CULPRITS];
    size_t count = make_pools(held, suspects, pools), guilty_count = 0;
    if (count)
        SB_TRY(find_guilty(&self, held, pools, count, guilty, &guilty_count));
    for (size_t i = guilty_count; i-- > 0;)
        SB_TRY(first_needed_line(&self, held, guilty, guilty_count, i,
                                 &conviction->culprits[conviction->count++]));
    /* A search that ran out of trials has narrowed nothing down. */
    if (self.trials > MOST_TRIALS)
        conviction->count = 0;
    return SB_OK;
}
