#include "core/parallel.h"
#include "numerics/tree/columns_vector.h"
#include "ops/channels/norm.h"

enum { ROW_VECTORS = SB_NORM_WIDTH / SB_VEC_WIDTH, STRIP_LANES = 512 };

typedef struct {
    _Alignas(sb_vec) float line[SB_GROUP_COLUMNS][STRIP_LANES];
} strip_sums;

typedef struct {
    sb_vec mean, scale, shift, slope;
} vector_factors;

typedef struct {
    const sb_norm *norm;
    sb_norm_pass pass;
    sb_strips strips;
    vector_factors *factors; /* across channels, those of each vector of them */
} pass_work;

/* The same element of each tensor. */
typedef struct {
    void *grad_output, *input, *grad_input;
} place;

SB_INLINE void *address(sb_type type, const sb_planes *planes, int64_t image, int64_t channel,
                        int64_t position) {
    int64_t offset = image * planes->image_stride + channel * planes->channel_stride +
                     position * planes->positions.stride[0].source;
    return planes->data ? planes->data + offset * sb_type_size(type) : NULL;
}

SB_INLINE place place_of(sb_type type, const sb_norm_problem *problem, int64_t image, int64_t channel,
                         int64_t position) {
    return (place){address(type, &problem->grad_output, image, channel, position),
                   address(type, &problem->input, image, channel, position),
                   address(type, &problem->grad_input, image, channel, position)};
}

SB_INLINE void take_vector(sb_type type, sb_norm_pass pass, const vector_factors *factors, place at,
                           int64_t offset, int count, sb_vec *grad_sum, sb_vec *dot_sum) {
    sb_vec grad = sb_vec_read(type, at.grad_output, offset, count), centred = sb_vec_splat(0);
    if (pass & SB_READS_INPUT)
        centred = sb_vec_sub(sb_vec_read(type, at.input, offset, count), factors->mean);
    if (count < SB_VEC_WIDTH) {
        /* The other lanes have no term, even if the mean is not finite. */
        float lanes[SB_VEC_WIDTH];
        sb_vec_store(lanes, SB_VEC_WIDTH, centred);
        centred = sb_vec_load(lanes, count);
    }
    *grad_sum = sb_vec_add(*grad_sum, grad);
    *dot_sum = sb_vec_fma(grad, centred, *dot_sum);
    if (pass & SB_CORRECTS)
        grad = sb_vec_fma(centred, factors->slope, sb_vec_sub(grad, factors->shift));
    if (pass & SB_WRITES)
        sb_vec_write(type, at.grad_input, offset, count, sb_vec_mul(grad, factors->scale));
}

SB_INLINE void walk_along(sb_type type, const sb_norm *norm, sb_norm_pass pass, const sb_column_strip *strip,
                          strip_sums *sums) {
    sb_band band = sb_band_of(&norm->columns, strip->band);
    sb_norm_factors plain = sb_norm_factors_of(type, norm, pass, strip->channel);
    vector_factors factors = {sb_vec_splat((float)plain.mean), sb_vec_splat((float)plain.scale),
                              sb_vec_splat((float)plain.shift), sb_vec_splat((float)plain.slope)};
    sb_vec grad_sums[ROW_VECTORS], dot_sums[ROW_VECTORS];
    sb_tree_clear(grad_sums, ROW_VECTORS);
    sb_tree_clear(dot_sums, ROW_VECTORS);
    int64_t end = sb_min(band.end_row * SB_NORM_WIDTH, norm->problem.positions);
    for (int64_t image = band.first_image; image < band.end_image; image++) {
        place at = place_of(type, &norm->problem, image, strip->channel, 0);
        int64_t next = band.first_row * SB_NORM_WIDTH;
        while (next + SB_NORM_WIDTH <= end) {
            SB_UNROLL
            for (int i = 0; i < ROW_VECTORS; i++, next += SB_VEC_WIDTH)
                take_vector(type, pass, &factors, at, next, SB_VEC_WIDTH, &grad_sums[i], &dot_sums[i]);
        }
        SB_UNROLL
        for (int i = 0; i < ROW_VECTORS; i++, next += SB_VEC_WIDTH)
            if (next < end)
                take_vector(type, pass, &factors, at, next, sb_vec_lanes(end - next), &grad_sums[i],
                            &dot_sums[i]);
    }
    if (pass & SB_SUMS)
        memcpy(sums[SB_GRAD_SUM].line[0], grad_sums, sizeof grad_sums);
    if (pass & SB_SUMS && pass & SB_READS_INPUT)
        memcpy(sums[SB_DOT_SUM].line[0], dot_sums, sizeof dot_sums);
}

