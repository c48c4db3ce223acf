/* Each key keeps a tally of the chunk that it is in, so folding the entries in their own order gives the bits
 * of the sorted order. The target is written last, which leaves it untouched by a call with a bad index.
 *
 * Threads share the work in rounds. First each tile of entries is dealt into buckets by key. Then each bucket
 * is folded by one thread, tile after tile. */
#include <stdatomic.h>

#include "core/group.h"
#include "core/parallel.h"
#include "core/status.h"
#include "numerics/scatter/fold.h"
#include "numerics/scatter/tally.h"
#include "numerics/scatter/terms.h"

enum {
    BATCH = 1024,
    LOOKAHEAD = 24,
    TILE = 4096,
    TILES_PER_THREAD = 16, /* in a round, whose terms then stay in the caches */
    FEWEST_BUCKET_BITS = 4,
    MOST_BUCKET_BITS = 6,
    FEWEST_THREADS = 3, /* with fewer, dealing costs what it saves */
    FEWEST_TILES = 8,
    TERM_BITS = 8,
    TERM_MASK = (1 << TERM_BITS) - 1,
    UPPER_LEVELS = 4 /* enough for 2^31 entries */
};

typedef struct {
    float so_far;
    /* The low TERM_BITS count the chunk's terms. The others number the key's upper tally from 1, or are 0. */
    uint32_t state;
} tally;

/* For a key with more than one chunk, the chunk that it is in at each upper level. */
typedef struct {
    float so_far[UPPER_LEVELS];
    uint8_t terms[UPPER_LEVELS];
    uint32_t full_chunks;
} upper_tally;

typedef struct {
    uint32_t place; /* of the tally */
    float value;
} dealt_term;

typedef struct {
    const sb_scatter *scatter;
    int bucket_bits; /* 0 if one thread folds the entries as it reads them */
    uint32_t bucket_size;
    tally *tallies; /* by bucket */
    upper_tally *uppers;
    _Atomic uint32_t *upper_count;
    atomic_bool *any_dropped;
    int64_t most_tiles;               /* in a round */
    int64_t round_first, round_tiles; /* of the round under way */
    dealt_term *dealt;                /* [tiles, TILE] */
    uint16_t *ends;                   /* [tiles, buckets]: where each bucket ends in its tile */
} tallying;

/* Neighbouring keys go to different buckets, since hot keys often are neighbours. The hash does the same for
 * keys that lie a power of two apart. */
SB_INLINE uint32_t bucket_of(int bits, uint32_t key) {
    return (key + ((key >> bits) * UINT32_C(0x9e3779b1) >> (32 - MOST_BUCKET_BITS))) & ((1u << bits) - 1);
}

SB_INLINE uint32_t place_of(const tallying *job, uint32_t key) {
    return bucket_of(job->bucket_bits, key) * job->bucket_size + (key >> job->bucket_bits);
}

static void add_to_level(sb_scatter_reduction reduction, upper_tally *upper, int level, float term) {
    for (bool carries = true; carries && level < UPPER_LEVELS; level++) {
        float before = upper->so_far[level];
        int terms = upper->terms[level] % SB_SCATTER_CHUNK;
        carries = upper->terms[level] == SB_SCATTER_CHUNK;
        upper->so_far[level] = (float)sb_real_fold(SB_FLOAT32, reduction, 1,
                                                   terms ? before : sb_reduction_identity(reduction), term);
        upper->terms[level] = (uint8_t)(terms + 1);
        term = before;
    }
}

static __attribute__((noinline)) void start_next_chunk(const tallying *job, tally *own) {
    sb_scatter_reduction reduction = job->scatter->options.reduction;
    uint32_t number = own->state >> TERM_BITS;
    if (number == 0) {
        number = atomic_fetch_add(job->upper_count, 1) + 1;
        job->uppers[number - 1] = (upper_tally){0};
    }
    upper_tally *upper = &job->uppers[number - 1];
    add_to_level(reduction, upper, 0, own->so_far);
    upper->full_chunks++;
    *own = (tally){sb_reduction_identity(reduction), number << TERM_BITS};
}

SB_INLINE void add_term(sb_scatter_reduction reduction, const tallying *job, float alpha, tally *own,
                        float term) {
    if (__builtin_expect((own->state & TERM_MASK) == SB_SCATTER_CHUNK, false))
        start_next_chunk(job, own);
    own->state++;
    own->so_far = (float)sb_real_fold(SB_FLOAT32, reduction, alpha, own->so_far, term);
}

