/* Unsorted pairs on several threads: each owns a range of keys, and picks its pairs out of all the tiles.
 * Where destinations move on with the entries, as along a batch, most tiles are skipped or taken whole. */
#include <stdatomic.h>
#include <string.h>

#include "core/group.h"
#include "core/parallel.h"
#include "numerics/scatter/pairs.h"

typedef struct {
    const sb_pairs *pairs;
    int64_t owners;
    sb_pair_visit *visit;
    const void *work;
} visiting;

static int64_t pick_pairs(const sb_pair *pairs, int64_t count, uint32_t first_key, uint32_t keys,
                          sb_pair *restrict own) {
    int64_t picked = 0, at = 0;
    for (; at + SB_GROUP <= count; at += SB_GROUP) {
        sb_pair group[SB_GROUP];
        SB_EACH_IN_GROUP group[i] = pairs[at + i];
        SB_EACH_IN_GROUP {
            own[picked] = group[i];
            picked += group[i].key - first_key < keys;
        }
    }
    for (; at < count; at++) {
        own[picked] = pairs[at];
        picked += pairs[at].key - first_key < keys;
    }
    return picked;
}

/* Items count through [runs, owners]. */
static void visit_owned(const void *work, int64_t item, int64_t end_item) {
    const visiting *job = work;
    const sb_pairs *pairs = job->pairs;
    sb_pair own[SB_PAIR_TILE];
    for (; item < end_item; item++) {
        int64_t run = item / job->owners, owner = item % job->owners;
        uint32_t first_key = (uint32_t)(pairs->key_count * owner / job->owners);
        uint32_t end_key = (uint32_t)(pairs->key_count * (owner + 1) / job->owners);
        for (int64_t first = 0; first < pairs->count; first += SB_PAIR_TILE) {
            sb_key_span span = pairs->spans[first / SB_PAIR_TILE];
            const sb_pair *tile = pairs->pairs + first;
            int64_t count = sb_min(SB_PAIR_TILE, pairs->count - first);
            if (span.lowest >= first_key && span.highest < end_key)
                job->visit(job->work, run, tile, count);
            else if (span.highest >= first_key && span.lowest < end_key)
                job->visit(job->work, run, own, pick_pairs(tile, count, first_key, end_key - first_key, own));
        }
    }
}

void sb_pairs_visit(const sb_pairs *pairs, int64_t runs, int64_t cost, sb_pair_visit *visit,
                    const void *work) {
    enum { OWNER_COST = 16384 };
    int64_t owners = sb_clamp(pairs->count * cost / OWNER_COST, 1, sb_max(pairs->threads / runs, 1));
    sb_parallel_for(pairs->threads, runs * owners, pairs->count * cost / owners, visit_owned,
                    &(visiting){pairs, owners, visit, work});
}

typedef struct {
    uint8_t *entries_of_key;
    atomic_bool *any_long;
} counting;

static void clear_counts(const void *work, int64_t begin, int64_t end) {
    memset(((const counting *)work)->entries_of_key + begin, 0, (size_t)(end - begin));
}

static void count_pairs(const void *work, int64_t run, const sb_pair *pairs, int64_t count) {
    (void)run;
    const counting job = *(const counting *)work;
    if (*job.any_long)
        return;
    for (const sb_pair *pair = pairs; pair < pairs + count; pair++)
        if (job.entries_of_key[pair->key]++ == SB_SCATTER_CHUNK) {
            *job.any_long = true;
            return;
        }
}

bool sb_pairs_fit_in_chunks(const sb_pairs *pairs) {
    if (pairs->count <= SB_SCATTER_CHUNK)
        return true;
    if (!pairs->entries_of_key)
        return false;
    atomic_bool any_long = false;
    counting job = {pairs->entries_of_key, &any_long};
    sb_parallel_for(pairs->threads, pairs->key_count, 1, clear_counts, &job);
    sb_pairs_visit(pairs, 1, 1, count_pairs, &job);
    return !any_long;
}