SB_INLINE void take_channels(sb_type type, sb_norm_pass pass, const vector_factors *factors, place at,
                             int line, int lane, int count, strip_sums *sums) {
    float *grads = &sums[SB_GRAD_SUM].line[line][lane], *dots = &sums[SB_DOT_SUM].line[line][lane];
    sb_vec grad_sum = sb_vec_load(grads, SB_VEC_WIDTH), dot_sum = sb_vec_load(dots, SB_VEC_WIDTH);
    take_vector(type, pass, &factors[lane / SB_VEC_WIDTH], at, lane, count, &grad_sum, &dot_sum);
    if (pass & SB_SUMS)
        sb_vec_store(grads, SB_VEC_WIDTH, grad_sum);
    if (pass & SB_SUMS && pass & SB_READS_INPUT)
        sb_vec_store(dots, SB_VEC_WIDTH, dot_sum);
}

/* A group is a quarter of each row, and the processor does not foresee the jumps. */
SB_INLINE void prefetch(sb_type type, sb_norm_pass pass, place at, int64_t lane) {
    int64_t bytes = lane * sb_type_size(type);
    __builtin_prefetch((char *)at.grad_output + bytes);
    if (pass & SB_READS_INPUT)
        __builtin_prefetch((char *)at.input + bytes);
    if (pass & SB_WRITES)
        __builtin_prefetch((char *)at.grad_input + bytes, 1);
}

SB_INLINE void walk_across(sb_type type, sb_norm_pass pass, const pass_work *work,
                           const sb_column_strip *strip, strip_sums *sums) {
    const sb_norm *norm = work->norm;
    const vector_factors *factors = work->factors + strip->channel / SB_VEC_WIDTH;
    sb_band band = sb_band_of(&norm->columns, strip->band);
    int64_t end = sb_min(band.end_row * SB_NORM_WIDTH, norm->problem.positions);
    sb_strip_clear(&work->strips, strip, &sums[SB_GRAD_SUM]);
    sb_strip_clear(&work->strips, strip, &sums[SB_DOT_SUM]);
    for (int64_t image = band.first_image; image < band.end_image; image++)
        for (int64_t first = band.first_row * SB_NORM_WIDTH + strip->column; first < end;
             first += SB_NORM_WIDTH)
            for (int line = 0; line < sb_min(strip->lines, end - first); line++) {
                place at = place_of(type, &norm->problem, image, strip->channel, first + line);
                place below = place_of(type, &norm->problem, image, strip->channel,
                                       sb_min(first + line + SB_NORM_WIDTH, end - 1));
                int lane = 0, lanes = strip->lanes;
                for (; lane + SB_VEC_WIDTH <= lanes; lane += SB_VEC_WIDTH) {
                    prefetch(type, pass, below, lane);
                    take_channels(type, pass, factors, at, line, lane, SB_VEC_WIDTH, sums);
                }
                if (lane < lanes)
                    take_channels(type, pass, factors, at, line, lane, lanes - lane, sums);
            }
}

static void fold(const pass_work *work, const sb_column_strip *strip, const strip_sums *sums) {
    for (int64_t sum = 0; sum < work->norm->columns.sums; sum++)
        sb_strip_fold(&work->strips, strip, sum, &sums[sum]);
}

SB_INLINE void walk(sb_type type, sb_norm_pass pass, const pass_work *work, const sb_column_strip *strip) {
    strip_sums sums[2];
    if (strip->across)
        walk_across(type, pass, work, strip, sums);
    else
        walk_along(type, work->norm, pass, strip, sums);
    if (pass & SB_SUMS)
        fold(work, strip, sums);
}

