/* samebits doctor: versions, back ends, and every kernel against its golden digest. */
#include <stdio.h>
#include <string.h>

#include <samebits/version.h>

#include "cli/commands.h"
#include "core/gpu.h"
#include "diagnose/characters.h"
#include "numerics/digest.h"
#include "ops/registry.h"
#include "ops/selftest/trial.h"

enum { EXIT_PASSED = 0, EXIT_FAILED = 1 };

/* With no names, every op. */
typedef struct {
    int count;
    char **names;
} op_choice;

static bool is_chosen(const sb_op *op, op_choice choice) {
    bool chosen = choice.count == 0;
    for (int i = 0; i < choice.count; i++)
        chosen |= strcmp(choice.names[i], op->name) == 0;
    return chosen;
}

static void print_digest(const char *label, sb_bits128 digest) {
    char text[SB_DIGEST_TEXT_SIZE];
    sb_digest_to_text(digest, text);
    printf("%s %s", label, text);
}

/* Returns how many ops failed. */
static int test_back_end(op_choice choice, const char *name, sb_device device, sb_isa isa) {
    int failures = 0, count = 0;
    for (sb_op *const *op = sb_ops; *op; op++) {
        if (!is_chosen(*op, choice))
            continue;
        count++;
        sb_bits128 digest;
        sb_status status = sb_run_golden_trials(*op, device, isa, &digest);
        if (status == SB_OK && !memcmp(&digest, &(*op)->golden, sizeof digest))
            continue;
        failures++;
        printf("  %-10s FAILED  %s: ", name, (*op)->name);
        if (status == SB_OK) {
            print_digest("got", digest);
            print_digest(", expected", (*op)->golden);
        }
        puts(status == SB_OK ? "" : sb_last_error());
    }
    if (failures == 0)
        printf("  %-10s ok      %d ops, %d samples each\n", name, count, SB_GOLDEN_SAMPLES);
    fflush(stdout);
    return failures;
}

static int test_cpu(op_choice choice) {
    sb_isa chosen;
    int failures = sb_isa_resolve(SB_ISA_AUTO, &chosen) != SB_OK;
    if (failures)
        printf("CPU: FAILED  %s\n", sb_last_error());
    else
        printf("CPU: uses %s\n", sb_isa_name(chosen));
    for (sb_isa isa = SB_ISA_REFERENCE; isa < SB_ISA_COUNT; isa++)
        if (sb_isa_available(isa))
            failures += test_back_end(choice, sb_isa_name(isa), (sb_device){SB_DEVICE_CPU, 0}, isa);
    return failures;
}

static int test_gpus(op_choice choice) {
    const sb_gpu *gpu;
    sb_status status = sb_gpu_load(&gpu);
    if (status != SB_OK) {
        printf("GPU: %s  %s\n", status == SB_NO_DEVICE ? "not tested:" : "FAILED", sb_last_error());
        return status != SB_NO_DEVICE;
    }
    int failures = 0, count = 0;
    gpu->count_devices(&count);
    for (int device = 0; device < count; device++) {
        char description[300], name[32];
        const char *error = gpu->describe(device, description, sizeof description);
        printf("GPU: %s, CUDA runtime %d.%d\n", error ? error : description, gpu->runtime_version / 1000,
               gpu->runtime_version % 1000 / 10);
        snprintf(name, sizeof name, "cuda:%d", device);
        failures += test_back_end(choice, name, (sb_device){SB_DEVICE_CUDA, device}, SB_ISA_AUTO);
    }
    return failures;
}

static int refuse_name(const char *name) {
    char shown[128];
    snprintf(shown, sizeof shown, "%s", name);
    sb_make_plain(shown);
    fprintf(stderr, "samebits: doctor knows no op '%s'. The ops are:", shown);
    for (sb_op *const *op = sb_ops; *op; op++)
        fprintf(stderr, " %s", (*op)->name);
    fputc('\n', stderr);
    return SB_EXIT_USAGE;
}

static int doctor(sb_given *given) {
    op_choice choice = {given->operand_count, given->operands};
    for (int i = 0; i < choice.count; i++)
        if (!sb_find_op(choice.names[i]))
            return refuse_name(choice.names[i]);
    printf("samebits %s, numerics version %d\n", sb_version(), sb_numerics_version());
    int failures = test_cpu(choice);
    failures += test_gpus(choice);
    puts(failures ? "The self-test failed: do not trust this installation."
                  : "Every kernel that was tested gives the golden bits.");
    return failures ? EXIT_FAILED : EXIT_PASSED;
}

static const char *op_name(size_t index) {
    return sb_ops[index] ? sb_ops[index]->name : NULL;
}

const sb_command sb_doctor_command = {
    .name = "doctor",
    .summary = "show versions and back ends, and test every kernel",
    .usage = "[OP...]",
    .description = "Runs every kernel, or those of the ops named, on each back end that this machine has, "
                   "and compares the bits with the golden digests.",
    .exit_status = "The exit status is 0 if all agree, and 1 if not.",
    .operands = {.choice = op_name},
    .examples = {{"samebits doctor", "Test a new installation"},
                 {"samebits doctor resize_backward", "Test one op"}},
    .run = doctor};
