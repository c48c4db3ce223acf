#include "core/status.h"
#include "core/tensor_list.h"
#include "ops/ctc/problem.h"
#include "ops/op.h"

extern sb_op sb_ctc_loss_op, sb_ctc_loss_backward_op;

/* In the order of the public functions. */
enum { LOG_PROBS, TARGETS, INPUT_LENGTHS, TARGET_LENGTHS, LOSS, RESULT };

static sb_status check_inputs(const sb_listed_tensor *list, int64_t longest_target, int64_t blank) {
    const sb_view *log_probs = list[LOG_PROBS].view, *targets = list[TARGETS].view;
    SB_TRY(sb_check_float("log_probs", log_probs));
    if (log_probs->rank != 3)
        return sb_fail(SB_INVALID, "log_probs is not [frames, batch, classes]");
    int64_t batch = log_probs->shape[1], classes = log_probs->shape[2];
    for (int i = TARGETS; i <= TARGET_LENGTHS; i++) {
        if (!sb_is_index(list[i].view->type))
            return sb_fail(SB_INVALID, "%s is not int32 or int64", list[i].name);
        if (i != TARGETS && (list[i].view->rank != 1 || list[i].view->count != batch))
            return sb_fail(SB_INVALID, "%s does not have one element for each of %lld samples", list[i].name,
                           (long long)batch);
    }
    if (targets->rank != 1 && (targets->rank != 2 || targets->shape[0] != batch))
        return sb_fail(SB_INVALID, "targets has neither one dimension nor a row for each sample");
    if (blank < 0 || blank >= classes)
        return sb_fail(SB_INVALID, "the blank is %lld, but there are %lld classes", (long long)blank,
                       (long long)classes);
    if (longest_target < 0)
        return sb_fail(SB_INVALID, "longest_target is %lld", (long long)longest_target);
    if (longest_target >= SB_CTC_MOST_PAIRS || log_probs->shape[0] > 1 << 30 || classes > 1 << 30)
        return sb_fail(SB_UNSUPPORTED, "there are over 2^30 frames or classes, or 2^20 labels or more");
    if ((double)batch * ((double)log_probs->shape[0] + 1) * ((double)longest_target + 1) >
        (double)SB_MAX_EXTENT)
        return sb_fail(SB_INVALID, "the states of all frames are too many to be in memory");
    return SB_OK;
}

static sb_status check_outputs(const sb_listed_tensor *list, const sb_ctc_problem *problem) {
    const sb_view *loss = &problem->loss, *result = &problem->result;
    if ((unsigned)problem->reduction > SB_LOSS_SUM)
        return sb_fail(SB_INVALID, "%d is not a reduction", (int)problem->reduction);
    if (problem->reduction == SB_LOSS_NONE ? loss->rank != 1 || loss->count != problem->batch
                                           : loss->rank != 0)
        return sb_fail(SB_INVALID, "%s is not %s", list[LOSS].name,
                       problem->reduction == SB_LOSS_NONE ? "[batch]" : "of no dimensions");
    for (int i = LOSS; i <= RESULT; i++)
        if (list[i].tensor && list[i].view->type != problem->log_probs.type)
            return sb_fail(SB_INVALID, "%s does not have the dtype of log_probs", list[i].name);
    const int64_t states[] = {problem->batch, problem->frames, 2 * problem->longest + 1};
    const int64_t *shape = problem->is_backward ? problem->log_probs.shape : states;
    if (list[RESULT].tensor && (result->rank != 3 || memcmp(result->shape, shape, sizeof states) != 0))
        return sb_fail(SB_INVALID, "%s is not [%lld, %lld, %lld]", list[RESULT].name, (long long)shape[0],
                       (long long)shape[1], (long long)shape[2]);
    return SB_OK;
}