SB_INLINE void add_group(sb_scatter_reduction reduction, const tallying *job, float alpha, tally *const *own,
                         const float *terms) {
    /* Sorted indices and a hot key make runs, whose result need not pass through memory. */
    bool is_run = own[0] == own[SB_GROUP - 1];
    if (is_run)
        SB_EACH_IN_GROUP is_run &= own[i] == own[0];
    if (is_run && (own[0]->state & TERM_MASK) <= SB_SCATTER_CHUNK - SB_GROUP) {
        float so_far = own[0]->so_far;
        SB_EACH_IN_GROUP so_far = (float)sb_real_fold(SB_FLOAT32, reduction, alpha, so_far, terms[i]);
        *own[0] = (tally){so_far, own[0]->state + SB_GROUP};
    } else {
        SB_EACH_IN_GROUP add_term(reduction, job, alpha, own[i], terms[i]);
    }
}

/* Calls an SB_INLINE `function(reduction, ...)`, so that each step gets its own loop. */
#define WITH_STEP(reduction, function, ...)                                  \
    (sb_reduction_adds(reduction)    ? function(SB_SCATTER_SUM, __VA_ARGS__) \
     : (reduction) == SB_SCATTER_MAX ? function(SB_SCATTER_MAX, __VA_ARGS__) \
     : (reduction) == SB_SCATTER_MIN ? function(SB_SCATTER_MIN, __VA_ARGS__) \
                                     : function(SB_SCATTER_PRODUCT, __VA_ARGS__))

/* Reads up to `most` entries, fills their last group up with dropped ones, and returns the count. */
static int64_t read_groups(const tallying *job, int64_t first, int64_t most, uint32_t *keys, float *values,
                           sb_term_forecast *next) {
    int64_t count = sb_min(most, job->scatter->entry_count - first);
    if (sb_read_terms(job->scatter, first, count, keys, values, next))
        *job->any_dropped = true;
    for (; count % SB_GROUP != 0; count++) {
        keys[count] = (uint32_t)job->scatter->target.count;
        values[count] = 0;
    }
    return count;
}

SB_INLINE void fold_batch(sb_scatter_reduction reduction, const tallying *job, int64_t count,
                          const uint32_t *keys, const float *values, sb_term_forecast next) {
    const float alpha = (float)job->scatter->options.alpha;
    tally *tallies = job->tallies;
    for (int64_t first = 0; first < count; first += SB_GROUP) {
        sb_fetch_term(next, first);
        SB_EACH_IN_GROUP __builtin_prefetch(&tallies[keys[first + LOOKAHEAD + i]]);
        tally *own[SB_GROUP];
        SB_EACH_IN_GROUP own[i] = &tallies[keys[first + i]];
        add_group(reduction, job, alpha, own, values + first);
    }
}

static void fold_alone(const tallying *job) {
    uint32_t keys[BATCH + LOOKAHEAD] = {0};
    sb_term_forecast next;
    float values[BATCH];
    for (int64_t first = 0; first < job->scatter->entry_count; first += BATCH) {
        int64_t count = read_groups(job, first, BATCH, keys, values, &next);
        WITH_STEP(job->scatter->options.reduction, fold_batch, job, count, keys, values, next);
    }
}

/* A stable counting sort of a tile's first `count` terms, which are whole groups. */
static void deal_tile(const tallying *job, int64_t tile, int64_t count, uint32_t *restrict keys,
                      const float *restrict values, sb_term_forecast next) {
    uint8_t buckets[TILE] = {0};
    uint16_t ranks[TILE];
    for (int64_t i = 0; i < count; i++) {
        buckets[i] = (uint8_t)bucket_of(job->bucket_bits, keys[i]);
        keys[i] = place_of(job, keys[i]);
    }
    dealt_term *dealt = job->dealt + tile * TILE;
    uint32_t sizes[1 << MOST_BUCKET_BITS] = {0}, begins[1 << MOST_BUCKET_BITS] = {0};
    for (int64_t first = 0; first < count; first += SB_GROUP) {
        sb_fetch_term(next, first);
        __builtin_prefetch(dealt + first, 1);
        uint32_t *size[SB_GROUP];
        SB_EACH_IN_GROUP size[i] = &sizes[buckets[first + i]];
        SB_EACH_IN_GROUP ranks[first + i] = (uint16_t)(*size[i])++;
    }
    uint16_t *ends = job->ends + (tile << job->bucket_bits);
    for (uint32_t bucket = 0, before = 0; bucket < 1u << job->bucket_bits; before = ends[bucket++]) {
        begins[bucket] = before;
        ends[bucket] = (uint16_t)(before + sizes[bucket]);
    }
    for (int64_t first = 0; first < count; first += SB_GROUP) {
        dealt_term *to[SB_GROUP];
        SB_EACH_IN_GROUP to[i] = dealt + begins[buckets[first + i]] + ranks[first + i];
        SB_EACH_IN_GROUP *to[i] = (dealt_term){keys[first + i], values[first + i]};
    }
}