/* Each pass gets loops of its own. */
SB_INLINE void walk_strip(sb_type type, const pass_work *work, const sb_column_strip *strip) {
    if (work->pass == SB_SUM_PASS)
        walk(type, SB_SUM_PASS, work, strip);
    else if (work->pass == SB_DOT_PASS)
        walk(type, SB_DOT_PASS, work, strip);
    else if (work->pass == SB_SCALE_PASS)
        walk(type, SB_SCALE_PASS, work, strip);
    else if (work->pass == SB_FROZEN_PASS)
        walk(type, SB_FROZEN_PASS, work, strip);
    else
        walk(type, SB_TRAINING_PASS, work, strip);
}

static void take_strips(const void *untyped, int64_t begin, int64_t end) {
    const pass_work *work = untyped;
    for (int64_t number = begin; number < end; number++) {
        sb_column_strip strip = sb_strip_of(&work->strips, number);
        SB_WITH_TUNED_TYPE(work->norm->problem.type, walk_strip, work, &strip);
    }
}

static vector_factors factors_from(const sb_norm *norm, sb_norm_pass pass, int64_t channel) {
    float mean[SB_VEC_WIDTH] = {0}, scale[SB_VEC_WIDTH] = {0};
    float shift[SB_VEC_WIDTH] = {0}, slope[SB_VEC_WIDTH] = {0};
    for (int i = 0; i < sb_vec_lanes(norm->problem.channels - channel); i++) {
        sb_norm_factors plain = sb_norm_factors_of(SB_FLOAT32, norm, pass, channel + i);
        mean[i] = (float)plain.mean, scale[i] = (float)plain.scale;
        shift[i] = (float)plain.shift, slope[i] = (float)plain.slope;
    }
    return (vector_factors){sb_vec_load(mean, SB_VEC_WIDTH), sb_vec_load(scale, SB_VEC_WIDTH),
                            sb_vec_load(shift, SB_VEC_WIDTH), sb_vec_load(slope, SB_VEC_WIDTH)};
}

static void run_pass(const sb_call *call, pass_work *work, sb_norm_pass pass) {
    const sb_norm_problem *problem = &work->norm->problem;
    int64_t strips = sb_strip_count(&work->strips);
    if (strips == 0 || !pass)
        return;
    work->pass = pass;
    for (int64_t channel = 0; work->strips.across && channel < problem->channels; channel += SB_VEC_WIDTH)
        work->factors[channel / SB_VEC_WIDTH] = factors_from(work->norm, pass, channel);
    int64_t elements = problem->images * problem->channels * problem->positions;
    sb_parallel_for(call->threads, strips, elements / strips, take_strips, work);
}

sb_status SB_PER_ISA(sb_norm_backward_simd)(sb_call *call, const void *untyped) {
    const sb_norm_problem *problem = untyped;
    bool across = problem->channels > 1 && sb_norm_is_dense(problem, true);
    if (problem->type == SB_FLOAT64 || !(across || sb_norm_is_dense(problem, false)))
        return SB_UNSUPPORTED;
    sb_norm norm;
    pass_work work = {&norm, .strips = {&norm.columns, across, STRIP_LANES, 1}};
    work.factors = sb_workspace_take(call, across ? sb_ceil_div(problem->channels, SB_VEC_WIDTH) : 0,
                                     sizeof *work.factors);
    SB_TRY(sb_norm_plan(call, problem, &norm));
    run_pass(call, &work, norm.first);
    sb_tree tree = sb_columns_climb(call, &norm.columns);
    for (int64_t channel = 0; norm.first & SB_SUMS && channel < problem->channels; channel++) {
        double sums[2] = {0};
        for (int64_t sum = 0; sum < norm.columns.sums; sum++)
            sums[sum] = sb_climbed_sum(&tree, channel * norm.columns.sums + sum);
        sb_norm_finish(&norm, channel, sums);
    }
    run_pass(call, &work, norm.second);
    return SB_OK;
}
