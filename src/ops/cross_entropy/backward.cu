/* The backward pass: one read and one write of each element, and no sums. */
#include "ops/cross_entropy/gpu_groups.cuh"
#include "ops/cross_entropy/plain.h"

/* A thread takes up to SHARE classes of one sample, and reads HELD of them at a time. */
enum { SHARE = 64, HELD = 16 };

/* What is left of a thread's share: `count` classes, from `c` on and `group` apart. */
typedef struct {
    int64_t c;
    int group, count;
    int hit; /* which of them */
} share;

/* The strides come as arguments so that a caller can make them constants. */
template <sb_type Type, bool Spread>
SB_DEVICE void write_held(const sb_ce_plan *plan, const sb_ce_place *place, const sb_ce_slopes *slopes,
                          share own, int64_t stride, int64_t grad_stride) {
    const sb_ce_problem *problem = &plan->problem;
    sb_stored<Type> *to =
        (sb_stored<Type> *)problem->grad_logits.data + place->grad_logits + own.c * grad_stride;
    float logits[HELD], probabilities[HELD];
    sb_ce_read<Type, HELD>(problem->logits.data, place->logits + own.c * stride, own.group * stride,
                           own.count, 0, logits);
    if (Spread)
        sb_ce_read_probabilities<Type, HELD>(problem, place, own.c, own.group, own.count, probabilities);
    SB_UNROLL
    for (int k = 0; k < HELD; k++, to += own.group * grad_stride) {
        if (k >= own.count)
            break;
        float weight = sb_ce_read_weight(problem, own.c + k * own.group, Spread);
        float mass = Spread ? sb_ce_mass(sb_ce_smoothing_of(plan), probabilities[k], weight) : 0;
        float log_softmax = sb_ce_log_softmax(slopes, logits[k]);
        sb_vec_write(Type, to, 0, 1, sb_ce_grad_logit(slopes, log_softmax, k == own.hit, Spread, mass));
    }
}

/* Rarely wanted, so it reads the logits again and leaves the other loops lean. */
template <sb_type Type>
SB_DEVICE void write_grad_probabilities(const sb_ce_plan *plan, const sb_ce_place *place,
                                        const sb_ce_slopes *slopes, share own) {
    const sb_ce_problem *problem = &plan->problem;
    const sb_ce_operand *to = &problem->grad_target;
#pragma unroll 1
    for (; own.count > 0; own.count--, own.c += own.group) {
        float logit =
            sb_vec_read(Type, problem->logits.data, place->logits + own.c * problem->logits.class_stride, 1);
        float gradient =
            sb_ce_grad_probability(slopes, sb_ce_smoothing_of(plan), sb_ce_log_softmax(slopes, logit),
                                   sb_ce_read_weight(problem, own.c, true));
        int64_t at = place->grad_target + own.c * to->class_stride;
        if (to->type == Type)
            sb_vec_write(Type, to->data, at, 1, gradient);
        else
            sb_vec_write(SB_FLOAT32, to->data, at, 1, gradient);
    }
}

template <sb_type Type, bool Spread>
SB_DEVICE void write_share(const sb_ce_plan *plan, const sb_ce_place *place, const sb_ce_slope *slope,
                           share own) {
    sb_ce_slopes slopes = {(float)slope->max, (float)slope->log_sum, (float)slope->pull, (float)slope->push,
                           (float)slope->hit};
    int64_t stride = plan->problem.logits.class_stride, grad_stride = plan->problem.grad_logits.class_stride;
    bool is_wide = own.group == SB_WARP && stride == 1 && grad_stride == 1;
    if (Spread && plan->problem.grad_target.data)
        write_grad_probabilities<Type>(plan, place, &slopes, own);
#pragma unroll 1
    for (; own.count > 0; own.count -= HELD, own.hit -= HELD, own.c += HELD * own.group)
        /* Long rows are bound by instructions in 16-bit dtypes; constants spare bounds checks and addresses.
         */
        if (is_wide && own.count >= HELD)
            write_held<Type, Spread>(plan, place, &slopes, {own.c, SB_WARP, HELD, own.hit}, 1, 1);
        else
            write_held<Type, Spread>(plan, place, &slopes, own, stride, grad_stride);
}

/* A group has 2^group_bits threads. */
template <sb_type Type, bool Spread>
static __global__ void __launch_bounds__(SB_CE_THREADS, Spread ? 5 : 8)
    write_gradients(const __grid_constant__ sb_ce_grid grid, int group_bits) {
    const sb_ce_plan *plan = &grid.plan;
    int group = 1 << group_bits, member = threadIdx.x & (group - 1);
    SB_EACH_THREAD_ITEM(thread, grid.runs << group_bits) {
        int64_t run;
        sb_ce_place place = sb_ce_find_run(&grid, thread >> group_bits, &run);
        sb_ce_slope slope = sb_ce_slope_of(Type, plan, &place);
        int64_t c = run * SHARE * group + member;
        int count = (int)sb_min(SHARE, (plan->problem.classes - c + group - 1) >> group_bits);
        if constexpr (Type == SB_FLOAT64) {
#pragma unroll 1
            for (int k = 0; k < count; k++)
                sb_ce_plain_backward(Type, plan, &place, &slope, c + k * group);
        } else {
            int64_t ahead = slope.hit_class - c;
            bool is_mine = ahead >= 0 && ahead < SHARE * group && (ahead & (group - 1)) == 0;
            int hit = is_mine ? (int)ahead >> group_bits : -1;
            write_share<Type, Spread>(plan, &place, &slope, {c, group, count, hit});
        }
    }
}

/* Wider groups make fuller accesses, but each member works out the sample's slope for itself. */
static int choose_group_bits(const sb_ce_problem *problem) {
    if (problem->grad_logits.class_stride != 1 || problem->classes <= 4)
        return 0;
    return problem->classes <= 48 ? 2 : problem->classes <= 128 ? 3 : problem->classes <= 384 ? 4 : 5;
}

template <sb_type Type> static void launch(const sb_call *call, const sb_ce_plan *plan) {
    int group_bits = choose_group_bits(&plan->problem), group = 1 << group_bits;
    sb_ce_grid grid = sb_ce_grid_of(plan, group, sb_ceil_div(plan->problem.classes, SHARE * group));
    unsigned blocks = sb_ce_thread_blocks(&grid, group);
    if (plan->problem.is_spread)
        write_gradients<Type, true><<<blocks, SB_CE_THREADS, 0, sb_stream(call)>>>(grid, group_bits);
    else
        write_gradients<Type, Type == SB_FLOAT64>
            <<<blocks, SB_CE_THREADS, 0, sb_stream(call)>>>(grid, group_bits);
}

SB_API sb_status sb_cross_entropy_backward_cuda(sb_call *call, const void *untyped) {
    sb_ce_plan plan = sb_ce_plan_of(call, (const sb_ce_problem *)untyped);
    if (plan.problem.samples > 0)
        SB_WITH_FLOAT_TYPE(plan.problem.logits.type, launch, call, &plan);
    return SB_OK;
}
