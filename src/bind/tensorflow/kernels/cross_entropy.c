/* Both of TensorFlow's ops give the loss and its gradient at once. */
#include <samebits/ops/cross_entropy.h>

#include "bind/tensorflow/kernels/kernels.h"
#include "numerics/real.h"

/* The planes of sb_cross_entropy's statistics. */
enum { TARGET_SUMS = 2, PLANES = 3 };

#define NO_IGNORED_INDEX INT64_MIN

static sb_status loss_and_gradient(sb_tf_call *call, const sb_tensor *logits, const sb_tensor *labels) {
    sb_tensor loss, backprop;
    SB_TRY(sb_tf_output(call, 0, 1, logits->shape, &loss));
    SB_TRY(sb_tf_output(call, 1, 2, logits->shape, &backprop));
    if (sb_tf_count(logits) == 0) {
        sb_tf_fill_with_zeros(&loss);
        return SB_OK;
    }
    sb_type working = sb_working_type(sb_tf_type(logits));
    int64_t samples = logits->shape[0], length = PLANES * samples + 1;
    sb_tensor statistics = sb_reshaped(loss, 1, &length, NULL);
    statistics.dtype = sb_dtype_of(working);
    statistics.data = sb_tf_scratch(call, length, (size_t)sb_type_size(working));
    if (!statistics.data)
        return SB_OUT_OF_MEMORY;
    SB_TRY(sb_cross_entropy(&call->context, logits, labels, NULL, &loss, &statistics, SB_LOSS_NONE,
                            NO_IGNORED_INDEX, 0, SB_INDEX_ERROR));

    /* TensorFlow's gradient is softmax - labels even where the labels do not sum to 1, and a training must
     * learn what it did. The same ones serve as the loss's gradient. */
    sb_tensor ones = sb_reshaped(statistics, 1, &samples, NULL);
    ones.byte_offset = (uint64_t)(TARGET_SUMS * samples * sb_type_size(working));
    for (int64_t i = 0; i < samples; i++)
        sb_real_store(working, statistics.data, TARGET_SUMS * samples + i, 1);
    return sb_cross_entropy_backward(&call->context, logits, labels, NULL, &ones, &statistics, &backprop,
                                     NULL, SB_LOSS_NONE, NO_IGNORED_INDEX, 0, SB_INDEX_ERROR);
}

/* The size along one dimension of a matrix, for a tensor that may lack leading ones. */
static int64_t matrix_size(const sb_tensor *tensor, int dim) {
    return dim + tensor->ndim < 2 ? 1 : tensor->shape[dim + tensor->ndim - 2];
}

static sb_tensor broadcast(sb_tensor tensor, const int64_t shape[2], int64_t strides[2]) {
    strides[0] = matrix_size(&tensor, 0) == 1 ? 0 : matrix_size(&tensor, 1);
    strides[1] = matrix_size(&tensor, 1) == 1 ? 0 : 1;
    return sb_reshaped(tensor, 2, shape, strides);
}

sb_status sb_tf_cross_entropy(sb_tf_call *call) {
    sb_tensor logits, labels;
    int64_t shape[2], strides[2][2];
    SB_TRY(sb_tf_input(call, 0, "logits", SB_TF_ANY_RANK, &logits));
    SB_TRY(sb_tf_input(call, 1, "labels", SB_TF_ANY_RANK, &labels));
    bool fit = sb_max(logits.ndim, labels.ndim) == 2;
    for (int dim = 0; fit && dim < 2; dim++) {
        int64_t own = matrix_size(&logits, dim), other = matrix_size(&labels, dim);
        fit = own == other || own == 1 || other == 1;
        shape[dim] = own == 1 ? other : own;
    }
    if (!fit)
        return sb_fail(SB_INVALID, "logits and labels must broadcast to [batch, classes], but are %s and %s",
                       sb_tf_shape_of(&logits).text, sb_tf_shape_of(&labels).text);
    logits = broadcast(logits, shape, strides[0]);
    labels = broadcast(labels, shape, strides[1]);
    return loss_and_gradient(call, &logits, &labels);
}

sb_status sb_tf_sparse_cross_entropy(sb_tf_call *call) {
    sb_tensor logits, labels;
    SB_TRY(sb_tf_input(call, 0, "logits", 2, &logits));
    SB_TRY(sb_tf_input(call, 1, "labels", 1, &labels));
    long long samples = logits.shape[0], classes = logits.shape[1];
    if (labels.shape[0] != samples)
        return sb_fail(SB_INVALID, "there are %lld labels for %lld rows of logits",
                       (long long)labels.shape[0], samples);
    if (classes == 0)
        return sb_fail(SB_INVALID, "logits must have at least one class");
    sb_type type = sb_tf_type(&labels);
    for (long long i = 0; i < samples; i++) {
        long long label = sb_load_index(type, labels.data, i);
        if (label < 0 || label >= classes)
            return sb_fail(SB_INVALID, "labels[%lld] is %lld, which is outside the valid range of [0, %lld)",
                           i, label, classes);
    }
    return loss_and_gradient(call, &logits, &labels);
}
