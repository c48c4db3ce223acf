#include "core/parallel.h"
#include "core/search.h"
#include "core/status.h"
#include "numerics/vector.h"
#include "ops/nll/problem.h"

typedef struct {
    const sb_nll_problem *problem;
    sb_tree_kernel *tree_kernel;
    sb_tree totals;
} cpu_plan;

/* Samples whose offsets grow evenly. */
typedef struct {
    sb_offsets at, stride;
    int64_t count;
} sample_run;

SB_INLINE sample_run run_from(const sb_walk *walk, int64_t first, int64_t most) {
    int64_t size = walk->size[walk->rank - 1];
    return (sample_run){sb_walk_offsets(walk, first), walk->stride[walk->rank - 1],
                        sb_min(most, size - first % size)};
}

static int64_t find_bad_target(const void *work, int64_t first, int64_t end) {
    const sb_nll_problem *problem = work;
    while (first < end) {
        sample_run run = run_from(&problem->reads, first, end - first);
        for (int64_t i = 0, at = run.at.target; i < run.count; i++, at += run.stride.target)
            if (sb_nll_is_bad(problem, sb_load_index(problem->index_type, problem->target, at)))
                return first + i;
        first += run.count;
    }
    return end;
}

static sb_status check_indices(const sb_call *call, const sb_nll_problem *problem) {
    if (problem->policy != SB_INDEX_ERROR)
        return SB_OK;
    int64_t sample = sb_parallel_search(call->threads, problem->samples, 1, find_bad_target, problem);
    if (sample == problem->samples)
        return SB_OK;
    int64_t index =
        sb_load_index(problem->index_type, problem->target, sb_walk_offsets(&problem->reads, sample).target);
    return sb_fail(SB_BAD_INDEX, "target %lld is out of range for %lld classes", (long long)index,
                   (long long)problem->classes);
}

/* The losses, and then the weights. */
SB_INLINE void gather_terms(sb_type type, const sb_nll_problem *shared, int64_t first, int count,
                            void *terms) {
    const sb_nll_problem problem = *shared; /* which no store below can change */
    for (int64_t done = 0; done < count;) {
        sample_run run = run_from(&problem.reads, first + done, count - done);
        for (int64_t i = 0; i < run.count; i++, done++) {
            int64_t index =
                sb_load_index(problem.index_type, problem.target, run.at.target + i * run.stride.target);
            sb_nll_term term = sb_nll_term_of(type, &problem, run.at.source + i * run.stride.source, index);
            sb_real_store(sb_working_type(type), terms, done, term.loss);
            sb_real_store(sb_working_type(type), terms, count + done, term.weight);
        }
    }
}

SB_INLINE void run_block(sb_type type, const cpu_plan *plan, int64_t block) {
    const sb_nll_problem *problem = plan->problem;
    sb_type working = sb_working_type(type);
    int64_t first = block * SB_TREE_BLOCK;
    int count = sb_tree_block_length(problem->samples, block);
    union {
        float floats[2 * SB_TREE_BLOCK + 2];
        double doubles[2 * SB_TREE_BLOCK + 2];
    } terms;
    gather_terms(type, problem, first, count, &terms);
    if (problem->reduction == SB_LOSS_NONE) {
        for (int j = 0; j < count; j++)
            sb_real_store(type, problem->loss, sb_walk_offsets(&problem->writes, first + j).source,
                          sb_real_load(working, &terms, j));
        return;
    }
    sb_tree tree = {working, 2, count, &terms, (char *)&terms + (ptrdiff_t)2 * count * sb_type_size(working)};
    plan->tree_kernel(&(sb_call){.threads = 1}, &tree);
    for (int row = 0; row < 2; row++)
        sb_real_store(working, plan->totals.terms, row * plan->totals.count + block,
                      sb_real_load(working, tree.block_sums, row));
}

static void run_blocks(const void *work, int64_t begin, int64_t end) {
    const cpu_plan *plan = work;
    for (int64_t block = begin; block < end; block++)
        if (plan->problem->type == SB_FLOAT64)
            run_block(SB_FLOAT64, plan, block);
        else
            SB_WITH_TUNED_TYPE(plan->problem->type, run_block, plan, block);
}

sb_status sb_nll_on_cpu(sb_call *call, const sb_nll_problem *problem, sb_tree_kernel *tree_kernel) {
    enum { BLOCK_COST = 4 * SB_TREE_BLOCK };
    cpu_plan plan = {problem, tree_kernel, sb_nll_take_totals(call, problem)};
    SB_TRY(sb_workspace_ready(call));
    SB_TRY(check_indices(call, problem));
    sb_parallel_for(call->threads, sb_tree_blocks(problem->samples), BLOCK_COST, run_blocks, &plan);
    sb_tree *totals = &plan.totals;
    sb_tree_shorten(call, totals, tree_kernel);
    int count = (int)totals->count;
    sb_nll_finish(problem, sb_tree_sum_block(totals->type, totals->terms, 0, count),
                  sb_tree_sum_block(totals->type, totals->terms, count, count));
    return SB_OK;
}
