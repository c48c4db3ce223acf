/* What is worked out for each class, in vectors, for the SIMD and the GPU kernels. plain.h says the same. */
#ifndef SB_OPS_CROSS_ENTROPY_PER_CLASS_H
#define SB_OPS_CROSS_ENTROPY_PER_CLASS_H

#include "numerics/exp_log.h"
#include "numerics/tree/tree_vector.h"
#include "ops/cross_entropy/per_sample.h"

typedef struct {
    sb_vec kept, smoothed;
} sb_ce_smoothing;

SB_INLINE sb_ce_smoothing sb_ce_smoothing_of(const sb_ce_plan *plan) {
    sb_ce_smoothing smoothing = {sb_vec_splat((float)plan->kept), sb_vec_splat((float)plan->smoothed)};
    return smoothing;
}

/* With class indices the probability is 0. */
SB_INLINE sb_vec sb_ce_mass(sb_ce_smoothing smoothing, sb_vec probability, sb_vec weight) {
    return sb_vec_mul(sb_vec_fma(probability, smoothing.kept, smoothing.smoothed), weight);
}

/* sb_ce_slope in vectors. */
typedef struct {
    sb_vec max, log_sum, pull, push, hit;
} sb_ce_slopes;

SB_INLINE sb_vec sb_ce_log_softmax(const sb_ce_slopes *slopes, sb_vec logit) {
    return sb_vec_sub(sb_vec_sub(logit, slopes->max), slopes->log_sum);
}

SB_INLINE sb_vec sb_ce_grad_logit(const sb_ce_slopes *slopes, sb_vec log_softmax, sb_mask is_hit,
                                  bool is_spread, sb_vec mass) {
    sb_vec pull = sb_vec_select(is_hit, slopes->hit, sb_vec_splat(0));
    if (is_spread)
        pull = sb_vec_fma(slopes->pull, mass, pull);
    return sb_vec_fma(sb_vec_exp(log_softmax), slopes->push, pull);
}

SB_INLINE sb_vec sb_ce_grad_probability(const sb_ce_slopes *slopes, sb_ce_smoothing smoothing,
                                        sb_vec log_softmax, sb_vec weight) {
    sb_vec factor = sb_vec_mul(slopes->pull, sb_vec_mul(smoothing.kept, weight));
    return sb_vec_mul(factor, log_softmax);
}

#endif
