/* Softmax cross-entropy ("ce"). docs/ops/cross-entropy.md has the order of operations.
 *
 * A sample's target puts a mass on each class. Probabilities and label smoothing spread it over all
 * classes; a class index adds a `hit` on one. The loss is the sum of mass * -log(softmax). */
#ifndef SB_OPS_CROSS_ENTROPY_PROBLEM_H
#define SB_OPS_CROSS_ENTROPY_PROBLEM_H

#include <samebits/ops/cross_entropy.h>

#include "numerics/tree/tree.h"

/* A tensor by class and by sample. One that is absent, or lacks an axis, has strides of 0. */
typedef struct {
    char *data;
    sb_type type;
    int64_t class_stride, stride[SB_MAX_RANK];
} sb_ce_operand;

typedef struct {
    sb_ce_operand logits, target, loss, grad_logits, grad_target; /* going backward, `loss` is its gradient */
    int rank; /* of the samples: at least 1, merged where the strides allow, the fastest first */
    int64_t size[SB_MAX_RANK];
    int64_t samples, classes, blocks;
    const void *weights;
    void *statistics;
    bool has_probabilities, is_spread;
    sb_loss_reduction reduction;
    sb_index_policy policy;
    int64_t ignore_index;
    double label_smoothing;
} sb_ce_problem;

/* The planes of the statistics. The last has one element. */
enum { SB_CE_MAX, SB_CE_LOG_SUM, SB_CE_TOTAL_MASS, SB_CE_DIVISOR };
/* The planes of the blocks' summaries. The last two are there only if the target is spread. */
enum { SB_CE_BLOCK_MAX, SB_CE_BLOCK_SUM, SB_CE_BLOCK_GAP, SB_CE_BLOCK_MASS };

/* A problem, with what a kernel adds to it. */
typedef struct {
    sb_ce_problem problem;
    double kept, smoothed; /* 1 - label_smoothing, and label_smoothing / classes */
    uint32_t *status_word;
    void *summaries; /* [planes, samples, blocks], if there are several blocks */
    sb_tree totals;  /* of a reduction: the losses and, for a mean, the samples' weights */
} sb_ce_plan;

static inline sb_ce_plan sb_ce_plan_of(const sb_call *call, const sb_ce_problem *problem) {
    sb_ce_plan plan;
    memset(&plan, 0, sizeof plan);
    plan.problem = *problem;
    plan.kept = sb_round(problem->logits.type, 1 - problem->label_smoothing);
    plan.smoothed = sb_round(problem->logits.type, problem->label_smoothing / (double)problem->classes);
    plan.status_word = call->status_word;
    return plan;
}

static inline sb_status sb_ce_take_forward_workspace(sb_call *call, sb_ce_plan *plan) {
    const sb_ce_problem *problem = &plan->problem;
    sb_type working = sb_working_type(problem->logits.type);
    int64_t planes = problem->blocks == 1 ? 0 : problem->is_spread ? 4 : 2;
    plan->summaries =
        sb_workspace_take(call, planes * problem->samples * problem->blocks, (size_t)sb_type_size(working));
    plan->totals = sb_tree_take(call, working, problem->reduction == SB_LOSS_MEAN ? 2 : 1,
                                problem->reduction == SB_LOSS_NONE ? 0 : problem->samples);
    return sb_workspace_ready(call);
}

/* True if every tensor that has a class axis is dense along it. */
static inline bool sb_ce_has_dense_classes(const sb_ce_problem *problem) {
    return problem->logits.class_stride == 1 &&
           (!problem->has_probabilities || problem->target.class_stride == 1) &&
           (!problem->grad_logits.data || problem->grad_logits.class_stride == 1) &&
           (!problem->grad_target.data || problem->grad_target.class_stride == 1);
}

/* The pass over the logits, of which there is at least one. */
typedef void sb_ce_pass(const sb_call *call, const sb_ce_plan *plan);

/* Checks the indices and does what surrounds the pass. */
sb_status sb_ce_forward_on_cpu(sb_call *call, const sb_ce_problem *problem, sb_ce_pass *pass,
                               sb_tree_kernel *tree_kernel);
sb_status sb_ce_backward_on_cpu(sb_call *call, const sb_ce_problem *problem, sb_ce_pass *pass);

#endif
