/* The forward pass. Which threads hold which of the Tree's lanes varies with the shape; the order does not.
 */
#include "numerics/tree/tree.cuh"
#include "ops/cross_entropy/gpu_groups.cuh"
#include "ops/cross_entropy/plain.h"

/* How many logits a thread holds. A group's worth is a round. */
enum { HELD = 32 };
/* It works on this many at once, and skips such a bunch if the row has ended. */
enum { BUNCH = 4 };

/* A group to a block of classes. Groups of several threads need dense classes. A block that fits in one round
 * is read once; a longer one (Long) is read for its max and again for its sums. */
template <sb_type Type, int Group, bool Long, bool Spread>
static __global__ void __launch_bounds__(SB_CE_THREADS) summarise(const __grid_constant__ sb_ce_grid grid) {
    enum { ROUND = HELD * Group, LANES = SB_TREE_LANES / Group };
    const sb_ce_plan *plan = &grid.plan;
    const sb_ce_problem *problem = &plan->problem;
    int member = threadIdx.x % Group;
    int64_t stride = Group > 1 ? 1 : problem->logits.class_stride;
    /* Whole warps, for the shuffles: spare groups repeat the last block, and write nothing. */
    SB_EACH_THREAD_ITEM(thread, sb_ceil_div(grid.runs * Group, SB_WARP) * SB_WARP) {
        int64_t number = (uint64_t)thread / Group, block;
        sb_ce_place place = sb_ce_find_run(&grid, sb_min(number, grid.runs - 1), &block);
        int64_t first = block * SB_TREE_BLOCK + member, index = sb_ce_index(problem, &place);
        int length = sb_tree_block_length(problem->classes, block);
        int mine = (length - member + Group - 1) / Group;

        float logits[HELD], max = -FLT_MAX;
        /* Backwards, which leaves the first round in the registers. */
#pragma unroll 1
        for (int round = Long ? (length - 1) / ROUND : 0; round >= 0; round--) {
            sb_ce_read<Type, HELD>(problem->logits.data, place.logits + (first + round * ROUND) * stride,
                                   Group * stride, mine - round * HELD, -INFINITY, logits);
            SB_UNROLL
            for (int k = 0; k < HELD; k++)
                max = fmaxf(max, logits[k]);
        }
        SB_UNROLL
        for (int half = Group / 2; half > 0; half /= 2)
            max = fmaxf(max, __shfl_xor_sync(SB_WHOLE_WARP, max, half));
        max += 0.0f;

        float sum[LANES], gap[LANES], mass[LANES];
        sb_tree_clear(sum, LANES);
        sb_tree_clear(gap, LANES);
        sb_tree_clear(mass, LANES);
#pragma unroll 1
        for (int round = 0; round <= (Long ? (length - 1) / ROUND : 0); round++) {
            int64_t c = first + round * ROUND;
            int count = mine - round * HELD;
            if (round > 0)
                sb_ce_read<Type, HELD>(problem->logits.data, place.logits + c * stride, Group * stride, count,
                                       -INFINITY, logits);
            if (Spread) {
                float probabilities[HELD];
                sb_ce_read_probabilities<Type, HELD>(problem, &place, c, Group, count, probabilities);
                SB_UNROLL
                for (int k = 0; k < HELD; k++) {
                    float weight = sb_ce_read_weight(problem, c + k * Group, k < count);
                    float own = sb_ce_mass(sb_ce_smoothing_of(plan), probabilities[k], weight);
                    gap[k % LANES] -= k < count ? own * (logits[k] - max) : 0.0f;
                    mass[k % LANES] += k < count ? own : 0.0f;
                }
            }
            /* The padding adds exp(-infinity - max) = 0. */
            SB_UNROLL
            for (int bunch = 0; bunch < HELD; bunch += BUNCH)
                if (bunch < count) {
                    SB_UNROLL
                    for (int k = bunch; k < bunch + BUNCH; k++)
                        sum[k % LANES] += sb_vec_exp(logits[k] - max);
                }
        }
        float all = sb_tree_fold_group<Group>(sum);
        sb_ce_summary summary = {max, all, 0, 0};
        if (Spread) {
            summary.gap = sb_tree_fold_group<Group>(gap);
            summary.mass = sb_tree_fold_group<Group>(mass);
        }
        if (member > 0 || number >= grid.runs)
            continue;
        if (problem->blocks > 1)
            sb_ce_keep_block(Type, plan, place.number, block, summary);
        else
            sb_ce_finish_sample(Type, plan, &place, index, summary, sb_vec_log(all));
    }
}

static __global__ void summarise_float64(const __grid_constant__ sb_ce_plan plan) {
    int64_t samples = plan.problem.samples;
    SB_EACH_THREAD_ITEM(number, samples * plan.problem.blocks) {
        sb_ce_plain_forward(SB_FLOAT64, &plan, number % samples, number / samples);
    }
}

