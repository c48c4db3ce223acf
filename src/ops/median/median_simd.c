/* Passes over a long line fix the median's key a digit at a time, until the candidates fit on the stack.
 * There a quickselect finishes, with no branch on the data and with the candidates in their order. */
#include "core/call.h"
#include "core/isa.h"
#include "core/parallel.h"
#include "ops/median/problem.h"

enum { MOST_CANDIDATES = 1024, DIGIT_BITS = 11, BATCH = 256 };

SB_INLINE int64_t read_sized(int size, const sb_median_problem *problem, const char *line, int64_t first,
                             int64_t count, uint64_t *restrict keys) {
    const sb_median_format format = problem->format;
    int64_t step = problem->step, nans = 0;
    if (step == 1)
        for (int64_t i = 0; i < count; i++)
            keys[i] = sb_median_bits(size, line, first + i);
    else
        for (int64_t i = 0; i < count; i++)
            keys[i] = sb_median_bits(size, line, (first + i) * step);
    for (int64_t i = 0; i < count; i++) {
        keys[i] = sb_median_key(&format, keys[i]);
        nans += sb_median_is_nan(&format, keys[i]);
    }
    return nans;
}

/* Returns how many are NaNs. */
static int64_t read_keys(const sb_median_problem *problem, const char *line, int64_t first, int64_t count,
                         uint64_t *keys) {
    return SB_WITH_ELEMENT_SIZE(problem->format.size, read_sized, problem, line, first, count, keys);
}

/* At worst quadratic, in a count that is small. */
static uint32_t select_among(uint64_t *keys, uint32_t *indices, int64_t count, int64_t rank) {
    while (count > 1) {
        uint64_t pivot = keys[rank];
        int64_t below = 0, equal = 0, kept = 0;
        for (int64_t i = 0; i < count; i++) {
            below += keys[i] < pivot;
            equal += keys[i] == pivot;
        }
        bool is_below = rank < below, is_above = rank >= below + equal;
        uint64_t low = is_below ? 0 : pivot + is_above, high = is_above ? UINT64_MAX : pivot - is_below;
        rank -= is_below ? 0 : below + (is_above ? equal : 0);
        for (int64_t i = 0; i < count; i++) {
            uint64_t key = keys[i];
            keys[kept] = key;
            indices[kept] = indices[i];
            kept += key - low <= high - low;
        }
        count = kept;
        if (!is_below && !is_above)
            break;
    }
    return indices[rank];
}

/* The candidates are the elements whose keys begin as `prefix` does, and the median is at `rank` among them.
 */
typedef struct {
    uint64_t prefix, known;
    int unknown_bits;
    int64_t count, rank;
} candidates;

static void fix_digit(const sb_median_problem *problem, const char *line, candidates *left) {
    uint32_t counts[1 << DIGIT_BITS] = {0};
    uint64_t keys[BATCH], digits = ((uint64_t)1 << sb_min(left->unknown_bits, DIGIT_BITS)) - 1;
    int shift = (int)sb_max(left->unknown_bits - DIGIT_BITS, 0);
    int64_t nans = 0;
    for (int64_t first = 0; first < problem->length; first += BATCH) {
        int64_t count = sb_min(problem->length - first, BATCH);
        nans += read_keys(problem, line, first, count, keys);
        for (int64_t i = 0; i < count; i++)
            counts[keys[i] >> shift & digits] += (keys[i] & left->known) == left->prefix;
    }
    left->rank = left->known ? left->rank : sb_median_rank(problem, nans);
    uint64_t digit = 0;
    for (; left->rank >= counts[digit]; digit++)
        left->rank -= counts[digit];
    *left = (candidates){left->prefix | digit << shift, left->known | digits << shift, shift, counts[digit],
                         left->rank};
}

static int64_t select_in_long_line(const sb_median_problem *problem, const char *line, uint64_t *keys,
                                   uint32_t *indices) {
    candidates left = {.unknown_bits = 8 * problem->format.size, .count = problem->length};
    while (left.count > MOST_CANDIDATES && left.unknown_bits > 0)
        fix_digit(problem, line, &left);
    int64_t found = 0;
    for (int64_t first = 0; found < left.count; first += BATCH) {
        uint64_t batch[BATCH];
        int64_t count = sb_min(problem->length - first, BATCH);
        read_keys(problem, line, first, count, batch);
        for (int64_t i = 0; i < count; i++) {
            if ((batch[i] & left.known) != left.prefix)
                continue;
            if (left.unknown_bits > 0) {
                keys[found] = batch[i];
                indices[found++] = (uint32_t)(first + i);
            } else if (left.rank-- == 0) {
                return first + i;
            }
        }
    }
    return select_among(keys, indices, found, left.rank);
}

static void select_in_lines(const void *untyped, int64_t begin, int64_t end) {
    const sb_median_problem *problem = untyped;
    uint64_t keys[MOST_CANDIDATES] = {0};
    uint32_t indices[MOST_CANDIDATES] = {0};
    for (int64_t number = begin; number < end; number++) {
        const char *line = sb_median_line(problem, number);
        if (problem->length > MOST_CANDIDATES) {
            sb_median_store(problem, number, select_in_long_line(problem, line, keys, indices));
            continue;
        }
        int64_t rank = sb_median_rank(problem, read_keys(problem, line, 0, problem->length, keys));
        for (uint32_t i = 0; i < problem->length; i++)
            indices[i] = i;
        sb_median_store(problem, number, select_among(keys, indices, problem->length, rank));
    }
}

sb_status SB_PER_ISA(sb_median_simd)(sb_call *call, const void *untyped) {
    const sb_median_problem *problem = untyped;
    sb_parallel_for(call->threads, problem->line_count, 4 * problem->length, select_in_lines, problem);
    return SB_OK;
}
