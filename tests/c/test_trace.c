/* The trace format under damage, and the alignment of runs that interleave differently. */
#include <fcntl.h>
#include <unistd.h>

#include "check.h"
#include "diagnose/diff.h"
#include "numerics/philox.h"
#include "tracing.h"

static char scratch[PATH_MAX];
static sb_report report;

static sb_verdict diff(const made_trace *first, const made_trace *second) {
    report = (sb_report){0};
    sb_diff(first->folder, second->folder, &report);
    return report.verdict;
}

static void write_small(made_trace *trace, const char *name, uint64_t chance) {
    begin_trace(trace, scratch, name);
    go_to(trace, "/project/train.py", 3, "head");
    sb_write_fact(&trace->writer, "threads", "2");
    add_note(trace, "seed", "a generator", SB_NOTE_HAS_VALUE, 1);
    made_tensor weights = {.bits = 1};
    add_checkpoint(trace, SB_INITIAL_WEIGHTS, 1, weights);
    weights = add_op(trace, "mul", 0, weights, weights, chance);
    join_group(trace, 0, 1);
    weights = add_all_reduce(trace, 1, 1, weights, weights.bits);
    add_checkpoint(trace, SB_WEIGHTS, 1, add_op(trace, "add", 0, weights, weights, 0));
    end_trace(trace, 0);
}

typedef struct {
    int descriptor;
    size_t size;
    _Alignas(8) char bytes[4096];
} small_file;

static small_file open_small(const made_trace *trace, const char *name) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", trace->folder, name);
    small_file file = {.descriptor = open(path, O_RDWR)};
    file.size = (size_t)sb_max(0, read(file.descriptor, file.bytes, sizeof file.bytes));
    CHECK(file.size > sizeof(sb_file_header) && file.size < sizeof file.bytes);
    return file;
}

static void rewrite(const small_file *file, size_t size) {
    CHECK(pwrite(file->descriptor, file->bytes, size, 0) == (ssize_t)size &&
          ftruncate(file->descriptor, (off_t)size) == 0);
}

static void test_every_cut_and_flip(const made_trace *whole, const made_trace *copy, const char *name) {
    small_file file = open_small(copy, name);
    for (size_t at = 0; at < file.size; at++) {
        rewrite(&file, at);
        CHECK_THAT(diff(whole, copy) == SB_TROUBLE && diff(copy, copy) == SB_TROUBLE, "%s cut at %zu", name,
                   at);
        file.bytes[at] = (char)(file.bytes[at] ^ 1 << at % 8);
        rewrite(&file, file.size);
        CHECK_THAT(diff(whole, copy) == SB_TROUBLE && diff(copy, copy) == SB_TROUBLE, "%s flipped at %zu",
                   name, at);
        file.bytes[at] = (char)(file.bytes[at] ^ 1 << at % 8);
    }
    file.bytes[offsetof(sb_file_header, trace_version)]++;
    rewrite(&file, file.size);
    CHECK(diff(whole, copy) == SB_TROUBLE && strstr(report.trouble, "newer samebits"));
    file.bytes[offsetof(sb_file_header, trace_version)]--;
    rewrite(&file, file.size);
    CHECK(diff(whole, copy) == SB_SAME);
    close(file.descriptor);
}

/* Nonsense under a right checksum reaches the index and the dataflow. */
static void test_nonsense(const made_trace *whole, const made_trace *other) {
    const small_file original = open_small(other, "process-7-0.sbt");
    sb_random random = {.key = 1};
    for (int round = 0; round < 3000; round++) {
        small_file file = original;
        uint32_t checksum = sb_checksum(0, file.bytes, sizeof(sb_file_header));
        for (size_t at = sizeof(sb_file_header), size; at < file.size; at += size) {
            sb_record_header *header = (sb_record_header *)(file.bytes + at);
            size = header->size_and_type & 0xffffff;
            if (sb_random_bits(&random) % 4 == 0)
                file.bytes[at + 7 + sb_random_bits(&random) % (size - 7)] =
                    (char)(sb_random_bits(&random) >> (round % 2 ? 0 : 61));
            header->checksum = checksum = sb_checksum(checksum, file.bytes + at + 4, size - 4);
        }
        rewrite(&file, file.size);
        CHECK(diff(whole, other) != SB_SAME && diff(other, whole) != SB_SAME);
    }
    close(original.descriptor);
}

