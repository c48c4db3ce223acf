/* A tile's samples are summarised first and finished afterwards. Kept apart, each loop is short enough for
 * the processor to overlap its rounds, which is what counts when there are few classes. */
#include "core/parallel.h"
#include "ops/cross_entropy/cpu_vectors.h"

/* With fewer classes than this, folding one sample's lanes costs more than transposing several samples. */
enum { MANY_CLASSES = 96 };
/* How many samples ahead to fetch: each class is a stream of its own, too many for the processor. */
enum { LOOK_AHEAD = 64 };

/* Each sample's sb_ce_summary; and what sb_ce_read_indices gives, with the logit of that class. */
typedef struct {
    float max[SB_CE_TILE], sum[SB_CE_TILE], gap[SB_CE_TILE], mass[SB_CE_TILE];
    float weight[SB_CE_TILE], place[SB_CE_TILE], logit[SB_CE_TILE];
} summaries;

SB_INLINE bool needs_indices(const sb_ce_problem *problem) {
    return !problem->has_probabilities && problem->blocks == 1;
}

/* Dense classes: a lane is a class. */

typedef struct {
    sb_vec sum[SB_TREE_VECTORS], gap[SB_TREE_VECTORS], mass[SB_TREE_VECTORS];
} row_lanes;

SB_INLINE sb_vec first_lanes_or(sb_vec values, int lanes, float padding) {
    if (lanes == SB_VEC_WIDTH)
        return values;
    sb_mask wanted = sb_vec_less(sb_ce_lane_numbers(), sb_vec_splat((float)lanes));
    return sb_vec_select(wanted, values, sb_vec_splat(padding));
}

SB_INLINE float row_max(sb_type type, const void *logits, int64_t at, int count) {
    enum { STRIP = 4, STRIP_LANES = STRIP * SB_VEC_WIDTH };
    sb_vec max[STRIP];
    for (int i = 0; i < STRIP; i++)
        max[i] = sb_vec_splat(-FLT_MAX);
    int j = 0;
    while (j + STRIP_LANES <= count)
        for (int i = 0; i < STRIP; i++, j += SB_VEC_WIDTH)
            max[i] = sb_vec_larger(sb_vec_read(type, logits, at + j, SB_VEC_WIDTH), max[i]);
    sb_vec all = sb_vec_larger(sb_vec_larger(max[0], max[1]), sb_vec_larger(max[2], max[3]));
    for (; j < count; j += SB_VEC_WIDTH) {
        int lanes = sb_vec_lanes(count - j);
        all = sb_vec_larger(first_lanes_or(sb_vec_read(type, logits, at + j, lanes), lanes, -FLT_MAX), all);
    }
#if SB_VEC_WIDTH > 1
    for (int copies = 1; copies < SB_VEC_WIDTH; copies *= 2)
        all = sb_vec_larger(sb_vec_zip_low(all, all), sb_vec_zip_high(all, all));
#endif
    float first;
    sb_vec_store(&first, 1, all);
    return first + 0.0f;
}

/* One term for each of the Tree's first `count` lanes, from class `c` on. */
SB_INLINE void add_round(sb_type type, bool is_spread, const sb_ce_plan *plan, const sb_ce_place *place,
                         int64_t c, int count, sb_vec max, row_lanes *row) {
    const sb_ce_problem *problem = &plan->problem;
    SB_UNROLL
    for (int i = 0, j = 0; i < SB_TREE_VECTORS; i++, j += SB_VEC_WIDTH) {
        if (j >= count)
            break;
        int lanes = sb_vec_lanes(count - j);
        sb_vec shifted =
            sb_vec_sub(sb_vec_read(type, problem->logits.data, place->logits + c + j, lanes), max);
        row->sum[i] = sb_vec_add(row->sum[i], first_lanes_or(sb_vec_exp(shifted), lanes, 0));
        if (is_spread) {
            sb_vec probability = sb_ce_read_probabilities(type, problem, place->target + c + j, lanes);
            sb_vec mass =
                sb_ce_mass(sb_ce_smoothing_of(plan), probability, sb_ce_read_weights(problem, c + j, lanes));
            row->gap[i] = sb_vec_sub(row->gap[i], first_lanes_or(sb_vec_mul(mass, shifted), lanes, 0));
            row->mass[i] = sb_vec_add(row->mass[i], first_lanes_or(mass, lanes, 0));
        }
    }
}