static void deal_tiles(const void *work, int64_t tile, int64_t end) {
    const tallying job = *(const tallying *)work;
    uint32_t keys[TILE];
    float values[TILE];
    sb_term_forecast next;
    for (; tile < end; tile++) {
        int64_t count = read_groups(&job, job.round_first + tile * TILE, TILE, keys, values, &next);
        deal_tile(&job, tile, count, keys, values, next);
    }
}

typedef struct {
    const dealt_term *begin, *end;
} term_range;

SB_INLINE term_range terms_of(const tallying *job, int64_t tile, int64_t bucket) {
    const uint16_t *ends = job->ends + (tile << job->bucket_bits);
    const dealt_term *dealt = job->dealt + tile * TILE;
    return (term_range){dealt + (bucket > 0 ? ends[bucket - 1] : 0), dealt + ends[bucket]};
}

SB_INLINE void fold_bucket(sb_scatter_reduction reduction, const tallying *job, int64_t bucket) {
    enum { TERMS_IN_LINE = 64 / sizeof(dealt_term), MOST_FETCHED = 32 * TERMS_IN_LINE };
    const float alpha = (float)job->scatter->options.alpha;
    tally *tallies = job->tallies;
    for (int64_t tile = 0; tile < job->round_tiles; tile++) {
        /* Another core wrote the next tile's terms, and they are too few for the processor to foresee. */
        term_range own = terms_of(job, tile, bucket);
        term_range ahead = terms_of(job, sb_min(tile + 1, job->round_tiles - 1), bucket);
        for (int64_t i = 0; i < sb_min(ahead.end - ahead.begin, MOST_FETCHED); i += TERMS_IN_LINE)
            __builtin_prefetch(ahead.begin + i);
        const dealt_term *term = own.begin;
        for (; own.end - term >= SB_GROUP; term += SB_GROUP) {
            tally *of_term[SB_GROUP];
            SB_EACH_IN_GROUP of_term[i] = &tallies[term[i].place];
            float values[SB_GROUP];
            SB_EACH_IN_GROUP values[i] = term[i].value;
            add_group(reduction, job, alpha, of_term, values);
        }
        for (; term < own.end; term++)
            add_term(reduction, job, alpha, &tallies[term->place], term->value);
    }
}

static void fold_buckets(const void *work, int64_t bucket, int64_t end) {
    const tallying *job = work;
    for (; bucket < end; bucket++)
        WITH_STEP(job->scatter->options.reduction, fold_bucket, job, bucket);
}

SB_INLINE void start_tallies_as(sb_type type, tallying job, int64_t key, int64_t end) {
    const sb_numbering target = job.scatter->target;
    const sb_scatter_options options = job.scatter->options;
    for (; key < end; key++) {
        float start = options.include_target && key < target.count
                          ? (float)sb_real_load(type, target.data, sb_numbered_offset(&target, key))
                          : sb_reduction_identity(options.reduction);
        job.tallies[place_of(&job, (uint32_t)key)] = (tally){start, 0};
    }
}

static void start_tallies(const void *work, int64_t begin, int64_t end) {
    const tallying *job = work;
    SB_WITH_TUNED_TYPE(job->scatter->type, start_tallies_as, *job, begin, end);
}

