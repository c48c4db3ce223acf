#include "core/parallel.h"
#include "ops/cross_entropy/cpu_vectors.h"

typedef struct {
    const float *max, *log_sum;
    float pull[SB_CE_TILE], push[SB_CE_TILE], hit[SB_CE_TILE], hit_place[SB_CE_TILE];
} tile_slopes;

/* sb_ce_slope_of for a whole tile: with few classes, it is most of the work. */
SB_INLINE void find_slopes(sb_type type, const sb_ce_plan *plan, const sb_ce_tile *tile,
                           tile_slopes *slopes) {
    const sb_ce_problem *problem = &plan->problem;
    const float *statistics = problem->statistics, *own = statistics + tile->place.number;
    slopes->max = own + SB_CE_MAX * problem->samples;
    slopes->log_sum = own + SB_CE_LOG_SUM * problem->samples;
    float grads[SB_CE_TILE], weights[SB_CE_TILE];
    int64_t grad_stride = problem->loss.stride[0];
    for (int i = 0; i < (grad_stride ? tile->samples : 1); i++)
        grads[i] = (float)sb_ce_load(type, &problem->loss, tile->place.loss + i * grad_stride);
    if (!problem->has_probabilities)
        sb_ce_read_indices(plan, tile, weights, slopes->hit_place);
    for (int i = 0; i < tile->samples; i += SB_VEC_WIDTH) {
        int lanes = sb_vec_lanes(tile->samples - i);
        sb_vec grad = grad_stride ? sb_vec_load(grads + i, lanes) : sb_vec_splat(grads[0]);
        sb_vec scale = sb_vec_div(grad, sb_vec_splat(statistics[SB_CE_DIVISOR * problem->samples]));
        sb_vec push = sb_vec_mul(scale, sb_vec_load(own + SB_CE_TOTAL_MASS * problem->samples + i, lanes));
        sb_vec pull = sb_vec_mul(scale, sb_vec_splat(-1));
        sb_vec place = sb_vec_splat(SB_CE_OTHER_BLOCK), hit = sb_vec_splat(0);
        if (!problem->has_probabilities) {
            place = sb_vec_load(slopes->hit_place + i, lanes);
            hit =
                sb_vec_mul(pull, sb_vec_mul(sb_ce_smoothing_of(plan).kept, sb_vec_load(weights + i, lanes)));
        }
        sb_vec_store(slopes->pull + i, SB_VEC_WIDTH, sb_ce_unless_skipped(place, pull));
        sb_vec_store(slopes->push + i, SB_VEC_WIDTH, sb_ce_unless_skipped(place, push));
        sb_vec_store(slopes->hit + i, SB_VEC_WIDTH, hit);
        sb_vec_store(slopes->hit_place + i, SB_VEC_WIDTH, place);
    }
}

/* One vector's gradients. `at` has the offsets of its first lane. */
SB_INLINE void write_gradients(sb_type type, bool is_spread, const sb_ce_problem *problem,
                               sb_ce_smoothing smoothing, const sb_ce_slopes *slopes, const sb_ce_place *at,
                               int j, int lanes, sb_vec logit, sb_mask is_hit, sb_vec weight) {
    sb_vec log_softmax = sb_ce_log_softmax(slopes, logit);
    sb_vec mass = sb_vec_splat(0);
    if (is_spread)
        mass = sb_ce_mass(smoothing, sb_ce_read_probabilities(type, problem, at->target + j, lanes), weight);
    sb_vec_write(type, problem->grad_logits.data, at->grad_logits + j, lanes,
                 sb_ce_grad_logit(slopes, log_softmax, is_hit, is_spread, mass));
    if (is_spread && problem->grad_target.data)
        sb_ce_write(type, &problem->grad_target, at->grad_target + j, lanes,
                    sb_ce_grad_probability(slopes, smoothing, log_softmax, weight));
}

SB_INLINE sb_ce_place at_class(const sb_ce_problem *problem, sb_ce_place place, int64_t c) {
    place.logits += c * problem->logits.class_stride;
    place.target += c * problem->target.class_stride;
    place.grad_logits += c * problem->grad_logits.class_stride;
    place.grad_target += c * problem->grad_target.class_stride;
    return place;
}

/* Dense classes: a lane is a class. */
SB_INLINE void write_rows(sb_type type, bool is_spread, const sb_ce_plan *plan, const sb_ce_tile *tile) {
    const sb_ce_problem *problem = &plan->problem;
    sb_ce_smoothing smoothing = sb_ce_smoothing_of(plan);
    tile_slopes all;
    find_slopes(type, plan, tile, &all);
    sb_ce_place at = at_class(problem, tile->place, tile->first);
    for (int i = 0; i < tile->samples; i++, sb_ce_move(problem, &at, 0, 1)) {
        sb_ce_slopes slopes = {sb_vec_splat(all.max[i]), sb_vec_splat(all.log_sum[i]),
                               sb_vec_splat(all.pull[i]), sb_vec_splat(all.push[i]),
                               sb_vec_splat(all.hit[i])};
        sb_vec hit = sb_vec_splat(all.hit_place[i]);
        sb_vec numbers = sb_ce_lane_numbers();
        int j = 0;
        for (; j + SB_VEC_WIDTH <= tile->classes; j += SB_VEC_WIDTH) {
            write_gradients(type, is_spread, problem, smoothing, &slopes, &at, j, SB_VEC_WIDTH,
                            sb_vec_read(type, problem->logits.data, at.logits + j, SB_VEC_WIDTH),
                            sb_vec_equal(numbers, hit),
                            sb_ce_read_weights(problem, tile->first + j, SB_VEC_WIDTH));
            numbers = sb_vec_add(numbers, sb_vec_splat(SB_VEC_WIDTH));
        }
        int rest = tile->classes - j;
        if (rest > 0)
            write_gradients(type, is_spread, problem, smoothing, &slopes, &at, j, rest,
                            sb_vec_read(type, problem->logits.data, at.logits + j, rest),
                            sb_vec_equal(numbers, hit), sb_ce_read_weights(problem, tile->first + j, rest));
    }
}

