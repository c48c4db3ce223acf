/* On the CPU, each entry as a pair of 32-bit numbers, and their stable sort. */
#ifndef SB_NUMERICS_SCATTER_PAIRS_H
#define SB_NUMERICS_SCATTER_PAIRS_H

#include "numerics/scatter/scatter.h"

typedef struct {
    uint32_t key, source;
} sb_pair;

/* Unsorted pairs are read in tiles of this many. */
enum { SB_PAIR_TILE = 1024 };

typedef struct {
    uint32_t lowest, highest;
} sb_key_span;

typedef struct {
    const sb_scatter *scatter; /* NULL if they are only sorted */
    int64_t count, key_count;
    int threads;
    sb_pair *pairs, *spare;
    int parts;
    uint32_t *histograms;
    uint8_t *entries_of_key; /* NULL where counting them would not pay */
    sb_key_span *spans;      /* of each tile */
} sb_pairs;

/* Takes the memory. The scatter is neither empty nor wide. */
sb_pairs sb_pairs_take(sb_call *call, const sb_scatter *scatter);

/* The same for pairs that the caller fills, in which the key `key_count` marks a dropped entry. */
sb_pairs sb_pairs_take_for_sort(sb_call *call, int64_t count, int64_t key_count);

/* Fills `pairs` in the entries' order. Fails on a bad index, if that is the policy. */
sb_status sb_pairs_locate(const sb_pairs *pairs);

/* What is done with some pairs, none of them dropped, for one run of the slice. */
typedef void sb_pair_visit(const void *work, int64_t run, const sb_pair *pairs, int64_t count);

/* Visits the located pairs for each of `runs` runs. Threads take different runs or keys, so each key's pairs
 * come in their own order. `cost` is that of one pair. */
void sb_pairs_visit(const sb_pairs *pairs, int64_t runs, int64_t cost, sb_pair_visit *visit,
                    const void *work);

/* True if no key has more than one chunk of entries. It answers false where counting would not pay. */
bool sb_pairs_fit_in_chunks(const sb_pairs *pairs);

/* Sorts by key, and returns how many entries were not dropped. */
int64_t sb_pairs_sort(sb_pairs *pairs);

/* Where the first sorted pair at or after `from` stands whose key is above `key`. */
int64_t sb_pairs_skip(const sb_pairs *pairs, int64_t from, uint32_t key);

/* A reduction, from located pairs. False, with nothing written, if it needs them sorted. */
bool SB_PER_ISA(sb_pairs_fold_unsorted)(const sb_pairs *pairs);

/* SB_SCATTER_ASSIGN, from located pairs. */
void sb_pairs_assign(sb_pairs *pairs);

#endif
