#include "core/status.h"
#include "core/tensor_list.h"
#include "ops/cross_entropy/problem.h"
#include "ops/op.h"

extern sb_op sb_cross_entropy_op, sb_cross_entropy_backward_op;

/* In the order of the public functions. */
enum { LOGITS, TARGET, WEIGHTS, LOSS, STATISTICS, GRAD_LOGITS, GRAD_TARGET, TENSOR_COUNT };

static int class_dim(const sb_view *logits) {
    return logits->rank > 1;
}

static sb_status check_like_logits(const sb_listed_tensor *given, const sb_view *logits) {
    if (given->view->rank != logits->rank ||
        memcmp(given->view->shape, logits->shape, sizeof logits->shape) != 0)
        return sb_fail(SB_INVALID, "%s does not have the shape of the logits", given->name);
    return SB_OK;
}

static sb_status check_one_for_each_sample(const sb_listed_tensor *given, const sb_view *logits) {
    bool fits = given->view->rank == logits->rank - 1;
    for (int dim = 0; fits && dim < given->view->rank; dim++)
        fits = given->view->shape[dim] == logits->shape[dim + (dim > 0)];
    if (!fits)
        return sb_fail(SB_INVALID, "%s does not have the shape of the logits less their class axis",
                       given->name);
    return SB_OK;
}

static sb_status check_list(const sb_listed_tensor *given, sb_type type, int64_t length) {
    const sb_view *view = given->view;
    if (given->tensor &&
        (view->type != type || view->rank != 1 || view->count != length || !sb_is_dense_along(view, 0)))
        return sb_fail(SB_INVALID, "%s is not a contiguous %s[%lld]", given->name,
                       type == SB_FLOAT64 ? "float64" : "float32", (long long)length);
    return SB_OK;
}

static sb_status check_precision(const sb_listed_tensor *given, sb_type type) {
    if (given->view->type != type && given->view->type != sb_working_type(type))
        return sb_fail(SB_INVALID, "%s has neither the dtype of the logits nor the working one", given->name);
    return SB_OK;
}

static sb_status check_tensors(const sb_listed_tensor *arguments, const sb_ce_problem *problem) {
    const sb_view *logits = arguments[LOGITS].view;
    if (problem->has_probabilities) {
        SB_TRY(check_precision(&arguments[TARGET], logits->type));
        SB_TRY(check_like_logits(&arguments[TARGET], logits));
    } else {
        SB_TRY(check_one_for_each_sample(&arguments[TARGET], logits));
    }
    SB_TRY(check_list(&arguments[WEIGHTS], sb_working_type(logits->type), problem->classes));
    SB_TRY(check_list(&arguments[STATISTICS], sb_working_type(logits->type),
                      SB_CE_DIVISOR * problem->samples + 1));
    SB_TRY(check_precision(&arguments[LOSS], logits->type));
    if (problem->reduction == SB_LOSS_NONE)
        SB_TRY(check_one_for_each_sample(&arguments[LOSS], logits));
    else if (arguments[LOSS].view->rank != 0)
        return sb_fail(SB_INVALID, "%s has dimensions, but a sum or a mean has none", arguments[LOSS].name);
    if (arguments[GRAD_TARGET].tensor && !problem->has_probabilities)
        return sb_fail(SB_INVALID, "class indices have no gradient");
    for (int of = LOGITS; of <= TARGET; of++) {
        const sb_listed_tensor *gradient = &arguments[GRAD_LOGITS + of];
        if (gradient->tensor) {
            SB_TRY(sb_check_same_dtype(arguments[of].name, arguments[of].view, gradient->view));
            SB_TRY(check_like_logits(gradient, logits));
        }
    }
    return SB_OK;
}

/* The stride of a tensor, with or without a class axis, along one of the logits' sample dimensions. */
static int64_t sample_stride(const sb_view *view, const sb_view *logits, int dim) {
    return view->stride[view->rank == logits->rank || dim == 0 ? dim : dim - 1];
}

