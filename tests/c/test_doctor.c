/* The self-test must fail when a kernel is broken. */
#include <string.h>

#include "check.h"
#include "cli/commands.h"
#include "core/gpu.h"
#include "ops/resize/problem.h"
#include "ops/selftest/trial.h"

extern sb_op sb_resize_backward_op;
static sb_op *const op = &sb_resize_backward_op;

static const sb_view *result_of(const void *problem) {
    return &((const sb_resize_problem *)problem)->grad_input;
}

static sb_status off_by_one_bit(sb_call *call, const void *problem) {
    sb_status status = op->reference(call, problem);
    if (status == SB_OK && result_of(problem)->count > 0 && result_of(problem)->type == SB_FLOAT16)
        result_of(problem)->data[0] ^= 1;
    return status;
}

static sb_status overruns_its_workspace(sb_call *call, const void *problem) {
    sb_status status = op->reference(call, problem);
    if (status == SB_OK && call->workspace)
        call->workspace[call->workspace_size] = 0;
    return status;
}

static sb_status writes_nothing(sb_call *call, const void *problem) {
    (void)call, (void)problem;
    return SB_OK;
}

static bool passes(sb_device device) {
    sb_bits128 digest;
    return sb_run_golden_trials(op, device, SB_ISA_PORTABLE, &digest) == SB_OK &&
           memcmp(&digest, &op->golden, sizeof digest) == 0;
}

static int doctor_says(char *name) {
    return sb_doctor_command.run(&(sb_given){.operands = &name, .operand_count = 1});
}

int main(void) {
    const sb_device cpu = {SB_DEVICE_CPU, 0}, first_gpu = {SB_DEVICE_CUDA, 0};
    sb_kernel *sound = op->simd[SB_ISA_PORTABLE];
    CHECK(passes(cpu));
    op->simd[SB_ISA_PORTABLE] = writes_nothing;
    CHECK(!passes(cpu));
    op->simd[SB_ISA_PORTABLE] = overruns_its_workspace;
    CHECK(!passes(cpu) && strstr(sb_last_error(), "out of bounds"));
    op->simd[SB_ISA_PORTABLE] = off_by_one_bit;
    CHECK(doctor_says("resize_backward") == 1);
    CHECK(doctor_says("digest") == 0);
    CHECK(doctor_says("no_such_op") == 2);
    op->simd[SB_ISA_PORTABLE] = sound;

    const sb_gpu *gpu;
    if (sb_gpu_load(&gpu) == SB_OK) {
        CHECK(passes(first_gpu));
        op->cuda = writes_nothing;
        CHECK(doctor_says("resize_backward") == 1);
    }
    return check_summary();
}
