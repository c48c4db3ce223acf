/* What surrounds a pass over the logits on the CPU, and the reference's own passes. */
#include "core/parallel.h"
#include "core/search.h"
#include "core/status.h"
#include "ops/cross_entropy/plain.h"

static int64_t find_bad_target(const void *work, int64_t sample, int64_t end) {
    const sb_ce_problem *problem = work;
    while (sample < end) {
        int64_t at = sb_ce_locate(problem, sample).target;
        int64_t stop = sb_min(end, sample - sample % problem->size[0] + problem->size[0]);
        for (; sample < stop; sample++, at += problem->target.stride[0])
            if (sb_ce_is_bad(problem, sb_load_index(problem->target.type, problem->target.data, at)))
                return sample;
    }
    return end;
}

static sb_status check_indices(const sb_call *call, const sb_ce_problem *problem) {
    if (problem->has_probabilities || problem->policy != SB_INDEX_ERROR)
        return SB_OK;
    int64_t sample = sb_parallel_search(call->threads, problem->samples, 1, find_bad_target, problem);
    if (sample == problem->samples)
        return SB_OK;
    int64_t index =
        sb_load_index(problem->target.type, problem->target.data, sb_ce_locate(problem, sample).target);
    return sb_fail(SB_BAD_INDEX, "target %lld is out of range for %lld classes", (long long)index,
                   (long long)problem->classes);
}

static double sum_plane(const sb_ce_plan *plan, int plane, int64_t sample) {
    const sb_ce_problem *problem = &plan->problem;
    return sb_tree_sum_in_place(sb_working_type(problem->logits.type), plan->summaries,
                                sb_ce_summary_offset(problem, plane, sample), problem->blocks);
}

static void join_blocks(const void *work, int64_t begin, int64_t end) {
    const sb_ce_plan *plan = work;
    const sb_ce_problem *problem = &plan->problem;
    sb_type type = problem->logits.type;
    for (int64_t sample = begin; sample < end; sample++) {
        sb_ce_summary all = {.max = sb_ce_lowest(type)};
        int64_t maxes = sb_ce_summary_offset(problem, SB_CE_BLOCK_MAX, sample);
        for (int64_t block = 0; block < problem->blocks; block++) {
            double max = sb_real_load(sb_working_type(type), plan->summaries, maxes + block);
            all.max = max > all.max ? max : all.max;
        }
        for (int64_t block = 0; block < problem->blocks; block++)
            sb_ce_rebase_block(type, plan, sample, block, all.max);
        all.sum = sum_plane(plan, SB_CE_BLOCK_SUM, sample);
        if (problem->is_spread) {
            all.gap = sum_plane(plan, SB_CE_BLOCK_GAP, sample);
            all.mass = sum_plane(plan, SB_CE_BLOCK_MASS, sample);
        }
        sb_ce_place place = sb_ce_locate(problem, sample);
        sb_ce_finish_sample(type, plan, &place, sb_ce_index(problem, &place), all,
                            sb_real_log(type, all.sum));
    }
}

sb_status sb_ce_forward_on_cpu(sb_call *call, const sb_ce_problem *problem, sb_ce_pass *pass,
                               sb_tree_kernel *tree_kernel) {
    enum { JOIN_COST = 64 };
    sb_ce_plan plan = sb_ce_plan_of(call, problem);
    SB_TRY(sb_ce_take_forward_workspace(call, &plan));
    SB_TRY(check_indices(call, problem));
    if (problem->samples > 0)
        pass(call, &plan);
    if (problem->blocks > 1)
        sb_parallel_for(call->threads, problem->samples, problem->blocks * JOIN_COST, join_blocks, &plan);
    sb_tree *totals = &plan.totals;
    sb_tree_shorten(call, totals, tree_kernel);
    int count = totals->terms ? (int)totals->count : 0; /* with no terms, there may be no workspace */
    double total = sb_tree_sum_block(totals->type, totals->terms, 0, count);
    double divisor = totals->rows > 1 ? sb_tree_sum_block(totals->type, totals->terms, count, count) : 1;
    sb_ce_finish_all(problem->logits.type, problem, total, divisor);
    return SB_OK;
}

sb_status sb_ce_backward_on_cpu(sb_call *call, const sb_ce_problem *problem, sb_ce_pass *pass) {
    sb_ce_plan plan = sb_ce_plan_of(call, problem);
    SB_TRY(check_indices(call, problem));
    if (problem->samples > 0)
        pass(call, &plan);
    return SB_OK;
}

static void summarise_blocks(const void *work, int64_t begin, int64_t end) {
    const sb_ce_plan *plan = work;
    int64_t blocks = plan->problem.blocks;
    for (int64_t number = begin; number < end; number++)
        sb_ce_plain_forward(plan->problem.logits.type, plan, number / blocks, number % blocks);
}

static void summarise(const sb_call *call, const sb_ce_plan *plan) {
    const sb_ce_problem *problem = &plan->problem;
    sb_parallel_for(call->threads, problem->samples * problem->blocks,
                    sb_min(problem->classes, SB_TREE_BLOCK), summarise_blocks, plan);
}

sb_status sb_cross_entropy_reference(sb_call *call, const void *problem) {
    return sb_ce_forward_on_cpu(call, problem, summarise, sb_tree_reference);
}

static void write_samples(const void *work, int64_t begin, int64_t end) {
    const sb_ce_plan *plan = work;
    sb_type type = plan->problem.logits.type;
    for (int64_t sample = begin; sample < end; sample++) {
        sb_ce_place place = sb_ce_locate(&plan->problem, sample);
        sb_ce_slope slope = sb_ce_slope_of(type, plan, &place);
        for (int64_t c = 0; c < plan->problem.classes; c++)
            sb_ce_plain_backward(type, plan, &place, &slope, c);
    }
}

static void write_all(const sb_call *call, const sb_ce_plan *plan) {
    sb_parallel_for(call->threads, plan->problem.samples, plan->problem.classes, write_samples, plan);
}

sb_status sb_cross_entropy_backward_reference(sb_call *call, const void *problem) {
    return sb_ce_backward_on_cpu(call, problem, write_all);
}