SB_INLINE void summarise_rows(sb_type type, bool is_spread, const sb_ce_plan *plan, const sb_ce_tile *tile,
                              summaries *all) {
    const sb_ce_problem *problem = &plan->problem;
    const char *logits = problem->logits.data;
    sb_ce_place place = tile->place;
    for (int i = 0; i < tile->samples; i++, sb_ce_move(problem, &place, 0, 1)) {
        int64_t at = place.logits + tile->first;
        all->max[i] = row_max(type, logits, at, tile->classes);
        sb_vec max = sb_vec_splat(all->max[i]);
        row_lanes row;
        sb_tree_clear(row.sum, SB_TREE_VECTORS);
        sb_tree_clear(row.gap, SB_TREE_VECTORS);
        sb_tree_clear(row.mass, SB_TREE_VECTORS);
        int j = 0;
        for (; j + SB_TREE_LANES <= tile->classes; j += SB_TREE_LANES) {
            /* This block is in the cache by now, so memory is free to bring what follows. */
            for (int byte = 0; byte < SB_TREE_LANES * sb_type_size(type); byte += SB_CACHE_LINE)
                sb_ce_prefetch(logits, (at + SB_TREE_BLOCK + j) * sb_type_size(type) + byte);
            add_round(type, is_spread, plan, &place, tile->first + j, SB_TREE_LANES, max, &row);
        }
        add_round(type, is_spread, plan, &place, tile->first + j, tile->classes - j, max, &row);
        all->sum[i] = sb_tree_fold_along(row.sum);
        all->gap[i] = is_spread ? sb_tree_fold_along(row.gap) : 0;
        all->mass[i] = is_spread ? sb_tree_fold_along(row.mass) : 0;
        if (needs_indices(problem))
            all->logit[i] = (float)sb_ce_logit(type, problem, &place, sb_max((int64_t)all->place[i], 0));
    }
}

/* Dense samples, or few classes: a lane is a sample. */

/* A vector for each of `classes` classes. It fills `columns` up to a multiple of the width. */
SB_INLINE void read_columns_as(sb_type type, const sb_ce_operand *from, int64_t at, int samples, int classes,
                               sb_vec *columns) {
    if (from->stride[0] == 1) {
        for (int j = 0; j < classes; j++, at += from->class_stride) {
            sb_ce_prefetch(from->data, (at + LOOK_AHEAD) * sb_type_size(type));
            columns[j] = sb_vec_read(type, from->data, at, samples);
        }
        return;
    }
    for (int j = 0; j < classes; j += SB_VEC_WIDTH)
        sb_ce_read_square(type, from, at + j, samples, sb_vec_lanes(classes - j), columns + j);
}

static void read_columns(const sb_ce_operand *from, int64_t at, int samples, int classes, sb_vec *columns) {
    SB_WITH_TUNED_TYPE(from->type, read_columns_as, from, at, samples, classes, columns);
}

/* For the vector of samples from the tile's `i` on. */
static void sum_spread_columns(const sb_ce_plan *plan, const sb_ce_tile *tile, int i, const sb_vec *logits,
                               sb_vec max, summaries *all) {
    const sb_ce_problem *problem = &plan->problem;
    const sb_ce_operand *target = &problem->target;
    sb_vec gap[SB_TREE_LANES], mass[SB_TREE_LANES], probabilities[SB_TREE_LANES];
    sb_tree_clear(gap, SB_TREE_LANES);
    sb_tree_clear(mass, SB_TREE_LANES);
    sb_tree_clear(probabilities, SB_TREE_LANES);
    for (int j = 0; j < tile->classes; j += SB_TREE_LANES) {
        int count = (int)sb_min(SB_TREE_LANES, tile->classes - j);
        int64_t c = tile->first + j;
        if (problem->has_probabilities)
            read_columns(target, tile->place.target + i * target->stride[0] + c * target->class_stride,
                         sb_vec_lanes(tile->samples - i), count, probabilities);
        for (int lane = 0; lane < count; lane++) {
            sb_vec weight = sb_vec_splat((float)sb_ce_weight(SB_FLOAT32, problem, c + lane));
            sb_vec own = sb_ce_mass(sb_ce_smoothing_of(plan), probabilities[lane], weight);
            gap[lane] = sb_vec_sub(gap[lane], sb_vec_mul(own, sb_vec_sub(logits[j + lane], max)));
            mass[lane] = sb_vec_add(mass[lane], own);
        }
    }
    sb_vec_store(all->gap + i, SB_VEC_WIDTH, sb_tree_fold_vectors(gap, SB_TREE_LANES));
    sb_vec_store(all->mass + i, SB_VEC_WIDTH, sb_tree_fold_vectors(mass, SB_TREE_LANES));
}

