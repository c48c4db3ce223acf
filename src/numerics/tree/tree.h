/* The second way to sum, for long sums. In the working precision:
 *
 *   1. The terms are cut into blocks of 1024.
 *   2. Term j of a block goes to lane j % 32. A lane starts at +0 and adds its terms from left to right.
 *   3. The lanes are folded in halves: lane i gains lane i + 16, then i + 8, i + 4, i + 2 and i + 1.
 *   4. If there are several blocks, their sums are the terms of a new Tree.
 *
 * No lane is ever -0, so a kernel may pad with zeros. This file has the plain form; tree_vector.h and
 * tree.cuh hold the lanes in vectors and in GPU threads, for kernels that make their terms as they go. */
#ifndef SB_NUMERICS_TREE_TREE_H
#define SB_NUMERICS_TREE_TREE_H

#include "core/call.h"
#include "core/isa.h"
#include "numerics/real.h"

enum { SB_TREE_BLOCK = 1024, SB_TREE_LANES = 32 };

SB_INLINE int64_t sb_tree_blocks(int64_t terms) {
    return sb_ceil_div(terms, SB_TREE_BLOCK);
}

SB_INLINE int sb_tree_block_length(int64_t terms, int64_t block) {
    return (int)sb_min(SB_TREE_BLOCK, terms - block * SB_TREE_BLOCK);
}

/* One block under way. Starts as {{0}}. */
typedef struct {
    double lane[SB_TREE_LANES];
} sb_tree_lanes;

SB_INLINE void sb_tree_add(sb_type type, sb_tree_lanes *lanes, int place, double term) {
    double *lane = &lanes->lane[place % SB_TREE_LANES];
    *lane = sb_round(type, *lane + term);
}

SB_INLINE double sb_tree_fold(sb_type type, sb_tree_lanes *lanes) {
    for (int half = SB_TREE_LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            sb_tree_add(type, lanes, i, lanes->lane[i + half]);
    return lanes->lane[0];
}

/* From here on, terms lie side by side in memory, and `type` is float32 or float64. */

SB_INLINE double sb_tree_sum_block(sb_type type, const void *terms, int64_t first, int count) {
    sb_tree_lanes lanes = {{0}};
    for (int j = 0; j < count; j++)
        sb_tree_add(type, &lanes, j, sb_real_load(type, terms, first + j));
    return sb_tree_fold(type, &lanes);
}

/* The whole Tree on one thread. Overwrites the terms. */
SB_INLINE double sb_tree_sum_in_place(sb_type type, void *terms, int64_t first, int64_t count) {
    for (; count > SB_TREE_BLOCK; count = sb_tree_blocks(count))
        for (int64_t block = 0; block < sb_tree_blocks(count); block++) {
            int length = sb_tree_block_length(count, block);
            double sum = sb_tree_sum_block(type, terms, first + block * SB_TREE_BLOCK, length);
            sb_real_store(type, terms, first + block, sum);
        }
    return sb_tree_sum_block(type, terms, first, (int)count);
}

/* Several sums of one length, to be spread over all threads. */
typedef struct {
    sb_type type;
    int64_t rows, count;
    void *terms;      /* [rows, count] */
    void *block_sums; /* [rows, sb_tree_blocks(count)] */
} sb_tree;

static inline sb_tree sb_tree_take(sb_call *call, sb_type type, int64_t rows, int64_t count) {
    size_t size = (size_t)sb_type_size(type);
    sb_tree tree = {type, rows, count, NULL, NULL};
    tree.terms = sb_workspace_take(call, rows * count, size);
    tree.block_sums = sb_workspace_take(call, rows * sb_tree_blocks(count), size);
    return tree;
}

/* Fills in the block sums. */
typedef void sb_tree_kernel(const sb_call *call, const sb_tree *tree);
sb_tree_kernel sb_tree_reference, SB_EACH_ISA(sb_tree_simd), sb_tree_cuda;

/* Climbs until each row is one block, which the caller's last step sums where it needs the result. */
static inline void sb_tree_shorten(const sb_call *call, sb_tree *tree, sb_tree_kernel *kernel) {
    for (; tree->count > SB_TREE_BLOCK; tree->count = sb_tree_blocks(tree->count)) {
        kernel(call, tree);
        void *spent = tree->terms;
        tree->terms = tree->block_sums;
        tree->block_sums = spent;
    }
}

typedef struct {
    int64_t first;
    int count;
} sb_tree_span;

/* The terms of block_sums[number]. */
SB_INLINE sb_tree_span sb_tree_span_of(const sb_tree *tree, int64_t number) {
    int64_t blocks = sb_tree_blocks(tree->count), row = number / blocks, block = number - row * blocks;
    sb_tree_span span = {row * tree->count + block * SB_TREE_BLOCK, sb_tree_block_length(tree->count, block)};
    return span;
}

#endif
