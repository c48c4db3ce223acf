/* The public functions' argument checks, index policies and statistics. */
#include <math.h>
#include <string.h>

#include <samebits/ops.h>

#include "check.h"
#include "core/view.h"

enum { SAMPLES = 2, CLASSES = 3, IGNORED = -100, UNWRITTEN = 77 };

static const int64_t matrix_shape[] = {SAMPLES, CLASSES}, statistics_shape[] = {3 * SAMPLES + 1};
static float logit_values[SAMPLES][CLASSES] = {{1, 2, 4}, {0.5f, -1, 0}};

/* A valid pair of calls, which a test then changes. */
typedef struct {
    int64_t indices[SAMPLES];
    struct {
        float loss[SAMPLES], statistics[3 * SAMPLES + 1], gradient[SAMPLES][CLASSES];
    } out;
    sb_tensor logits, target, loss, statistics, grad_logits;
    const sb_tensor *weights, *grad_target;
    sb_loss_reduction reduction;
    double smoothing;
    sb_index_policy policy;
} fixture;

static sb_tensor tensor_of(void *data, sb_type type, int rank, const int64_t *shape) {
    return (sb_tensor){data, {SB_DEVICE_CPU, 0}, rank, sb_dtype_of(type), shape, NULL, 0};
}

static void set_up(fixture *f, int64_t first_index, int64_t second_index, sb_index_policy policy) {
    *f = (fixture){.indices = {first_index, second_index}, .reduction = SB_LOSS_MEAN, .policy = policy};
    memset(&f->out, UNWRITTEN, sizeof f->out);
    f->logits = tensor_of(logit_values, SB_FLOAT32, 2, matrix_shape);
    f->target = tensor_of(f->indices, SB_INT64, 1, matrix_shape);
    f->loss = tensor_of(f->out.loss, SB_FLOAT32, 0, matrix_shape);
    f->statistics = tensor_of(f->out.statistics, SB_FLOAT32, 1, statistics_shape);
    f->grad_logits = tensor_of(f->out.gradient, SB_FLOAT32, 2, matrix_shape);
}

static sb_status forward(const fixture *f) {
    sb_context context = SB_CONTEXT_INIT;
    return sb_cross_entropy(&context, &f->logits, &f->target, f->weights, &f->loss, &f->statistics,
                            f->reduction, IGNORED, f->smoothing, f->policy);
}

static sb_status backward(const fixture *f) {
    sb_context context = SB_CONTEXT_INIT;
    float ones[SAMPLES] = {1, 1};
    sb_tensor grad_loss = f->loss;
    grad_loss.data = ones;
    return sb_cross_entropy_backward(&context, &f->logits, &f->target, f->weights, &grad_loss, &f->statistics,
                                     &f->grad_logits, f->grad_target, f->reduction, IGNORED, f->smoothing,
                                     f->policy);
}

static bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

static bool wrote_nothing(const fixture *f) {
    char untouched[sizeof f->out];
    memset(untouched, UNWRITTEN, sizeof untouched);
    return same_bytes(&f->out, untouched, sizeof untouched);
}

static void test_values_against_libm(void) {
    fixture f;
    set_up(&f, 2, 1, SB_INDEX_ERROR);
    CHECK(forward(&f) == SB_OK && backward(&f) == SB_OK);
    double mean = 0;
    for (int i = 0; i < SAMPLES; i++) {
        const float *row = logit_values[i];
        double max = fmaxf(row[0], fmaxf(row[1], row[2])), sum = 0;
        for (int c = 0; c < CLASSES; c++)
            sum += exp(row[c] - max);
        mean += (log(sum) + max - row[f.indices[i]]) / SAMPLES;
        CHECK(f.out.statistics[i] == max);
        CHECK(fabs(f.out.statistics[SAMPLES + i] - log(sum)) < 1e-6);
        CHECK(f.out.statistics[2 * SAMPLES + i] == 1);
        for (int c = 0; c < CLASSES; c++)
            CHECK(fabs(f.out.gradient[i][c] - (exp(row[c] - max) / sum - (c == f.indices[i])) / SAMPLES) <
                  1e-6);
    }
    CHECK(fabs(f.out.loss[0] - mean) < 1e-6);
    CHECK(f.out.statistics[statistics_shape[0] - 1] == SAMPLES);
}

static void check_acts_as(int64_t bad_index, sb_index_policy policy, int64_t good_index) {
    fixture bad, good;
    set_up(&bad, 1, bad_index, policy);
    set_up(&good, 1, good_index, SB_INDEX_ERROR);
    bad.smoothing = good.smoothing = 0.25;
    CHECK(forward(&bad) == SB_OK && backward(&bad) == SB_OK);
    CHECK(forward(&good) == SB_OK && backward(&good) == SB_OK);
    CHECK_THAT(same_bytes(&bad.out, &good.out, sizeof bad.out), "index %lld, policy %d", (long long)bad_index,
               policy);
}

static void test_index_policies(void) {
    static const int64_t bad_indices[] = {-1, CLASSES, (int64_t)1 << 32, INT64_MIN, INT64_MAX};
    for (size_t i = 0; i < SB_COUNT_OF(bad_indices); i++) {
        fixture f;
        set_up(&f, 0, bad_indices[i], SB_INDEX_ERROR);
        CHECK(forward(&f) == SB_BAD_INDEX && backward(&f) == SB_BAD_INDEX && wrote_nothing(&f));
        CHECK(strstr(sb_last_error(), "out of range for 3 classes"));
        check_acts_as(bad_indices[i], SB_INDEX_DROP, IGNORED);
        check_acts_as(bad_indices[i], SB_INDEX_CLIP, bad_indices[i] < 0 ? 0 : CLASSES - 1);
    }
    check_acts_as(IGNORED, SB_INDEX_CLIP, IGNORED);
}