SB_INLINE void write_results_as(sb_type type, tallying job, int64_t key, int64_t end) {
    const sb_numbering target = job.scatter->target;
    const sb_scatter_options options = job.scatter->options;
    for (; key < end; key++) {
        tally own = job.tallies[place_of(&job, (uint32_t)key)];
        int64_t terms = own.state & TERM_MASK;
        if (terms == 0)
            continue;
        if (own.state >> TERM_BITS) {
            upper_tally *upper = &job.uppers[(own.state >> TERM_BITS) - 1];
            terms += (int64_t)upper->full_chunks * SB_SCATTER_CHUNK;
            for (int level = 0; level < UPPER_LEVELS && upper->terms[level] > 0; level++) {
                add_to_level(options.reduction, upper, level, own.so_far);
                own.so_far = upper->so_far[level];
            }
        }
        if (options.reduction == SB_SCATTER_MEAN)
            own.so_far /= (float)(terms + options.include_target);
        sb_real_store(type, target.data, sb_numbered_offset(&target, key), own.so_far);
    }
}

static void write_results(const void *work, int64_t begin, int64_t end) {
    const tallying *job = work;
    SB_WITH_TUNED_TYPE(job->scatter->type, write_results_as, *job, begin, end);
}

static void fold_in_rounds(int threads, tallying *job) {
    const int64_t tiles = sb_ceil_div(job->scatter->entry_count, TILE), tile_cost = 4 * (int64_t)TILE;
    for (int64_t tile = 0; tile < tiles; tile += job->most_tiles) {
        job->round_first = tile * TILE;
        job->round_tiles = sb_min(job->most_tiles, tiles - tile);
        sb_parallel_for(threads, job->round_tiles, tile_cost, deal_tiles, job);
        sb_parallel_for(threads, 1 << job->bucket_bits, job->round_tiles * tile_cost >> job->bucket_bits,
                        fold_buckets, job);
    }
}

static sb_status reduce_element(int threads, tallying job) {
    const sb_scatter *scatter = job.scatter;
    _Atomic uint32_t upper_count = 0;
    atomic_bool any_dropped = false;
    job.upper_count = &upper_count;
    job.any_dropped = &any_dropped;
    sb_parallel_for(threads, scatter->target.count + 1, 2, start_tallies, &job);
    if (job.bucket_bits > 0)
        fold_in_rounds(threads, &job);
    else
        fold_alone(&job);
    if (any_dropped && sb_scatter_reports_drops(scatter))
        return sb_scatter_check_indices(scatter);
    sb_parallel_for(threads, scatter->target.count, 2, write_results, &job);
    return SB_OK;
}

sb_status SB_PER_ISA(sb_scatter_by_tallies)(sb_call *call, const sb_scatter *scatter) {
    enum { TALLIES_IN_LINE = 64 / sizeof(tally) };
    const int64_t tiles = sb_ceil_div(scatter->entry_count, TILE);
    sb_scatter element = *scatter;
    tallying job = {.scatter = &element};
    if (call->threads >= FEWEST_THREADS && tiles >= FEWEST_TILES) {
        job.bucket_bits = (int)sb_clamp(sb_key_bits(call->threads), FEWEST_BUCKET_BITS, MOST_BUCKET_BITS);
        /* At most half of the entries, which bounds the scratch memory. */
        job.most_tiles = sb_min(tiles / 2, (int64_t)call->threads * TILES_PER_THREAD);
        job.dealt = sb_workspace_take(call, job.most_tiles * TILE, sizeof *job.dealt);
        job.ends = sb_workspace_take(call, job.most_tiles << job.bucket_bits, sizeof *job.ends);
    }
    /* Dropped entries have a tally too. An odd count of cache lines keeps buckets out of one cache set. */
    int64_t lines = (scatter->target.count >> job.bucket_bits) / TALLIES_IN_LINE + 1;
    job.bucket_size = (uint32_t)(lines | 1) * TALLIES_IN_LINE;
    job.tallies = sb_workspace_take(call, (int64_t)job.bucket_size << job.bucket_bits, sizeof *job.tallies);
    job.uppers =
        sb_workspace_take(call, (scatter->entry_count + SB_GROUP) / SB_SCATTER_CHUNK, sizeof *job.uppers);
    SB_TRY(sb_workspace_ready(call));
    for (int64_t run = 0; run < scatter->run_count; run++)
        for (int64_t column = 0; column < scatter->width; column++) {
            sb_offsets at = sb_walk_offsets(&scatter->runs, run);
            element.source.base = scatter->source.base + at.source + column * scatter->step.source;
            element.target.base = scatter->target.base + at.target + column * scatter->step.target;
            SB_TRY(reduce_element(job.bucket_bits > 0 ? call->threads : 1, job));
        }
    return SB_OK;
}