enum { LANES = 5, OPS_EACH = 12 };

/* Each lane makes a chain of ops, and the main one adds up all but the last lane's. */
static void write_threads(made_trace *trace, const char *name, sb_random *random, int racy_op) {
    made_tensor chains[LANES] = {{0}}, sum = {0};
    int done[LANES] = {0};
    begin_trace(trace, scratch, name);
    for (int left = LANES * OPS_EACH; left;) {
        int lane = (int)(sb_random_bits(random) % LANES), number = lane * OPS_EACH + done[lane];
        if (done[lane] == OPS_EACH)
            continue;
        trace->lane = 100 + (uint64_t)lane;
        go_to(trace, "/project/train.py", (uint32_t)number + 1, "");
        chains[lane] =
            add_op(trace, "mul", 0, chains[lane], (made_tensor){.bits = trace->lane}, number == racy_op);
        done[lane]++, left--;
    }
    trace->lane = MAIN_LANE;
    for (int lane = 0; lane < LANES - 1; lane++)
        sum = add_op(trace, "add", 0, sum, chains[lane], 0);
    add_checkpoint(trace, SB_WEIGHTS, 1, sum);
    end_trace(trace, 0);
}

static void test_interleavings(void) {
    sb_random random = {.key = 2};
    for (int racy_op = 0; racy_op < LANES * OPS_EACH; racy_op++) {
        made_trace first, second;
        write_threads(&first, "first", &random, -1);
        write_threads(&second, "second", &random, racy_op);
        if (racy_op / OPS_EACH == LANES - 1)
            CHECK(diff(&first, &second) == SB_SAME);
        else
            CHECK(diff(&first, &second) == SB_DIFFERS && report.findings.count == 1 &&
                  report.findings.items[0].line == (uint32_t)racy_op + 1);
        remove_folder(first.folder);
        remove_folder(second.folder);
    }
}

/* Evaluations at these steps, whose bits follow from the step and from how many that step has had. */
static void write_evaluations(made_trace *trace, const char *name, const char *steps, const char *odd_one) {
    uint64_t counts[10] = {0};
    begin_trace(trace, scratch, name);
    add_checkpoint(trace, SB_WEIGHTS, 1, (made_tensor){.bits = 1});
    for (const char *digit = steps; *digit; digit++) {
        uint32_t step = (uint32_t)(*digit - '0');
        add_checkpoint(trace, SB_OUTPUTS, step,
                       (made_tensor){.bits = sb_mix(step, counts[step]++) + (digit == odd_one)});
    }
    end_trace(trace, 0);
}

static void test_checkpoints_match_by_step_and_turn(void) {
    static const char steps[] = "2243354", shared[] = "y-yyy--";
    made_trace first, second;
    write_evaluations(&first, "first", "1123347", NULL);
    for (size_t odd = 0; odd < strlen(steps); odd++) {
        write_evaluations(&second, "second", steps, steps + odd);
        bool is_shared = shared[odd] == 'y';
        CHECK_THAT(diff(&first, &second) == (is_shared ? SB_DIFFERS : SB_SAME), "at %zu", odd);
        CHECK(!is_shared || report.steps == (uint32_t)(steps[odd] - '0'));
        remove_folder(second.folder);
    }
    remove_folder(first.folder);
}

int main(void) {
    CHECK(sb_checksum(0, "123456789", 9) == 0xe3069283); /* the published check value of CRC-32C */
    make_scratch_folder(scratch);
    made_trace whole, copy, other;
    write_small(&whole, "whole", 0);
    write_small(&copy, "copy", 0);
    write_small(&other, "other", 1);
    CHECK(diff(&whole, &other) == SB_DIFFERS);
    test_every_cut_and_flip(&whole, &copy, SB_RUN_FILE);
    test_every_cut_and_flip(&whole, &copy, "process-7-0.sbt");
    test_nonsense(&whole, &other);
    test_interleavings();
    test_checkpoints_match_by_step_and_turn();
    remove_folder(scratch);
    return check_summary();
}