static void write_row_tiles(const void *work, int64_t begin, int64_t end) {
    /* A copy that no store can alias, so that its fields stay in registers. */
    const sb_ce_plan plan = *(const sb_ce_plan *)work;
    int rows = sb_ce_tile_width(&plan.problem, true);
    for (int64_t number = begin; number < end; number++) {
        sb_ce_tile tile = sb_ce_find_tile(&plan.problem, rows, number);
        SB_CE_SPECIALISE(write_rows, &plan, &tile);
    }
}

/* Gradients with dense samples: a lane is a sample. Logits with dense classes are transposed on the way. */

SB_INLINE void write_samples(sb_type type, bool is_spread, const sb_ce_plan *plan, const tile_slopes *tile,
                             const sb_ce_place *at, int i, int lanes, sb_vec logit, sb_vec class_place,
                             sb_vec weight) {
    sb_ce_slopes slopes = {sb_vec_load(tile->max + i, lanes), sb_vec_load(tile->log_sum + i, lanes),
                           sb_vec_load(tile->pull + i, lanes), sb_vec_load(tile->push + i, lanes),
                           sb_vec_load(tile->hit + i, lanes)};
    sb_mask is_hit = sb_vec_equal(sb_vec_load(tile->hit_place + i, lanes), class_place);
    write_gradients(type, is_spread, &plan->problem, sb_ce_smoothing_of(plan), &slopes, at, i, lanes, logit,
                    is_hit, weight);
}

SB_INLINE void write_columns(sb_type type, bool is_spread, const sb_ce_plan *plan, const sb_ce_tile *tile) {
    const sb_ce_problem *problem = &plan->problem;
    tile_slopes slopes;
    find_slopes(type, plan, tile, &slopes);
    const sb_ce_operand *logits = &problem->logits;
    bool transposes = logits->stride[0] != 1;
    sb_vec squares[SB_CE_TILE];
    for (int j = 0; j < tile->classes; j++) {
        sb_ce_place at = at_class(problem, tile->place, tile->first + j);
        for (int i = 0; transposes && j % SB_VEC_WIDTH == 0 && i < tile->samples; i += SB_VEC_WIDTH)
            sb_ce_read_square(type, logits, at.logits + i * logits->stride[0],
                              sb_vec_lanes(tile->samples - i), sb_vec_lanes(tile->classes - j), squares + i);
        const sb_vec *column = squares + j % SB_VEC_WIDTH;
        sb_vec weight = sb_vec_splat((float)sb_ce_weight(type, problem, tile->first + j));
        sb_vec class_place = sb_vec_splat((float)j);
        int i = 0;
        for (; i + SB_VEC_WIDTH <= tile->samples; i += SB_VEC_WIDTH) {
            if (!transposes)
                sb_ce_prefetch(logits->data, (at.logits + i + SB_CE_TILE) * sb_type_size(type));
            sb_ce_prefetch(problem->grad_logits.data, (at.grad_logits + i + SB_CE_TILE) * sb_type_size(type));
            sb_vec logit =
                transposes ? column[i] : sb_vec_read(type, logits->data, at.logits + i, SB_VEC_WIDTH);
            write_samples(type, is_spread, plan, &slopes, &at, i, SB_VEC_WIDTH, logit, class_place, weight);
        }
        int rest = tile->samples - i;
        if (rest > 0) {
            sb_vec logit = transposes ? column[i] : sb_vec_read(type, logits->data, at.logits + i, rest);
            write_samples(type, is_spread, plan, &slopes, &at, i, rest, logit, class_place, weight);
        }
    }
}

static void write_column_tiles(const void *work, int64_t begin, int64_t end) {
    const sb_ce_plan plan = *(const sb_ce_plan *)work;
    for (int64_t number = begin; number < end; number++) {
        sb_ce_tile tile = sb_ce_find_tile(&plan.problem, sb_ce_tile_width(&plan.problem, false), number);
        SB_CE_SPECIALISE(write_columns, &plan, &tile);
    }
}

static void write_all(const sb_call *call, const sb_ce_plan *plan) {
    const sb_ce_problem *problem = &plan->problem;
    bool by_rows = sb_ce_has_dense_classes(problem);
    int64_t tiles = sb_ce_tile_count(problem, sb_ce_tile_width(problem, by_rows));
    sb_parallel_for(call->threads, tiles, problem->samples * problem->classes / tiles,
                    by_rows ? write_row_tiles : write_column_tiles, plan);
}

static bool has_dense_samples(const sb_ce_problem *problem) {
    return problem->grad_logits.stride[0] == 1 && sb_ce_has_columns(&problem->logits) &&
           (!problem->has_probabilities || problem->target.stride[0] == 1) &&
           (!problem->grad_target.data || problem->grad_target.stride[0] == 1);
}

sb_status SB_PER_ISA(sb_cross_entropy_backward_simd)(sb_call *call, const void *untyped) {
    const sb_ce_problem *problem = untyped;
    if (problem->logits.type == SB_FLOAT64 ||
        !(sb_ce_has_dense_classes(problem) || has_dense_samples(problem)))
        return SB_UNSUPPORTED;
    return sb_ce_backward_on_cpu(call, problem, write_all);
}
