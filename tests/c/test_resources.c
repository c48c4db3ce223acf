/* Memory or the disk running out gives the right result or a clear error, and a long run leaks nothing. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <samebits/ops.h>
#include <unistd.h>

#include "check.h"
#include "diagnose/diff.h"
#include "trace/recorder.h"
#include "tracing.h"

/* Each counts down to the one call that fails, and is negative after it. */
static long allocations_left = -1, bytes_left = -1;
static long live_bytes;

static void *counted(void *memory) {
    live_bytes += (long)malloc_usable_size(memory);
    return memory;
}

static bool allocation_fails(void) {
    if (allocations_left < 0 || allocations_left-- > 0)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names that the linker's --wrap gives */
void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *memory, size_t count, size_t size), __real_free(void *memory);
ssize_t __real_write(int descriptor, const void *bytes, size_t count);

void *__wrap_malloc(size_t size) {
    return allocation_fails() ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    return allocation_fails() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size) {
    if (allocation_fails())
        return NULL;
    live_bytes -= (long)malloc_usable_size(memory);
    return counted(__real_reallocarray(memory, count, size));
}

char *__wrap_strdup(const char *text) {
    char *copy = __wrap_malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void __wrap_free(void *memory) {
    live_bytes -= (long)malloc_usable_size(memory);
    __real_free(memory);
}

/* As on a disk: a short write first, then the error. Room is found again afterwards. */
ssize_t __wrap_write(int descriptor, const void *bytes, size_t count) {
    if (bytes_left == 0) {
        bytes_left = -1, errno = ENOSPC;
        return -1;
    }
    if (bytes_left > 0)
        count = (size_t)sb_min((int64_t)count, bytes_left), bytes_left -= (long)count;
    return __real_write(descriptor, bytes, count);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static char scratch[PATH_MAX];
static sb_report report;
static sb_recorder recorder; /* which lives as long as its process, as in Python */

static int count_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static sb_tensor vector_of(void *data, sb_dtype dtype) {
    static const int64_t length = 4;
    return (sb_tensor){data, {SB_DEVICE_CPU, 0}, 1, dtype, &length, NULL, 0};
}

static const sb_dtype float32 = {SB_CODE_FLOAT, 32, 1}, int32 = {SB_CODE_INT, 32, 1};

/* This op needs scratch memory. */
static sb_status update(float weights[4], float rate) {
    sb_context context = SB_CONTEXT_INIT;
    float terms[4] = {1, 2, 4, 8};
    int32_t places[4] = {1, 0, 1, 3};
    sb_tensor target = vector_of(weights, float32), source = vector_of(terms, float32);
    sb_tensor index = vector_of(places, int32);
    return sb_scatter_rows(&context, &target, &source, &index, 0, SB_SCATTER_SUM, true, rate, SB_INDEX_ERROR);
}

static void test_op_without_memory(void) {
    float weights[4] = {0};
    allocations_left = 0;
    CHECK(update(weights, 1) == SB_OUT_OF_MEMORY && strstr(sb_last_error(), "scratch") && weights[1] == 0);
    CHECK(update(weights, 1) == SB_OK && weights[1] == 5);
}

static void record_event(sb_record_type type, sb_event_record event, float weights[4]) {
    sb_tensor tensor = vector_of(weights, float32);
    sb_draft *draft = sb_new_draft();
    if (!draft) { /* Python raises MemoryError */
        snprintf(recorder.failure, sizeof recorder.failure, "no memory for a draft");
        return;
    }
    draft->event = event;
    sb_draft_value *value =
        sb_add_value(&recorder, draft, &tensor, type == SB_RECORD_OP ? SB_VALUE_OUTPUT : 0);
    if (value) {
        value->producer = (sb_producer){type == SB_RECORD_OP ? 0 : recorder.op_count, 0};
        sb_digest_value(&recorder, value, 1, NULL);
    }
    sb_commit(&recorder, draft, type);
}

static void record_step(uint32_t step, float weights[4]) {
    uint32_t name = sb_write_text(&recorder.writer, "index_add");
    uint32_t file = sb_write_text(&recorder.writer, "train.py");
    uint32_t place = sb_write_place(&recorder.writer, (sb_place_record){.file = file, .line = 3});
    sb_record_note(&recorder, (sb_note_record){MAIN_LANE, .kind = sb_write_text(&recorder.writer, "clock")});
    record_event(SB_RECORD_OP, (sb_event_record){MAIN_LANE, .name = name, .place = place}, weights);
    record_event(SB_RECORD_CHECKPOINT, (sb_event_record){MAIN_LANE, .flags = SB_WEIGHTS, .step = step},
                 weights);
}

static void begin_recording(made_trace *trace, const char *name) {
    begin_folder(trace, scratch, name);
    recorder.settings.level = SB_LEVEL_OP;
    memcpy(recorder.settings.folder, trace->folder, PATH_MAX);
    sb_begin_process(&recorder, MAIN_LANE, -1);
}

static void free_recorder(void) {
    sb_begin_process(&recorder, 0, -1);
    sb_close_writer(&recorder.writer);
    sb_free_table(&recorder.descriptions);
    free(recorder.scratch.items);
    recorder = (sb_recorder){0};
}

static void record_briefly(made_trace *trace, const char *name, float weight) {
    begin_recording(trace, name);
    for (uint32_t step = 1; step <= 2; step++)
        record_step(step, (float[4]){weight, (float)step});
    sb_end_process(&recorder, ending_with(0));
}

static sb_verdict diff(const made_trace *first, const made_trace *second) {
    report = (sb_report){0};
    sb_diff(first->folder, second->folder, &report);
    return report.verdict;
}

/* Runs out ever later, until it no longer does. */
static void test_recording_without(long *left, long stride, const char *words, const made_trace *whole) {
    long turn = 0;
    for (bool has_failed = true; has_failed; turn += stride) {
        made_trace trace;
        *left = turn;
        record_briefly(&trace, "starved", 1);
        has_failed = *left < 0, *left = -1;
        CHECK_THAT(has_failed ? strstr(recorder.failure, words) != NULL : !*recorder.failure, "at %ld: '%s'",
                   turn, recorder.failure);
        free_recorder();
        end_folder(&trace, 0);
        CHECK_THAT(diff(whole, &trace) == (has_failed ? SB_TROUBLE : SB_SAME), "%s, at %ld", words, turn);
        remove_folder(trace.folder);
    }
    CHECK(turn > 8 * stride);
}

static void test_diff_without_memory(const made_trace *first, const made_trace *second, sb_verdict verdict) {
    long turn = 0;
    for (bool has_failed = true; has_failed; turn++) {
        allocations_left = turn;
        diff(first, second);
        has_failed = allocations_left < 0, allocations_left = -1;
        CHECK_THAT(has_failed ? report.verdict == SB_TROUBLE && strstr(report.trouble, "memory")
                              : report.verdict == verdict,
                   "at %ld: verdict %d, '%s'", turn, report.verdict, report.trouble);
    }
    CHECK(turn > 20);
}

static void test_long_run(void) {
    enum { STEPS = 10000, WARM_UP = 10 };
    made_trace trace;
    float weights[4] = {0};
    long bytes = 0, descriptors = 0;
    begin_recording(&trace, "long");
    for (uint32_t step = 1; step <= WARM_UP + STEPS; step++) {
        must(update(weights, 1));
        record_step(step, weights);
        if (step == WARM_UP)
            bytes = live_bytes, descriptors = count_descriptors();
    }
    CHECK_THAT(live_bytes == bytes, "%ld bytes grew to %ld", bytes, live_bytes);
    CHECK(count_descriptors() == descriptors);
    sb_end_process(&recorder, ending_with(0));
    free_recorder();
    end_folder(&trace, 0);
    CHECK(diff(&trace, &trace) == SB_SAME && report.steps == WARM_UP + STEPS);
}

int main(void) {
    make_scratch_folder(scratch);
    const int descriptors = count_descriptors();
    made_trace runs[2];
    for (int side = 0; side < 2; side++) {
        record_briefly(&runs[side], side ? "other" : "whole", (float)(1 + side));
        free_recorder();
        end_folder(&runs[side], 0);
    }
    test_op_without_memory();
    test_recording_without(&allocations_left, 1, "memory", &runs[0]);
    test_recording_without(&bytes_left, 7, "No space left", &runs[0]);
    test_diff_without_memory(&runs[0], &runs[0], SB_SAME);
    test_diff_without_memory(&runs[0], &runs[1], SB_DIFFERS);
    test_long_run();
    CHECK_THAT(live_bytes == 0, "%ld bytes were never freed", live_bytes);
    CHECK(count_descriptors() == descriptors);
    remove_folder(scratch);
    return check_summary();
}
