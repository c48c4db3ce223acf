#include "ops/cross_entropy/problem.h"
#include "ops/selftest/sample.h"

enum { LOGITS, TARGET, WEIGHTS, LOSS, STATISTICS, GRAD_LOGITS, GRAD_TARGET };
enum { MOST_LOGITS = 24000 };

static sb_sample_tensor draw_logits(sb_random *random, sb_type type) {
    sb_sample_tensor logits = {.fill = sb_draw_value_fill(random), .dtype = sb_dtype_of(type)};
    logits.rank = (int)SB_DRAW(random, 1, 2, 2, 2, 3, 3, 4, 4, 5);
    int64_t classes = sb_draw_one_in(random, 2)
                          ? SB_DRAW(random, 3, 21, 32, 33, 95, 96, 256, 257, 1000, 1024, 1025, 2049, 3100)
                          : sb_draw_size(random, 300);
    logits.shape[logits.rank > 1] = classes;
    int64_t room = MOST_LOGITS / classes;
    for (int dim = logits.rank - 1; dim >= 0 && logits.rank > 1; dim--) {
        if (dim == 1)
            continue;
        int64_t size =
            sb_draw_one_in(random, 3) ? room - sb_random_below(random, room) / 2 : sb_draw_size(random, room);
        logits.shape[dim] = sb_draw_one_in(random, 40) ? 0 : size;
        room /= size;
    }
    return logits;
}

static sb_sample_tensor without_classes(const sb_sample_tensor *logits, sb_fill fill, sb_type type) {
    sb_sample_tensor tensor = {.fill = fill, .dtype = sb_dtype_of(type), .rank = logits->rank - 1};
    for (int dim = 0; dim < tensor.rank; dim++)
        tensor.shape[dim] = logits->shape[dim + (dim > 0)];
    return tensor;
}

static sb_sample_tensor list_of(int64_t length, sb_fill fill, sb_type type) {
    return (sb_sample_tensor){
        .fill = fill, .always_contiguous = true, .dtype = sb_dtype_of(type), .rank = 1, .shape = {length}};
}

static sb_type draw_own_or_working(sb_random *random, sb_type type) {
    return sb_draw_one_in(random, 3) ? sb_working_type(type) : type;
}

static void draw_target(sb_random *random, sb_sample *sample, sb_type type, int64_t classes) {
    sb_sample_tensor *target = &sample->tensors[TARGET];
    if (sb_draw_one_in(random, 3)) {
        *target = sample->tensors[LOGITS];
        target->fill = sb_draw_one_in(random, 6) ? sb_draw_value_fill(random) : SB_FILL_POSITIVE;
        target->dtype = sb_dtype_of(draw_own_or_working(random, type));
        return;
    }
    *target = without_classes(&sample->tensors[LOGITS], SB_FILL_INDICES,
                              (sb_type)SB_DRAW(random, SB_INT32, SB_INT64, SB_INT64));
    int64_t policy = sample->integers[2] = sb_random_below(random, SB_INDEX_CLIP + 1);
    int64_t ignored = sample->integers[1] = SB_DRAW(random, -100, -1, 0, classes);
    int64_t stray = policy == SB_INDEX_ERROR ? 0 : 1 + classes / 8;
    target->low = -stray - (ignored == -1);
    target->high = classes + stray + (ignored == classes);
}

void sb_cross_entropy_sample(sb_random *random, sb_sample *sample) {
    sb_type type = sb_draw_float_type(random), working = sb_working_type(type);
    sb_sample_tensor *tensors = sample->tensors;
    tensors[LOGITS] = draw_logits(random, type);
    int64_t classes = tensors[LOGITS].shape[tensors[LOGITS].rank > 1], samples = 1;
    draw_target(random, sample, type, classes);
    if (sb_draw_one_in(random, 2))
        tensors[WEIGHTS] = list_of(classes, SB_FILL_POSITIVE, working);
    tensors[LOSS] = without_classes(&tensors[LOGITS], SB_FILL_OUTPUT, draw_own_or_working(random, type));
    for (int dim = 0; dim < tensors[LOSS].rank; dim++)
        samples *= tensors[LOSS].shape[dim];
    tensors[STATISTICS] = list_of(SB_CE_DIVISOR * samples + 1, SB_FILL_OUTPUT, working);
    sample->integers[0] = sb_random_below(random, SB_LOSS_SUM + 1);
    if (sample->integers[0] != SB_LOSS_NONE)
        tensors[LOSS].rank = 0;
    sample->reals[0] = (double)SB_DRAW(random, 0, 0, 0, 0, 103, 333, 1024) / 1024;
}

/* The statistics are random too: the pass is the same function of any. */
void sb_cross_entropy_backward_sample(sb_random *random, sb_sample *sample) {
    sb_cross_entropy_sample(random, sample);
    sb_sample_tensor *tensors = sample->tensors;
    tensors[STATISTICS].fill = SB_FILL_VALUES;
    tensors[LOSS].fill = sb_draw_value_fill(random);
    tensors[LOSS].broadcast = sb_draw_one_in(random, 4) ? (unsigned)sb_random_below(random, 16) : 0;
    tensors[GRAD_LOGITS] = tensors[LOGITS];
    tensors[GRAD_LOGITS].fill = SB_FILL_OUTPUT;
    /* PyTorch wants contiguous gradients from logits of any layout. */
    tensors[GRAD_LOGITS].always_contiguous = tensors[TARGET].always_contiguous = sb_draw_one_in(random, 3);
    if (tensors[TARGET].fill != SB_FILL_INDICES && sb_draw_one_in(random, 2)) {
        tensors[GRAD_TARGET] = tensors[TARGET];
        tensors[GRAD_TARGET].fill = SB_FILL_OUTPUT;
    }
}
