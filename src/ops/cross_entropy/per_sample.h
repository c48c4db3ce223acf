/* What is worked out once for each sample. `type` is the logits'. */
#ifndef SB_OPS_CROSS_ENTROPY_PER_SAMPLE_H
#define SB_OPS_CROSS_ENTROPY_PER_SAMPLE_H

#include <float.h>

#include "ops/cross_entropy/problem.h"

/* A sample's number, and where its class 0 lies in each tensor. */
typedef struct {
    int64_t number, logits, target, loss, grad_logits, grad_target;
} sb_ce_place;

SB_INLINE void sb_ce_move(const sb_ce_problem *problem, sb_ce_place *place, int dim, int64_t steps) {
    place->logits += steps * problem->logits.stride[dim];
    place->target += steps * problem->target.stride[dim];
    place->loss += steps * problem->loss.stride[dim];
    place->grad_logits += steps * problem->grad_logits.stride[dim];
    place->grad_target += steps * problem->grad_target.stride[dim];
}

SB_INLINE sb_ce_place sb_ce_locate(const sb_ce_problem *problem, int64_t number) {
    sb_ce_place place = {number, 0, 0, 0, 0, 0};
    for (int dim = 0; dim + 1 < problem->rank; number /= problem->size[dim++])
        sb_ce_move(problem, &place, dim, number % problem->size[dim]);
    sb_ce_move(problem, &place, problem->rank - 1, number);
    return place;
}

/* For an operand that has the logits' dtype or the working one. */
SB_INLINE double sb_ce_load(sb_type type, const sb_ce_operand *from, int64_t offset) {
    return from->type == type ? sb_real_load(type, from->data, offset)
                              : sb_real_load(sb_working_type(type), from->data, offset);
}

SB_INLINE void sb_ce_store(sb_type type, const sb_ce_operand *to, int64_t offset, double value) {
    if (to->type == type)
        sb_real_store(type, to->data, offset, value);
    else
        sb_real_store(sb_working_type(type), to->data, offset, value);
}

SB_INLINE double sb_ce_logit(sb_type type, const sb_ce_problem *problem, const sb_ce_place *place,
                             int64_t c) {
    return sb_real_load(type, problem->logits.data, place->logits + c * problem->logits.class_stride);
}

SB_INLINE double sb_ce_weight(sb_type type, const sb_ce_problem *problem, int64_t c) {
    return problem->weights ? sb_real_load(sb_working_type(type), problem->weights, c) : 1;
}

SB_INLINE int64_t sb_ce_index(const sb_ce_problem *problem, const sb_ce_place *place) {
    return problem->has_probabilities
               ? 0
               : sb_load_index(problem->target.type, problem->target.data, place->target);
}

SB_INLINE bool sb_ce_is_bad(const sb_ce_problem *problem, int64_t index) {
    return (uint64_t)index >= (uint64_t)problem->classes && index != problem->ignore_index;
}

enum { SB_CE_SKIPPED = -1 };

/* The class that an index stands for. */
SB_INLINE int64_t sb_ce_class_of(const sb_ce_plan *plan, int64_t index) {
    const sb_ce_problem *problem = &plan->problem;
    if (!sb_ce_is_bad(problem, index))
        return index == problem->ignore_index ? (int64_t)SB_CE_SKIPPED : index;
#ifdef __CUDA_ARCH__
    if (problem->policy == SB_INDEX_ERROR)
        *plan->status_word = SB_BAD_INDEX;
#endif
    return problem->policy == SB_INDEX_CLIP ? sb_clamp(index, 0, problem->classes - 1)
                                            : (int64_t)SB_CE_SKIPPED;
}

/* Of a block of classes, or of all. The max passes over NaNs, is never -0, and is finite even if all the
 * logits are -infinity, so that such a block adds 0 to the sum. */
typedef struct {
    double max;
    double sum;  /* of exp(logit - max) */
    double gap;  /* the sum of spread mass * (max - logit) */
    double mass; /* the sum of spread mass */
} sb_ce_summary;

SB_INLINE double sb_ce_lowest(sb_type type) {
    return type == SB_FLOAT64 ? -DBL_MAX : -(double)FLT_MAX;
}

SB_INLINE int64_t sb_ce_summary_offset(const sb_ce_problem *problem, int plane, int64_t sample) {
    return (plane * problem->samples + sample) * problem->blocks;
}