/* A warp to a sample. */
template <sb_type Type> static __global__ void join_blocks(const __grid_constant__ sb_ce_plan plan) {
    const sb_ce_problem *problem = &plan.problem;
    int member = threadIdx.x % SB_WARP;
    SB_EACH_THREAD_ITEM(thread, problem->samples * SB_WARP) {
        int64_t sample = thread / SB_WARP, blocks = problem->blocks, plane = problem->samples * blocks;
        sb_real<Type> *kept = (sb_real<Type> *)plan.summaries + sample * blocks, max = sb_ce_lowest(Type);
        for (int64_t block = member; block < blocks; block += SB_WARP)
            max = fmax(max, kept[SB_CE_BLOCK_MAX * plane + block]);
        for (int half = SB_WARP / 2; half > 0; half /= 2)
            max = fmax(max, __shfl_xor_sync(SB_WHOLE_WARP, max, half));
        for (int64_t block = member; block < blocks; block += SB_WARP)
            sb_ce_rebase_block(Type, &plan, sample, block, max);
        sb_ce_summary all = {max, sb_tree_warp_sum_in_place(kept + SB_CE_BLOCK_SUM * plane, blocks), 0, 0};
        if (problem->is_spread) {
            all.gap = sb_tree_warp_sum_in_place(kept + SB_CE_BLOCK_GAP * plane, blocks);
            all.mass = sb_tree_warp_sum_in_place(kept + SB_CE_BLOCK_MASS * plane, blocks);
        }
        if (member == 0) {
            sb_ce_place place = sb_ce_locate(problem, sample);
            sb_ce_finish_sample(Type, &plan, &place, sb_ce_index(problem, &place), all,
                                sb_real_log(Type, all.sum));
        }
    }
}

/* One warp. */
template <sb_type Type> static __global__ void finish_all(const __grid_constant__ sb_ce_plan plan) {
    const sb_real<Type> *terms = (const sb_real<Type> *)plan.totals.terms;
    int count = (int)plan.totals.count;
    sb_real<Type> total = sb_tree_warp_sum_block(terms, count);
    sb_real<Type> divisor = plan.totals.rows > 1 ? sb_tree_warp_sum_block(terms + count, count) : 1;
    if (threadIdx.x == 0)
        sb_ce_finish_all(Type, &plan.problem, total, divisor);
}

template <sb_type Type, int Group, bool Long>
static void launch_groups(const sb_call *call, const sb_ce_plan *plan) {
    sb_ce_grid grid = sb_ce_grid_of(plan, Group, plan->problem.blocks);
    unsigned blocks = sb_ce_thread_blocks(&grid, Group);
    if (plan->problem.is_spread)
        summarise<Type, Group, Long, true><<<blocks, SB_CE_THREADS, 0, sb_stream(call)>>>(grid);
    else
        summarise<Type, Group, Long, false><<<blocks, SB_CE_THREADS, 0, sb_stream(call)>>>(grid);
}

template <sb_type Type> static void launch_summaries(const sb_call *call, const sb_ce_plan *plan) {
    enum { SMALL_GROUP = 8 };
    const sb_ce_problem *problem = &plan->problem;
    if constexpr (Type == SB_FLOAT64)
        summarise_float64<<<sb_grid_for_threads(problem->samples * problem->blocks), SB_BLOCK, 0,
                            sb_stream(call)>>>(*plan);
    else if (problem->classes <= HELD)
        launch_groups<Type, 1, false>(call, plan);
    else if (problem->logits.class_stride != 1)
        launch_groups<Type, 1, true>(call, plan);
    else if (problem->classes <= HELD * SMALL_GROUP)
        launch_groups<Type, SMALL_GROUP, false>(call, plan);
    else
        launch_groups<Type, SB_WARP, false>(call, plan);
}

template <sb_type Type> static void launch(const sb_call *call, sb_ce_plan *plan) {
    const sb_ce_problem *problem = &plan->problem;
    if (problem->samples > 0)
        launch_summaries<Type>(call, plan);
    if (problem->samples > 0 && problem->blocks > 1)
        join_blocks<Type>
            <<<sb_grid_for_threads(problem->samples * SB_WARP), SB_BLOCK, 0, sb_stream(call)>>>(*plan);
    sb_tree_shorten(call, &plan->totals, sb_tree_cuda);
    if (problem->reduction != SB_LOSS_NONE || problem->statistics)
        finish_all<Type><<<1, SB_WARP, 0, sb_stream(call)>>>(*plan);
}

SB_API sb_status sb_cross_entropy_cuda(sb_call *call, const void *untyped) {
    sb_ce_plan plan = sb_ce_plan_of(call, (const sb_ce_problem *)untyped);
    SB_TRY(sb_ce_take_forward_workspace(call, &plan));
    SB_WITH_FLOAT_TYPE(plan.problem.logits.type, launch, call, &plan);
    return SB_OK;
}
