#include "core/parallel.h"
#include "numerics/tree/tree.h"

static void sum_blocks(const void *work, int64_t begin, int64_t end) {
    const sb_tree *tree = work;
    for (int64_t number = begin; number < end; number++) {
        sb_tree_span span = sb_tree_span_of(tree, number);
        double sum = sb_tree_sum_block(tree->type, tree->terms, span.first, span.count);
        sb_real_store(tree->type, tree->block_sums, number, sum);
    }
}

void sb_tree_reference(const sb_call *call, const sb_tree *tree) {
    sb_parallel_for(call->threads, tree->rows * sb_tree_blocks(tree->count), SB_TREE_BLOCK, sum_blocks, tree);
}
