#include "numerics/scatter/pairs.h"

#include <stdatomic.h>
#include <string.h>

#include "core/parallel.h"

enum { MAX_DIGIT_BITS = 11, MIN_PART = 16384, FEW_PAIRS = 48 };

sb_pairs sb_pairs_take_for_sort(sb_call *call, int64_t count, int64_t key_count) {
    sb_pairs pairs = {.count = count, .key_count = key_count, .threads = call->threads};
    pairs.parts = (int)sb_clamp(count / MIN_PART, 1, call->threads);
    pairs.pairs = sb_workspace_take(call, count, sizeof(sb_pair));
    pairs.spare = sb_workspace_take(call, count, sizeof(sb_pair));
    pairs.histograms = sb_workspace_take(call, (int64_t)pairs.parts << MAX_DIGIT_BITS, sizeof(uint32_t));
    return pairs;
}

sb_pairs sb_pairs_take(sb_call *call, const sb_scatter *scatter) {
    sb_pairs pairs = sb_pairs_take_for_sort(call, scatter->entry_count, scatter->target.count);
    pairs.scatter = scatter;
    pairs.spans = sb_workspace_take(call, sb_ceil_div(pairs.count, SB_PAIR_TILE), sizeof *pairs.spans);
    int64_t keys = scatter->target.count;
    if (scatter->width == 1 && keys / (int64_t)sizeof(sb_pair) <= scatter->entry_count * scatter->run_count)
        pairs.entries_of_key = sb_workspace_take(call, keys, 1);
    return pairs;
}

typedef struct {
    const sb_pairs *pairs;
    atomic_bool *any_dropped;
} locating;

/* Entries along the last dimension, with one index: nearly all that programs ask for. */
SB_INLINE bool locate_line(sb_type index_type, const sb_scatter *scatter, int64_t entry, int64_t count,
                           sb_pair *pairs) {
    const sb_scatter_options options = scatter->options;
    const sb_scatter_index index = scatter->index[0];
    int last = scatter->entries.rank - 1;
    sb_walk index_walk = scatter->entries;
    for (int dim = 0; dim <= last; dim++)
        index_walk.stride[dim].source = index.stride[dim];
    int64_t offset = sb_walk_offsets(&index_walk, entry).source, dropped_key = scatter->target.count;
    sb_offsets numbers = sb_walk_offsets(&scatter->entries, entry), step = scatter->entries.stride[last];
    numbers.source += scatter->source.origin;
    numbers.target += scatter->target.origin;
    bool any_dropped = false;
    for (int64_t i = 0; i < count; i++, offset += index.stride[last]) {
        int64_t position =
            sb_scatter_position(&options, sb_load_index(index_type, index.data, offset), index.limit);
        int64_t key =
            position < 0 ? dropped_key : numbers.target + i * step.target + position * index.key_stride;
        pairs[i] = (sb_pair){(uint32_t)key, (uint32_t)(numbers.source + i * step.source)};
        any_dropped |= position < 0;
    }
    return any_dropped;
}

static void locate_range(const locating *job, int64_t begin, int64_t end) {
    const sb_scatter *scatter = job->pairs->scatter;
    int64_t line = scatter->entries.size[scatter->entries.rank - 1];
    bool by_lines = scatter->index_count == 1 && line >= 4, any_dropped = false;
    for (int64_t entry = begin, count; entry < end; entry += count) {
        sb_pair *pairs = job->pairs->pairs + entry;
        count = by_lines ? sb_min(end - entry, line - entry % line) : 1;
        if (by_lines) {
            any_dropped |= scatter->index[0].type == SB_INT64
                               ? locate_line(SB_INT64, scatter, entry, count, pairs)
                               : locate_line(SB_INT32, scatter, entry, count, pairs);
        } else {
            sb_offsets numbers = sb_scatter_locate(scatter, entry);
            *pairs = (sb_pair){(uint32_t)numbers.target, (uint32_t)numbers.source};
            any_dropped |= numbers.target == scatter->target.count;
        }
    }
    if (any_dropped)
        *job->any_dropped = true;
}

