/* The public API as a C program sees it: right values, clear refusals, the workspace, threads and forks. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <samebits/ops.h>

#include "check.h"

static const sb_dtype float32 = {SB_CODE_FLOAT, 32, 1}, int32 = {SB_CODE_INT, 32, 1};

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})
#define TENSOR(data, dtype, ...) \
    ((sb_tensor){data, {SB_DEVICE_CPU, 0}, sizeof SIZES(__VA_ARGS__) / 8, dtype, SIZES(__VA_ARGS__), NULL, 0})
#define CHECK_REFUSED(call, status, words) \
    CHECK_THAT((call) == (status) && strstr(sb_last_error(), words), "%s gave: %s", #call, sb_last_error())

static sb_context context = SB_CONTEXT_INIT;

static sb_status resize(sb_tensor grad_output, sb_tensor grad_input) {
    return sb_resize_backward(&context, &grad_output, &grad_input, SB_RESIZE_LINEAR, false, NULL);
}

static void test_tensor_checks(void) {
    float from[8] = {1, 2, 4, 8}, to[8] = {0};
    const sb_tensor source = TENSOR(from, float32, 1, 1, 4), target = TENSOR(to, float32, 1, 1, 2);
    CHECK(resize(source, target) == SB_OK && to[0] == 3.5f && to[1] == 11.5f && to[2] == 0);

    CHECK_REFUSED(resize(TENSOR(NULL, float32, 1, 1, 4), target), SB_INVALID, "grad_output has no data");
    CHECK_REFUSED(resize(source, TENSOR(to, float32, 1, 1, -2)), SB_INVALID, "negative size");
    CHECK_REFUSED(resize(source, TENSOR(to, float32, 1, INT64_MAX, 2)), SB_INVALID, "too large");
    CHECK_REFUSED(resize(source, TENSOR(to, float32, 1, 2, 2)), SB_INVALID, "dimension 1");
    CHECK_REFUSED(resize(source, TENSOR(to, float32, 1, 2)), SB_INVALID, "3 and 2 dimensions");
    CHECK_REFUSED(resize(source, TENSOR(from + 3, float32, 1, 1, 2)), SB_INVALID, "share memory");
    CHECK_REFUSED(resize(TENSOR(from, int32, 1, 1, 4), target), SB_INVALID, "dtype");
    CHECK_REFUSED(resize(source, TENSOR(to, int32, 1, 1, 2)), SB_UNSUPPORTED, "not float32");
    CHECK_REFUSED(resize(source, TENSOR(to, float32, 1, 1, 1, 1, 1, 1, 1, 1, 1)), SB_UNSUPPORTED,
                  "limit is 8");
    sb_tensor odd = target;
    odd.strides = SIZES(0, 0, 0);
    CHECK_REFUSED(resize(source, odd), SB_INVALID, "share an address");
    odd = target;
    odd.byte_offset = 1;
    CHECK_REFUSED(resize(source, odd), SB_UNSUPPORTED, "aligned");
    odd.byte_offset = -sizeof(float);
    CHECK_REFUSED(resize(source, odd), SB_INVALID, "byte offset");
    odd = target;
    odd.device.type = SB_DEVICE_CUDA;
    CHECK_REFUSED(resize(source, odd), SB_INVALID, "device");

    CHECK_REFUSED(sb_resize_backward(NULL, &source, &target, SB_RESIZE_CUBIC, false, NULL), SB_INVALID,
                  "context");
    CHECK_REFUSED(sb_resize_backward(&context, NULL, &target, SB_RESIZE_CUBIC, false, NULL), SB_INVALID,
                  "missing");
    CHECK_REFUSED(sb_resize_backward(&context, &source, &target, (sb_resize_mode)6, false, NULL), SB_INVALID,
                  "mode");
    CHECK_REFUSED(sb_resize_backward(&context, &source, &target, SB_RESIZE_NEAREST, true, NULL), SB_INVALID,
                  "align_corners");
    CHECK_REFUSED(sb_resize_backward(&context, &source, &target, SB_RESIZE_CUBIC, false, (double[]){1e-300}),
                  SB_INVALID, "scale factor");
    CHECK_REFUSED(sb_digest(&context, &source, &target), SB_INVALID, "int32[4]");
    CHECK(to[0] == 3.5f && to[1] == 11.5f);
}

/* Scale factors need not agree with the sizes. Whatever they are, each output's weights add up to 1. */
static void test_far_out_scale_factors(void) {
    float from[5] = {1, 1, 1, 1, 1}, to[7];
    for (sb_resize_mode mode = SB_RESIZE_NEAREST; mode <= SB_RESIZE_CUBIC; mode++)
        for (const double *factor = (double[]){1e-9, 0.01, 100, 1e300, 0}; *factor; factor++) {
            CHECK(sb_resize_backward(&context, &TENSOR(from, float32, 1, 1, 5), &TENSOR(to, float32, 1, 1, 7),
                                     mode, false, factor) == SB_OK);
            float total = to[0] + to[1] + to[2] + to[3] + to[4] + to[5] + to[6];
            CHECK_THAT(total > 4.999f && total < 5.001f, "mode %d, factor %g: %g", mode, *factor, total);
        }
}

