/* The plain form of what is worked out for each class: the reference, and float64 on the GPU. */
#ifndef SB_OPS_CROSS_ENTROPY_PLAIN_H
#define SB_OPS_CROSS_ENTROPY_PLAIN_H

#include "numerics/exp_log.h"
#include "ops/cross_entropy/per_sample.h"

SB_INLINE double sb_ce_plain_mass(sb_type type, const sb_ce_plan *plan, const sb_ce_place *place, int64_t c) {
    const sb_ce_problem *problem = &plan->problem;
    double share = plan->smoothed;
    if (problem->has_probabilities) {
        double probability =
            sb_ce_load(type, &problem->target, place->target + c * problem->target.class_stride);
        share = sb_real_fma(type, probability, plan->kept, share);
    }
    return sb_round(type, share * sb_ce_weight(type, problem, c));
}

SB_INLINE void sb_ce_plain_forward(sb_type type, const sb_ce_plan *plan, int64_t sample, int64_t block) {
    const sb_ce_problem *problem = &plan->problem;
    sb_ce_place place = sb_ce_locate(problem, sample);
    int64_t first = block * SB_TREE_BLOCK;
    int count = sb_tree_block_length(problem->classes, block);
    double max = sb_ce_lowest(type);
    for (int j = 0; j < count; j++) {
        double logit = sb_ce_logit(type, problem, &place, first + j);
        max = logit > max ? logit + 0.0 : max;
    }
    sb_tree_lanes sum = {{0}}, gap = {{0}}, mass = {{0}};
    for (int j = 0; j < count; j++) {
        double shifted = sb_round(type, sb_ce_logit(type, problem, &place, first + j) - max);
        sb_tree_add(type, &sum, j, sb_real_exp(type, shifted));
        if (problem->is_spread) {
            double own = sb_ce_plain_mass(type, plan, &place, first + j);
            sb_tree_add(type, &gap, j, sb_round(type, own * -shifted));
            sb_tree_add(type, &mass, j, own);
        }
    }
    sb_ce_summary summary = {max, sb_tree_fold(type, &sum), 0, 0};
    if (problem->is_spread) {
        summary.gap = sb_tree_fold(type, &gap);
        summary.mass = sb_tree_fold(type, &mass);
    }
    if (problem->blocks > 1)
        sb_ce_keep_block(type, plan, sample, block, summary);
    else
        sb_ce_finish_sample(type, plan, &place, sb_ce_index(problem, &place), summary,
                            sb_real_log(type, summary.sum));
}

/* Restates a kept block's sum and gap from the max of all the sample's blocks. */
SB_INLINE void sb_ce_rebase_block(sb_type type, const sb_ce_plan *plan, int64_t sample, int64_t block,
                                  double max) {
    sb_type working = sb_working_type(type);
    void *kept = plan->summaries;
    int64_t at = sample * plan->problem.blocks + block, plane = plan->problem.samples * plan->problem.blocks;
    double shift = sb_round(type, sb_real_load(working, kept, SB_CE_BLOCK_MAX * plane + at) - max);
    double sum = sb_real_load(working, kept, SB_CE_BLOCK_SUM * plane + at);
    sb_real_store(working, kept, SB_CE_BLOCK_SUM * plane + at,
                  sb_round(type, sum * sb_real_exp(type, shift)));
    if (plan->problem.is_spread) {
        double gap = sb_real_load(working, kept, SB_CE_BLOCK_GAP * plane + at);
        double mass = sb_real_load(working, kept, SB_CE_BLOCK_MASS * plane + at);
        sb_real_store(working, kept, SB_CE_BLOCK_GAP * plane + at, sb_real_fma(type, mass, -shift, gap));
    }
}

SB_INLINE void sb_ce_plain_backward(sb_type type, const sb_ce_plan *plan, const sb_ce_place *place,
                                    const sb_ce_slope *slope, int64_t c) {
    const sb_ce_problem *problem = &plan->problem;
    double shifted = sb_round(type, sb_ce_logit(type, problem, place, c) - slope->max);
    double log_softmax = sb_round(type, shifted - slope->log_sum);
    double pull = c == slope->hit_class ? slope->hit : 0;
    if (problem->is_spread)
        pull = sb_real_fma(type, slope->pull, sb_ce_plain_mass(type, plan, place, c), pull);
    sb_real_store(type, problem->grad_logits.data, place->grad_logits + c * problem->grad_logits.class_stride,
                  sb_real_fma(type, sb_real_exp(type, log_softmax), slope->push, pull));
    if (problem->grad_target.data) {
        double factor =
            sb_round(type, slope->pull * sb_round(type, plan->kept * sb_ce_weight(type, problem, c)));
        sb_ce_store(type, &problem->grad_target, place->grad_target + c * problem->grad_target.class_stride,
                    sb_round(type, factor * log_softmax));
    }
}

#endif
