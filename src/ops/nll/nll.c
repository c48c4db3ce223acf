#include "core/status.h"
#include "core/tensor_list.h"
#include "ops/nll/problem.h"
#include "ops/op.h"

extern sb_op sb_nll_loss_op;

static bool has_one_for_each_sample(const sb_view *view, const sb_view *log_probs) {
    bool fits = view->rank == log_probs->rank - 1;
    for (int dim = 0; fits && dim < view->rank; dim++)
        fits = view->shape[dim] == log_probs->shape[dim + (dim > 0)];
    return fits;
}

sb_status sb_nll_loss(sb_context *context, const sb_tensor *log_probs, const sb_tensor *target,
                      const sb_tensor *class_weights, const sb_tensor *loss, const sb_tensor *total_weight,
                      sb_loss_reduction reduction, int64_t ignore_index, sb_index_policy policy) {
    sb_view input, indices, weights, output, total;
    const sb_listed_tensor list[] = {{"target", target, &indices, false, false},
                                     {"log_probs", log_probs, &input, false, false},
                                     {"class_weights", class_weights, &weights, false, true},
                                     {"loss", loss, &output, true, false},
                                     {"total_weight", total_weight, &total, true, true}};
    SB_TRY(sb_view_list(list, SB_COUNT_OF(list)));
    SB_TRY(sb_check_float("log_probs", &input));
    for (size_t i = 1; i < SB_COUNT_OF(list); i++)
        if (list[i].tensor && list[i].view->type != input.type)
            return sb_fail(SB_INVALID, "%s does not have the dtype of log_probs", list[i].name);
    int class_dim = input.rank > 1;
    if (input.rank == 0 || input.shape[class_dim] == 0)
        return sb_fail(SB_INVALID, "log_probs has no classes");
    if (!sb_is_index(indices.type) || !has_one_for_each_sample(&indices, &input))
        return sb_fail(SB_INVALID,
                       "target is not int32 or int64, in the shape of log_probs less its class axis");
    if (class_weights && (weights.rank != 1 || weights.count != input.shape[class_dim]))
        return sb_fail(SB_INVALID, "class_weights does not have one element for each class");
    if ((unsigned)reduction > SB_LOSS_SUM)
        return sb_fail(SB_INVALID, "%d is not a reduction", (int)reduction);
    if (reduction == SB_LOSS_NONE ? !has_one_for_each_sample(&output, &input) : output.rank != 0)
        return sb_fail(SB_INVALID, "loss is not %s",
                       reduction == SB_LOSS_NONE ? "in the target's shape" : "of no dimensions");
    if (total.rank != 0)
        return sb_fail(SB_INVALID, "total_weight is not of no dimensions");
    SB_TRY(sb_check_index_policy(context, input.device, policy));
    sb_nll_problem problem = {.type = input.type,
                              .index_type = indices.type,
                              .log_probs = input.data,
                              .target = indices.data,
                              .weights = weights.data,
                              .loss = output.data,
                              .total_weight = total.data,
                              .reads = {.size = {1}},
                              .writes = sb_walk_of(&output),
                              .samples = indices.count,
                              .classes = input.shape[class_dim],
                              .class_stride = input.stride[class_dim],
                              .weight_stride = weights.stride[0],
                              .ignore_index = ignore_index,
                              .reduction = reduction,
                              .policy = policy};
    for (int dim = 0; dim < indices.rank; dim++)
        sb_walk_append(&problem.reads, indices.shape[dim], input.stride[dim + (dim > 0)],
                       indices.stride[dim]);
    problem.reads.rank = (int)sb_max(problem.reads.rank, 1);
    return sb_dispatch(&sb_nll_loss_op, context, input.device, &problem);
}

static sb_status call_nll_loss(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_nll_loss(context, tensors[0], tensors[1], tensors[2], tensors[3], tensors[4],
                       (sb_loss_reduction)sb_boxed_int(arguments, 0), arguments->integers[1],
                       (sb_index_policy)sb_boxed_int(arguments, 2));
}

static sb_status reference(sb_call *call, const void *problem) {
    return sb_nll_on_cpu(call, problem, sb_tree_reference);
}

sb_kernel SB_EACH_ISA(sb_nll_loss_simd);
sb_sampler sb_nll_loss_sample;

sb_op sb_nll_loss_op = {
    .name = "nll_loss",
    .call = call_nll_loss,
    .reference = reference,
    .simd = SB_ISA_TABLE(sb_nll_loss_simd),
    .cuda_name = "sb_nll_loss_cuda",
    .draw_sample = sb_nll_loss_sample,
    .golden = {{0x826d56c0, 0xfb8495da, 0x0862361b, 0xf0d0345d}},
};