SB_INLINE void sb_ce_keep_block(sb_type type, const sb_ce_plan *plan, int64_t sample, int64_t block,
                                sb_ce_summary summary) {
    sb_type working = sb_working_type(type);
    int64_t at = sample * plan->problem.blocks + block, plane = plan->problem.samples * plan->problem.blocks;
    sb_real_store(working, plan->summaries, SB_CE_BLOCK_MAX * plane + at, summary.max);
    sb_real_store(working, plan->summaries, SB_CE_BLOCK_SUM * plane + at, summary.sum);
    if (plan->problem.is_spread) {
        sb_real_store(working, plan->summaries, SB_CE_BLOCK_GAP * plane + at, summary.gap);
        sb_real_store(working, plan->summaries, SB_CE_BLOCK_MASS * plane + at, summary.mass);
    }
}

/* Writes a sample's loss and statistics, from the summary of all its classes. */
SB_INLINE void sb_ce_finish_sample(sb_type type, const sb_ce_plan *plan, const sb_ce_place *place,
                                   int64_t index, sb_ce_summary all, double log_sum) {
    const sb_ce_problem *problem = &plan->problem;
    sb_type working = sb_working_type(type);
    double loss = problem->is_spread ? sb_real_fma(type, all.mass, log_sum, all.gap) : 0;
    double mass = all.mass, weight = 1;
    if (!problem->has_probabilities) {
        int64_t c = sb_ce_class_of(plan, index);
        if (c == SB_CE_SKIPPED) {
            loss = mass = weight = 0;
        } else {
            weight = sb_ce_weight(type, problem, c);
            double hit = sb_round(type, plan->kept * weight);
            double shifted = sb_round(type, sb_ce_logit(type, problem, place, c) - all.max);
            loss = sb_real_fma(type, hit, sb_round(type, log_sum - shifted), loss);
            mass = sb_round(type, mass + hit);
        }
    }
    int64_t at = place->number, plane = problem->samples;
    if (problem->statistics) {
        sb_real_store(working, problem->statistics, SB_CE_MAX * plane + at, all.max);
        sb_real_store(working, problem->statistics, SB_CE_LOG_SUM * plane + at, log_sum);
        sb_real_store(working, problem->statistics, SB_CE_TOTAL_MASS * plane + at, mass);
    }
    if (problem->reduction == SB_LOSS_NONE)
        sb_ce_store(type, &problem->loss, place->loss, loss);
    else
        sb_real_store(working, plan->totals.terms, at, loss);
    if (problem->reduction == SB_LOSS_MEAN)
        sb_real_store(working, plan->totals.terms, plane + at, weight);
}

/* The last step of the forward pass. `divisor` is 1 unless the reduction is a mean. */
SB_INLINE void sb_ce_finish_all(sb_type type, const sb_ce_problem *problem, double total, double divisor) {
    if (problem->reduction != SB_LOSS_NONE)
        sb_ce_store(type, &problem->loss, 0, sb_round(type, total / divisor));
    if (problem->statistics)
        sb_real_store(sb_working_type(type), problem->statistics, SB_CE_DIVISOR * problem->samples, divisor);
}

/* A logit's gradient is softmax * push + (pull * spread mass + hit), with a hit only for `hit_class`. The
 * last two come negated, as compilers fold the negation of an fma in a way that changes a zero's sign. */
typedef struct {
    double max, log_sum, pull, push, hit;
    int64_t hit_class; /* negative if there is none */
} sb_ce_slope;

SB_INLINE sb_ce_slope sb_ce_slope_of(sb_type type, const sb_ce_plan *plan, const sb_ce_place *place) {
    const sb_ce_problem *problem = &plan->problem;
    sb_type working = sb_working_type(type);
    int64_t index = sb_ce_index(problem, place), at = place->number, plane = problem->samples;
    double max = sb_real_load(working, problem->statistics, SB_CE_MAX * plane + at);
    double log_sum = sb_real_load(working, problem->statistics, SB_CE_LOG_SUM * plane + at);
    double mass = sb_real_load(working, problem->statistics, SB_CE_TOTAL_MASS * plane + at);
    double divisor = sb_real_load(working, problem->statistics, SB_CE_DIVISOR * plane);
    double scale = sb_round(type, sb_ce_load(type, &problem->loss, place->loss) / divisor);
    sb_ce_slope slope = {max, log_sum, -scale, sb_round(type, scale * mass), 0, SB_CE_SKIPPED};
    if (problem->has_probabilities)
        return slope;
    slope.hit_class = sb_ce_class_of(plan, index);
    if (slope.hit_class == SB_CE_SKIPPED) {
        slope.pull = slope.push = 0;
    } else {
        double hit = sb_round(type, plan->kept * sb_ce_weight(type, problem, slope.hit_class));
        slope.hit = sb_round(type, slope.pull * hit);
    }
    return slope;
}

#endif