static sb_status add_rows(float *target, const int32_t *index, sb_index_policy policy) {
    float source[3] = {1, 2, 4};
    return sb_scatter_rows(&context, &TENSOR(target, float32, 2), &TENSOR(source, float32, 3),
                           &TENSOR((void *)index, int32, 3), 0, SB_SCATTER_SUM, true, 10, policy);
}

static void test_index_policies(void) {
    const int32_t index[3] = {1, 2, -1};
    for (context.isa = SB_ISA_AUTO; context.isa <= SB_ISA_PORTABLE; context.isa++) {
        float target[4] = {0};
        CHECK_REFUSED(add_rows(target + 1, index, SB_INDEX_ERROR), SB_BAD_INDEX,
                      "index 2 is out of range for dimension 0, of size 2");
        CHECK(target[1] == 0 && target[2] == 0);
        CHECK(add_rows(target + 1, index, SB_INDEX_DROP) == SB_OK && target[1] == 0 && target[2] == 10);
        CHECK(add_rows(target + 1, index, SB_INDEX_CLIP) == SB_OK && target[1] == 40 && target[2] == 40);
        CHECK(target[0] == 0 && target[3] == 0);
        CHECK_REFUSED(add_rows(target + 1, index, (sb_index_policy)3), SB_INVALID, "policy");
    }
    context.isa = SB_ISA_AUTO;
}

/* These two ops write as they walk through the indices. */
static void test_late_bad_index_writes_nothing(void) {
    const sb_dtype int64 = {SB_CODE_INT, 64, 1};
    float table[2] = {1, 2}, output[2] = {7, 7};
    int32_t good[2] = {0, 1}, bad[2] = {1, 2}, bags[2] = {7, 7};
    int64_t sizes[2] = {7, 7};
    const sb_tensor rows = TENSOR(table, float32, 2, 1), good_list = TENSOR(good, int32, 2);
    const sb_tensor bad_list = TENSOR(bad, int32, 2), values = TENSOR(output, float32, 2);
    for (int side = 0; side < 2; side++)
        CHECK_REFUSED(sb_sampled_product(&context, &values, side ? &good_list : &bad_list,
                                         side ? &bad_list : &good_list, &rows, &rows, SB_SPARSE_COO,
                                         SB_INDEX_ERROR),
                      SB_BAD_INDEX, "index 2, of entry 1");
    CHECK_REFUSED(sb_embedding_bag(&context, &TENSOR(output, float32, 2, 1), &TENSOR(sizes, int64, 2),
                                   &TENSOR(bags, int32, 2), NULL, &rows, &bad_list, &good_list, NULL,
                                   SB_BAG_SUM, -1, SB_INDEX_ERROR),
                  SB_BAD_INDEX, "index 2, of entry 1");
    CHECK(output[0] == 7 && output[1] == 7 && sizes[0] == 7 && sizes[1] == 7 && bags[0] == 7);
}

static void test_workspace(void) {
    const int32_t index[3] = {1, 0, 1};
    float target[2] = {0};
    context.workspace = target;
    CHECK_REFUSED(add_rows(target, index, SB_INDEX_ERROR), SB_WORKSPACE_TOO_SMALL, "scatter_rows needs");
    CHECK(target[0] == 0 && target[1] == 0);
    char *memory = malloc(context.workspace_needed + 1);
    context.workspace = memory + 1;
    context.workspace_size = context.workspace_needed;
    CHECK(add_rows(target, index, SB_INDEX_ERROR) == SB_OK && target[0] == 20 && target[1] == 50);
    free(memory);
    context = (sb_context)SB_CONTEXT_INIT;
}

static void *digest_in_parallel(void *digest) {
    static float data[1 << 20];
    sb_context own = SB_CONTEXT_INIT;
    own.threads = 3;
    return sb_digest(&own, &TENSOR(data, float32, 1 << 20), &TENSOR(digest, int32, 4)) == SB_OK ? digest
                                                                                                : NULL;
}

/* The child of a process that has used OpenMP would hang in it; the alarm turns that into a failure. */
static void test_threads_and_forks(void) {
    uint32_t here[4], elsewhere[4];
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, digest_in_parallel, elsewhere) == 0);
    CHECK(digest_in_parallel(here));
    CHECK(pthread_join(thread, NULL) == 0 && memcmp(here, elsewhere, sizeof here) == 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!digest_in_parallel(elsewhere) || memcmp(here, elsewhere, sizeof here) != 0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int main(void) {
    test_tensor_checks();
    test_far_out_scale_factors();
    test_index_policies();
    test_late_bad_index_writes_nothing();
    test_workspace();
    test_threads_and_forks();
    return check_summary();
}