static void locate_tiles(const void *work, int64_t tile, int64_t end) {
    const locating *job = work;
    for (const sb_pairs *pairs = job->pairs; tile < end; tile++) {
        int64_t first = tile * SB_PAIR_TILE, last = sb_min(first + SB_PAIR_TILE, pairs->count);
        locate_range(job, first, last);
        sb_key_span span = {UINT32_MAX, 0};
        for (const sb_pair *pair = pairs->pairs + first; pair < pairs->pairs + last; pair++) {
            span.lowest = pair->key < span.lowest ? pair->key : span.lowest;
            span.highest = pair->key > span.highest ? pair->key : span.highest;
        }
        pairs->spans[tile] = span;
    }
}

sb_status sb_pairs_locate(const sb_pairs *pairs) {
    atomic_bool any_dropped = false;
    sb_parallel_for(pairs->threads, sb_ceil_div(pairs->count, SB_PAIR_TILE), 2 * (int64_t)SB_PAIR_TILE,
                    locate_tiles, &(locating){pairs, &any_dropped});
    return any_dropped && sb_scatter_reports_drops(pairs->scatter) ? sb_scatter_check_indices(pairs->scatter)
                                                                   : SB_OK;
}

/* One pass of a radix sort. Each part counts and then moves its own pairs, so equal keys keep their order. */
typedef struct {
    const sb_pairs *pairs;
    int shift, bits;
    bool moves;
} radix_pass;

static void pass_over_parts(const void *work, int64_t begin, int64_t end) {
    const radix_pass pass = *(const radix_pass *)work;
    const sb_pairs pairs = *pass.pairs;
    int64_t count = pairs.count;
    uint32_t mask = (1u << pass.bits) - 1;
    for (int64_t part = begin; part < end; part++) {
        uint32_t *histogram = pairs.histograms + (part << pass.bits);
        const sb_pair *pair = pairs.pairs + count * part / pairs.parts;
        const sb_pair *last = pairs.pairs + count * (part + 1) / pairs.parts;
        if (pass.moves) {
            for (; pair < last; pair++)
                pairs.spare[histogram[pair->key >> pass.shift & mask]++] = *pair;
        } else {
            memset(histogram, 0, sizeof *histogram << pass.bits);
            for (; pair < last; pair++)
                histogram[pair->key >> pass.shift & mask]++;
        }
    }
}

static void sort_by_digit(sb_pairs *pairs, int shift, int bits) {
    sb_parallel_for(pairs->threads, pairs->parts, MIN_PART, pass_over_parts,
                    &(radix_pass){pairs, shift, bits, false});
    uint32_t before = 0;
    for (int digit = 0; digit < 1 << bits; digit++)
        for (int part = 0; part < pairs->parts; part++) {
            uint32_t *cell = &pairs->histograms[(part << bits) + digit], count = *cell;
            *cell = before;
            before += count;
        }
    sb_parallel_for(pairs->threads, pairs->parts, MIN_PART, pass_over_parts,
                    &(radix_pass){pairs, shift, bits, true});
    sb_pair *sorted = pairs->spare;
    pairs->spare = pairs->pairs;
    pairs->pairs = sorted;
}

static void sort_by_insertion(sb_pair *pairs, int64_t count) {
    for (int64_t next = 1; next < count; next++) {
        sb_pair pair = pairs[next];
        int64_t at = next;
        for (; at > 0 && pairs[at - 1].key > pair.key; at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = pair;
    }
}

int64_t sb_pairs_sort(sb_pairs *pairs) {
    int key_bits = sb_key_bits(pairs->key_count);
    int digit_bits = (int)sb_ceil_div(key_bits, sb_ceil_div(key_bits, MAX_DIGIT_BITS));
    if (pairs->count <= FEW_PAIRS)
        sort_by_insertion(pairs->pairs, pairs->count);
    else
        for (int shift = 0; shift < key_bits; shift += digit_bits)
            sort_by_digit(pairs, shift, digit_bits);
    return sb_pairs_skip(pairs, 0, (uint32_t)(pairs->key_count - 1));
}

int64_t sb_pairs_skip(const sb_pairs *pairs, int64_t from, uint32_t key) {
    int64_t count = pairs->count, high = from;
    for (int64_t stride = 1; high < count && pairs->pairs[high].key <= key; stride *= 2) {
        from = high + 1;
        high = sb_min(high + stride, count);
    }
    while (from < high) {
        int64_t middle = (from + high) / 2;
        if (pairs->pairs[middle].key <= key)
            from = middle + 1;
        else
            high = middle;
    }
    return from;
}