static void describe_operands(const sb_listed_tensor *arguments, sb_ce_problem *problem) {
    const sb_view *logits = arguments[LOGITS].view;
    sb_ce_operand *operands[] = {&problem->logits, &problem->target, &problem->loss, &problem->grad_logits,
                                 &problem->grad_target};
    const sb_view *views[] = {logits, arguments[TARGET].view, arguments[LOSS].view,
                              arguments[GRAD_LOGITS].view, arguments[GRAD_TARGET].view};
    for (size_t i = 0; i < SB_COUNT_OF(views); i++) {
        *operands[i] = (sb_ce_operand){.data = views[i]->data, .type = views[i]->type};
        if (views[i]->rank == logits->rank)
            operands[i]->class_stride = problem->classes == 1 ? 1 : views[i]->stride[class_dim(logits)];
    }
    problem->size[0] = 1;
    for (int dim = logits->rank - 1; dim >= 0 && problem->samples > 0; dim--) {
        if (dim == class_dim(logits) || logits->shape[dim] == 1)
            continue;
        int last = problem->rank - 1;
        bool merges = last >= 0;
        for (size_t i = 0; merges && i < SB_COUNT_OF(views); i++)
            merges = sample_stride(views[i], logits, dim) == operands[i]->stride[last] * problem->size[last];
        if (merges) {
            problem->size[last] *= logits->shape[dim];
            continue;
        }
        for (size_t i = 0; i < SB_COUNT_OF(views); i++)
            operands[i]->stride[problem->rank] = sample_stride(views[i], logits, dim);
        problem->size[problem->rank++] = logits->shape[dim];
    }
    problem->rank = (int)sb_max(problem->rank, 1);
}

/* `problem` comes with the options filled in. */
static sb_status run(sb_op *op, sb_context *context, const sb_listed_tensor *arguments,
                     sb_ce_problem *problem) {
    const sb_view *logits = arguments[LOGITS].view;
    SB_TRY(sb_view_list(arguments, TENSOR_COUNT));
    SB_TRY(sb_check_float("logits", logits));
    if (logits->rank == 0 || logits->shape[class_dim(logits)] == 0)
        return sb_fail(SB_INVALID, "the logits have no classes");
    if ((unsigned)problem->reduction > SB_LOSS_SUM)
        return sb_fail(SB_INVALID, "%d is not a reduction", (int)problem->reduction);
    if (!(problem->label_smoothing >= 0 && problem->label_smoothing <= 1))
        return sb_fail(SB_INVALID, "label_smoothing is %g, not from 0 to 1", problem->label_smoothing);
    problem->classes = logits->shape[class_dim(logits)];
    problem->samples = logits->count / problem->classes;
    problem->blocks = sb_tree_blocks(problem->classes);
    problem->has_probabilities = !sb_is_index(arguments[TARGET].view->type);
    problem->is_spread = problem->has_probabilities || problem->label_smoothing > 0;
    if (problem->has_probabilities && problem->policy == SB_INDEX_ERROR)
        problem->policy = SB_INDEX_DROP; /* which needs no status word */
    SB_TRY(sb_check_index_policy(context, logits->device, problem->policy));
    SB_TRY(check_tensors(arguments, problem));
    problem->weights = arguments[WEIGHTS].view->data;
    problem->statistics = arguments[STATISTICS].view->data;
    describe_operands(arguments, problem);
    return sb_dispatch(op, context, logits->device, problem);
}

sb_status sb_cross_entropy(sb_context *context, const sb_tensor *logits, const sb_tensor *target,
                           const sb_tensor *class_weights, const sb_tensor *loss, const sb_tensor *statistics,
                           sb_loss_reduction reduction, int64_t ignore_index, double label_smoothing,
                           sb_index_policy policy) {
    sb_view views[TENSOR_COUNT];
    const sb_listed_tensor arguments[TENSOR_COUNT] = {
        {"logits", logits, &views[LOGITS], false, false},
        {"target", target, &views[TARGET], false, false},
        {"class_weights", class_weights, &views[WEIGHTS], false, true},
        {"loss", loss, &views[LOSS], true, false},
        {"statistics", statistics, &views[STATISTICS], true, true},
        {"grad_logits", NULL, &views[GRAD_LOGITS], true, true},
        {"grad_target", NULL, &views[GRAD_TARGET], true, true}};
    sb_ce_problem problem = {.reduction = reduction,
                             .policy = policy,
                             .ignore_index = ignore_index,
                             .label_smoothing = label_smoothing};
    return run(&sb_cross_entropy_op, context, arguments, &problem);
}