/* After `change`, `call` fails with a message that has `words` in it, and writes nothing. */
#define CHECK_REFUSED(call, change, status, words)                                                        \
    do {                                                                                                  \
        fixture f;                                                                                        \
        set_up(&f, 0, 1, SB_INDEX_ERROR);                                                                 \
        change;                                                                                           \
        CHECK_THAT(call(&f) == (status) && strstr(sb_last_error(), words) && wrote_nothing(&f), "%s: %s", \
                   #change, sb_last_error());                                                             \
    } while (0)

static void test_argument_checks(void) {
    static const int64_t no_classes[] = {SAMPLES, 0}, three[] = {3}, every_other[] = {2};
    float spare[SAMPLES * CLASSES] = {0};
    sb_tensor short_weights = tensor_of(spare, SB_FLOAT32, 1, matrix_shape);
    sb_tensor half_weights = tensor_of(spare, SB_FLOAT16, 1, three);
    sb_tensor strided_weights = tensor_of(spare, SB_FLOAT32, 1, three);
    strided_weights.strides = every_other;
    sb_tensor matrix = tensor_of(spare, SB_FLOAT32, 2, matrix_shape);
    CHECK_REFUSED(forward, f.logits.ndim = 0, SB_INVALID, "no classes");
    CHECK_REFUSED(forward, f.logits.shape = no_classes, SB_INVALID, "no classes");
    CHECK_REFUSED(forward, f.logits.dtype = sb_dtype_of(SB_INT32), SB_UNSUPPORTED, "logits");
    CHECK_REFUSED(forward, f.logits.data = NULL, SB_INVALID, "logits");
    CHECK_REFUSED(forward, f.target = tensor_of(spare, SB_INT32, 1, three), SB_INVALID, "target");
    CHECK_REFUSED(forward, f.target.dtype = sb_dtype_of(SB_FLOAT32), SB_INVALID, "target");
    CHECK_REFUSED(forward, f.target = tensor_of(spare, SB_FLOAT16, 2, matrix_shape), SB_INVALID, "target");
    CHECK_REFUSED(forward, f.target.device.type = SB_DEVICE_CUDA, SB_INVALID, "device");
    CHECK_REFUSED(forward, f.weights = &short_weights, SB_INVALID, "class_weights");
    CHECK_REFUSED(forward, f.weights = &half_weights, SB_INVALID, "class_weights");
    CHECK_REFUSED(forward, f.weights = &strided_weights, SB_INVALID, "class_weights");
    CHECK_REFUSED(forward, f.loss.ndim = 1, SB_INVALID, "loss");
    CHECK_REFUSED(forward, f.loss.dtype = sb_dtype_of(SB_FLOAT16), SB_INVALID, "loss");
    CHECK_REFUSED(forward, f.loss.data = f.out.statistics, SB_INVALID, "share memory");
    CHECK_REFUSED(forward, f.statistics.shape = three, SB_INVALID, "statistics");
    CHECK_REFUSED(forward, f.reduction = SB_LOSS_NONE, SB_INVALID, "loss");
    CHECK_REFUSED(forward, f.reduction = (sb_loss_reduction)3, SB_INVALID, "reduction");
    CHECK_REFUSED(forward, f.policy = (sb_index_policy)3, SB_INVALID, "policy");
    CHECK_REFUSED(forward, f.smoothing = 1.5, SB_INVALID, "label_smoothing");
    CHECK_REFUSED(forward, f.smoothing = NAN, SB_INVALID, "label_smoothing");
    CHECK_REFUSED(backward, f.grad_logits.ndim = 1, SB_INVALID, "grad_logits");
    CHECK_REFUSED(backward, f.grad_logits.dtype = sb_dtype_of(SB_FLOAT16), SB_INVALID, "dtype");
    CHECK_REFUSED(backward, f.grad_logits.data = logit_values, SB_INVALID, "share memory");
    CHECK_REFUSED(backward, f.grad_target = &matrix, SB_INVALID, "no gradient");
}

static void test_workspace_and_optional_statistics(void) {
    fixture f, expected;
    set_up(&f, 0, 1, SB_INDEX_ERROR);
    set_up(&expected, 0, 1, SB_INDEX_ERROR);
    char memory[2048];
    sb_context context = SB_CONTEXT_INIT;
    context.workspace = memory;
    CHECK(sb_cross_entropy(&context, &f.logits, &f.target, NULL, &f.loss, NULL, SB_LOSS_MEAN, IGNORED, 0,
                           SB_INDEX_ERROR) == SB_WORKSPACE_TOO_SMALL);
    CHECK(wrote_nothing(&f) && context.workspace_needed <= sizeof memory);
    context.workspace_size = context.workspace_needed;
    CHECK(sb_cross_entropy(&context, &f.logits, &f.target, NULL, &f.loss, NULL, SB_LOSS_MEAN, IGNORED, 0,
                           SB_INDEX_ERROR) == SB_OK);
    CHECK(forward(&expected) == SB_OK && f.out.loss[0] == expected.out.loss[0]);
}

int main(void) {
    test_values_against_libm();
    test_index_policies();
    test_argument_checks();
    test_workspace_and_optional_statistics();
    return check_summary();
}