/* Of the Tree's lanes it holds the first `used`, a power of two: the others would only add zeros. */
SB_INLINE sb_vec sum_exponentials(const sb_vec *logits, int classes, sb_vec max, int used) {
    sb_vec lanes[SB_TREE_LANES];
    for (int j = 0; j < used; j++)
        lanes[j] = j < classes ? sb_vec_exp(sb_vec_sub(logits[j], max)) : sb_vec_splat(0);
    for (int j = used; j < classes; j++)
        lanes[j % used] = sb_vec_add(lanes[j % used], sb_vec_exp(sb_vec_sub(logits[j], max)));
    return sb_tree_fold_vectors(lanes, used);
}

static void summarise_columns(const sb_ce_plan *plan, const sb_ce_tile *tile, summaries *all) {
    enum { FEW = 8 };
    const sb_ce_problem *problem = &plan->problem;
    const sb_ce_operand *from = &problem->logits;
    /* A copy, because classes that lie a power of two apart evict one another from the cache. */
    sb_vec logits[SB_TREE_BLOCK];
    for (int i = 0; i < tile->samples; i += SB_VEC_WIDTH) {
        int lanes = sb_vec_lanes(tile->samples - i), classes = tile->classes;
        read_columns(from, tile->place.logits + i * from->stride[0] + tile->first * from->class_stride, lanes,
                     classes, logits);
        sb_vec place = needs_indices(problem) ? sb_vec_load(all->place + i, lanes) : sb_vec_splat(0);
        sb_vec max = sb_vec_splat(-FLT_MAX), logit = sb_vec_splat(0);
        for (int j = 0; j < classes; j++) {
            max = sb_vec_larger(logits[j], max);
            logit = sb_vec_select(sb_vec_equal(place, sb_vec_splat((float)j)), logits[j], logit);
        }
        max = sb_vec_add(max, sb_vec_splat(0));
        sb_vec sum = classes <= FEW ? sum_exponentials(logits, classes, max, FEW)
                                    : sum_exponentials(logits, classes, max, SB_TREE_LANES);
        sb_vec_store(all->max + i, SB_VEC_WIDTH, max);
        sb_vec_store(all->sum + i, SB_VEC_WIDTH, sum);
        sb_vec_store(all->logit + i, SB_VEC_WIDTH, logit);
        if (problem->is_spread)
            sum_spread_columns(plan, tile, i, logits, max, all);
    }
}

SB_INLINE void write_losses(sb_type type, const sb_ce_operand *to, int64_t at, int lanes, sb_vec loss) {
    if (to->stride[0] == 1) {
        sb_ce_write(type, to, at, lanes, loss);
        return;
    }
    float losses[SB_VEC_WIDTH];
    sb_vec_store(losses, SB_VEC_WIDTH, loss);
    for (int i = 0; i < sb_vec_lanes(lanes); i++)
        sb_ce_store(type, to, at + i * to->stride[0], losses[i]);
}