static sb_status run(bool is_backward, sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    const int64_t *integers = arguments->integers;
    sb_ctc_problem problem = {.is_backward = is_backward,
                              .reduction = (sb_loss_reduction)sb_boxed_int(arguments, 2),
                              .zero_infinity = integers[3],
                              .policy = (sb_index_policy)sb_boxed_int(arguments, 4)};
    const sb_listed_tensor list[] = {
        {"log_probs", tensors[LOG_PROBS], &problem.log_probs, false, false},
        {"targets", tensors[TARGETS], &problem.targets, false, false},
        {"input_lengths", tensors[INPUT_LENGTHS], &problem.input_lengths, false, false},
        {"target_lengths", tensors[TARGET_LENGTHS], &problem.target_lengths, false, false},
        {is_backward ? "grad_loss" : "loss", tensors[LOSS], &problem.loss, !is_backward, false},
        {is_backward ? "grad_logits" : "log_alpha", tensors[RESULT], &problem.result, true, !is_backward}};
    SB_TRY(sb_view_list(list, SB_COUNT_OF(list)));
    SB_TRY(check_inputs(list, integers[0], integers[1]));
    problem.frames = (int)problem.log_probs.shape[0];
    problem.batch = problem.log_probs.shape[1];
    problem.classes = (int)problem.log_probs.shape[2];
    problem.longest = (int)integers[0];
    problem.blank = (int)integers[1];
    SB_TRY(check_outputs(list, &problem));
    SB_TRY(sb_check_index_policy(context, problem.log_probs.device, problem.policy));
    return sb_dispatch(is_backward ? &sb_ctc_loss_backward_op : &sb_ctc_loss_op, context,
                       problem.log_probs.device, &problem);
}

static sb_status call_forward(sb_context *context, const sb_arguments *arguments) {
    return run(false, context, arguments);
}

static sb_status call_backward(sb_context *context, const sb_arguments *arguments) {
    return run(true, context, arguments);
}

sb_status sb_ctc_loss(sb_context *context, const sb_tensor *log_probs, const sb_tensor *targets,
                      const sb_tensor *input_lengths, const sb_tensor *target_lengths, const sb_tensor *loss,
                      const sb_tensor *log_alpha, int64_t longest_target, int64_t blank,
                      sb_loss_reduction reduction, bool zero_infinity, sb_index_policy policy) {
    sb_arguments arguments = {.tensors = {log_probs, targets, input_lengths, target_lengths, loss, log_alpha},
                              .integers = {longest_target, blank, reduction, zero_infinity, policy}};
    return call_forward(context, &arguments);
}

sb_status sb_ctc_loss_backward(sb_context *context, const sb_tensor *log_probs, const sb_tensor *targets,
                               const sb_tensor *input_lengths, const sb_tensor *target_lengths,
                               const sb_tensor *grad_loss, const sb_tensor *grad_logits,
                               int64_t longest_target, int64_t blank, sb_loss_reduction reduction,
                               bool zero_infinity, sb_index_policy policy) {
    sb_arguments arguments = {
        .tensors = {log_probs, targets, input_lengths, target_lengths, grad_loss, grad_logits},
        .integers = {longest_target, blank, reduction, zero_infinity, policy}};
    return call_backward(context, &arguments);
}

/* Each kernel serves both passes. */
sb_kernel sb_ctc_reference, SB_EACH_ISA(sb_ctc_simd);
sb_sampler sb_ctc_loss_sample, sb_ctc_loss_backward_sample;

sb_op sb_ctc_loss_op = {
    .name = "ctc_loss",
    .call = call_forward,
    .reference = sb_ctc_reference,
    .simd = SB_ISA_TABLE(sb_ctc_simd),
    .cuda_name = "sb_ctc_cuda",
    .draw_sample = sb_ctc_loss_sample,
    .golden = {{0x10de8006, 0x37e17e5e, 0x8a6c09f8, 0xd99108c7}},
};

sb_op sb_ctc_loss_backward_op = {
    .name = "ctc_loss_backward",
    .call = call_backward,
    .reference = sb_ctc_reference,
    .simd = SB_ISA_TABLE(sb_ctc_simd),
    .cuda_name = "sb_ctc_cuda",
    .draw_sample = sb_ctc_loss_backward_sample,
    .golden = {{0x6469964b, 0xd28dd7bb, 0xa477b504, 0x1e08c2c1}},
};
