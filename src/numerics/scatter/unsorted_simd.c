/* Single elements need no sort if the target can hold each running result exactly: then folding the entries
 * in their own order gives the same bits. */
#include "numerics/scatter/fold.h"
#include "numerics/scatter/pairs.h"

SB_INLINE void fold_run(sb_type type, sb_scatter_reduction reduction, const sb_scatter *scatter, int64_t run,
                        const sb_pair *pairs, int64_t count) {
    const sb_numbering source = scatter->source, target = scatter->target;
    const sb_offsets at = sb_walk_offsets(&scatter->runs, run);
    const double alpha = scatter->options.alpha;
    for (const sb_pair *pair = pairs; pair < pairs + count; pair++) {
        int64_t to = sb_numbered_offset(&target, pair->key) + at.target;
        double term = sb_real_load(type, source.data, sb_numbered_offset(&source, pair->source) + at.source);
        sb_real_store(type, target.data, to,
                      sb_real_fold(type, reduction, alpha, sb_real_load(type, target.data, to), term));
    }
}

static void fold_pairs(const void *work, int64_t run, const sb_pair *pairs, int64_t count) {
    const sb_scatter *scatter = work;
    if (scatter->type == SB_FLOAT32 && scatter->options.reduction == SB_SCATTER_SUM)
        fold_run(SB_FLOAT32, SB_SCATTER_SUM, scatter, run, pairs, count);
    else
        fold_run(scatter->type, scatter->options.reduction, scatter, run, pairs, count);
}

bool SB_PER_ISA(sb_pairs_fold_unsorted)(const sb_pairs *pairs) {
    const sb_scatter *scatter = pairs->scatter;
    sb_scatter_reduction reduction = scatter->options.reduction;
    if (scatter->width > 1 || !scatter->options.include_target || reduction == SB_SCATTER_MEAN)
        return false;
    /* A maximum or a minimum never rounds, so neither the dtype nor the chunks can show in it. */
    bool rounds = reduction != SB_SCATTER_MAX && reduction != SB_SCATTER_MIN;
    if (rounds && (scatter->type != sb_working_type(scatter->type) || !sb_pairs_fit_in_chunks(pairs)))
        return false;
    sb_pairs_visit(pairs, scatter->run_count, 1, fold_pairs, scatter);
    return true;
}