sb_status sb_cross_entropy_backward(sb_context *context, const sb_tensor *logits, const sb_tensor *target,
                                    const sb_tensor *class_weights, const sb_tensor *grad_loss,
                                    const sb_tensor *statistics, const sb_tensor *grad_logits,
                                    const sb_tensor *grad_target, sb_loss_reduction reduction,
                                    int64_t ignore_index, double label_smoothing, sb_index_policy policy) {
    sb_view views[TENSOR_COUNT];
    const sb_listed_tensor arguments[TENSOR_COUNT] = {
        {"logits", logits, &views[LOGITS], false, false},
        {"target", target, &views[TARGET], false, false},
        {"class_weights", class_weights, &views[WEIGHTS], false, true},
        {"grad_loss", grad_loss, &views[LOSS], false, false},
        {"statistics", statistics, &views[STATISTICS], false, false},
        {"grad_logits", grad_logits, &views[GRAD_LOGITS], true, false},
        {"grad_target", grad_target, &views[GRAD_TARGET], true, true}};
    sb_ce_problem problem = {.reduction = reduction,
                             .policy = policy,
                             .ignore_index = ignore_index,
                             .label_smoothing = label_smoothing};
    return run(&sb_cross_entropy_backward_op, context, arguments, &problem);
}

static sb_status call_forward(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_cross_entropy(context, tensors[LOGITS], tensors[TARGET], tensors[WEIGHTS], tensors[LOSS],
                            tensors[STATISTICS], (sb_loss_reduction)sb_boxed_int(arguments, 0),
                            arguments->integers[1], arguments->reals[0],
                            (sb_index_policy)sb_boxed_int(arguments, 2));
}

static sb_status call_backward(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_cross_entropy_backward(
        context, tensors[LOGITS], tensors[TARGET], tensors[WEIGHTS], tensors[LOSS], tensors[STATISTICS],
        tensors[GRAD_LOGITS], tensors[GRAD_TARGET], (sb_loss_reduction)sb_boxed_int(arguments, 0),
        arguments->integers[1], arguments->reals[0], (sb_index_policy)sb_boxed_int(arguments, 2));
}

sb_kernel sb_cross_entropy_reference, SB_EACH_ISA(sb_cross_entropy_simd);
sb_kernel sb_cross_entropy_backward_reference, SB_EACH_ISA(sb_cross_entropy_backward_simd);
sb_sampler sb_cross_entropy_sample, sb_cross_entropy_backward_sample;

sb_op sb_cross_entropy_op = {
    .name = "cross_entropy",
    .call = call_forward,
    .reference = sb_cross_entropy_reference,
    .simd = SB_ISA_TABLE(sb_cross_entropy_simd),
    .cuda_name = "sb_cross_entropy_cuda",
    .draw_sample = sb_cross_entropy_sample,
    .golden = {{0x1a0708ab, 0xb248caec, 0x25e44ded, 0xe3c48006}},
};

sb_op sb_cross_entropy_backward_op = {
    .name = "cross_entropy_backward",
    .call = call_backward,
    .reference = sb_cross_entropy_backward_reference,
    .simd = SB_ISA_TABLE(sb_cross_entropy_backward_simd),
    .cuda_name = "sb_cross_entropy_backward_cuda",
    .draw_sample = sb_cross_entropy_backward_sample,
    .golden = {{0x19b60239, 0x45dbc9a0, 0xc513c95c, 0x4f232c9a}},
};