/* sb_ce_finish_sample, for `lanes` samples from the tile's `i` on. */
SB_INLINE void finish_samples(sb_type type, bool is_spread, const sb_ce_plan *plan, const sb_ce_tile *tile,
                              const summaries *all, int i, int lanes) {
    const sb_ce_problem *problem = &plan->problem;
    sb_vec max = sb_vec_load(all->max + i, lanes), log_sum = sb_vec_log(sb_vec_load(all->sum + i, lanes));
    sb_vec loss = sb_vec_splat(0), mass = sb_vec_splat(0), weight = sb_vec_splat(1);
    if (is_spread) {
        mass = sb_vec_load(all->mass + i, lanes);
        loss = sb_vec_fma(mass, log_sum, sb_vec_load(all->gap + i, lanes));
    }
    if (!problem->has_probabilities) {
        weight = sb_vec_load(all->weight + i, lanes);
        sb_vec place = sb_vec_load(all->place + i, lanes),
               hit = sb_vec_mul(sb_ce_smoothing_of(plan).kept, weight);
        sb_vec shifted = sb_vec_sub(sb_vec_load(all->logit + i, lanes), max);
        loss = sb_ce_unless_skipped(place, sb_vec_fma(hit, sb_vec_sub(log_sum, shifted), loss));
        mass = sb_ce_unless_skipped(place, sb_vec_add(mass, hit));
    }
    int64_t at = tile->place.number + i, plane = problem->samples;
    if (problem->statistics) {
        sb_vec_write(SB_FLOAT32, problem->statistics, SB_CE_MAX * plane + at, lanes, max);
        sb_vec_write(SB_FLOAT32, problem->statistics, SB_CE_LOG_SUM * plane + at, lanes, log_sum);
        sb_vec_write(SB_FLOAT32, problem->statistics, SB_CE_TOTAL_MASS * plane + at, lanes, mass);
    }
    if (problem->reduction == SB_LOSS_NONE)
        write_losses(type, &problem->loss, tile->place.loss + i * problem->loss.stride[0], lanes, loss);
    else
        sb_vec_write(SB_FLOAT32, plan->totals.terms, at, lanes, loss);
    if (problem->reduction == SB_LOSS_MEAN)
        sb_vec_write(SB_FLOAT32, plan->totals.terms, plane + at, lanes, weight);
}

static bool goes_by_rows(const sb_ce_problem *problem) {
    return sb_ce_has_dense_classes(problem) &&
           (problem->classes >= MANY_CLASSES || problem->size[0] < SB_VEC_WIDTH / 2);
}

SB_INLINE void do_tile(sb_type type, bool is_spread, const sb_ce_plan *plan, const sb_ce_tile *tile,
                       bool by_rows) {
    summaries all;
    if (needs_indices(&plan->problem))
        sb_ce_read_indices(plan, tile, all.weight, all.place);
    if (by_rows)
        summarise_rows(type, is_spread, plan, tile, &all);
    else
        summarise_columns(plan, tile, &all);
    if (plan->problem.blocks == 1) {
        for (int i = 0; i < tile->samples; i += SB_VEC_WIDTH)
            finish_samples(type, is_spread, plan, tile, &all, i, sb_vec_lanes(tile->samples - i));
        return;
    }
    for (int i = 0; i < tile->samples; i++) {
        sb_ce_summary summary = {all.max[i], all.sum[i], is_spread ? all.gap[i] : 0,
                                 is_spread ? all.mass[i] : 0};
        sb_ce_keep_block(type, plan, tile->place.number + i, tile->block, summary);
    }
}

static void do_tiles(const void *work, int64_t begin, int64_t end) {
    /* A copy that no store can alias, so that its fields stay in registers. */
    const sb_ce_plan plan = *(const sb_ce_plan *)work;
    bool by_rows = goes_by_rows(&plan.problem);
    int width = sb_ce_tile_width(&plan.problem, by_rows);
    for (int64_t number = begin; number < end; number++) {
        sb_ce_tile tile = sb_ce_find_tile(&plan.problem, width, number);
        SB_CE_SPECIALISE(do_tile, &plan, &tile, by_rows);
    }
}

static void summarise(const sb_call *call, const sb_ce_plan *plan) {
    const sb_ce_problem *problem = &plan->problem;
    int64_t tiles = sb_ce_tile_count(problem, sb_ce_tile_width(problem, goes_by_rows(problem)));
    sb_parallel_for(call->threads, tiles, problem->samples * problem->classes / tiles, do_tiles, plan);
}

sb_status SB_PER_ISA(sb_cross_entropy_simd)(sb_call *call, const void *untyped) {
    const sb_ce_problem *problem = untyped;
    if (problem->logits.type == SB_FLOAT64 || !sb_ce_has_columns(&problem->logits) ||
        (problem->has_probabilities && !sb_ce_has_columns(&problem->target)))
        return SB_UNSUPPORTED;
    return sb_ce_forward_on_cpu(call, problem, summarise, SB_PER_ISA(sb_tree_simd));
}
