#include "core/parallel.h"
#include "numerics/tree/tree_vector.h"

SB_INLINE void add_round(sb_vec *lanes, const float *terms, int count) {
    SB_UNROLL
    for (int i = 0, j = 0; i < SB_TREE_VECTORS; i++, j += SB_VEC_WIDTH)
        if (j < count)
            lanes[i] = sb_vec_add(lanes[i], sb_vec_load(terms + j, sb_vec_lanes(count - j)));
}

static void sum_blocks(const void *work, int64_t begin, int64_t end) {
    const sb_tree *tree = work;
    for (int64_t number = begin; number < end; number++) {
        sb_tree_span span = sb_tree_span_of(tree, number);
        const float *terms = (const float *)tree->terms + span.first;
        sb_vec lanes[SB_TREE_VECTORS];
        sb_tree_clear(lanes, SB_TREE_VECTORS);
        int j = 0;
        for (; j + SB_TREE_LANES <= span.count; j += SB_TREE_LANES)
            add_round(lanes, terms + j, SB_TREE_LANES);
        add_round(lanes, terms + j, span.count - j);
        ((float *)tree->block_sums)[number] = sb_tree_fold_along(lanes);
    }
}

/* For float32 only. */
void SB_PER_ISA(sb_tree_simd)(const sb_call *call, const sb_tree *tree) {
    sb_parallel_for(call->threads, tree->rows * sb_tree_blocks(tree->count), SB_TREE_BLOCK, sum_blocks, tree);
}
