#include <string.h>

#include <samebits/ops/channels.h>

#include "bind/tensorflow/kernels/kernels.h"

/* A tensor of any rank as images, positions and channels, which leaves the order of its sums as it is. */
typedef struct {
    int64_t shape[3];
    int channel_axis;
} planes;

static planes planes_of(const sb_tf_call *call, const sb_tensor *tensor) {
    bool first = sb_tf_is_channels_first(call->attributes);
    sb_tensor image = sb_reshaped(*tensor, tensor->ndim - 2, tensor->shape + 1 + first, NULL);
    int64_t images = tensor->shape[0], positions = sb_tf_count(&image);
    return first ? (planes){{images, tensor->shape[1], positions}, 1}
                 : (planes){{images, positions, tensor->shape[tensor->ndim - 1]}, 2};
}

sb_status sb_tf_bias_grad(sb_tf_call *call) {
    sb_tensor grad_output, grad_bias;
    SB_TRY(sb_tf_input(call, 0, "out_backprop", SB_TF_ANY_RANK, &grad_output));
    if (grad_output.ndim < 2)
        return sb_fail(SB_INVALID, "out_backprop needs at least 2 dimensions, but has the shape %s",
                       sb_tf_shape_of(&grad_output).text);
    planes all = planes_of(call, &grad_output);
    SB_TRY(sb_tf_output(call, 0, 1, &all.shape[all.channel_axis], &grad_bias));
    grad_output = sb_reshaped(grad_output, 3, all.shape, NULL);
    return sb_bias_backward(&call->context, &grad_output, &grad_bias, all.channel_axis);
}

static sb_status check_norm_images(const sb_tf_call *call, const sb_tensor *grad_y, const sb_tensor *x) {
    static const char *const formats[] = {"NHWC", "NCHW", "NDHWC", "NCDHW"};
    bool known = false;
    for (size_t i = 0; i < SB_COUNT_OF(formats); i++)
        known |= strcmp(call->attributes->data_format, formats[i]) == 0;
    if (!known)
        return sb_fail(SB_INVALID, "%s is not a data_format", call->attributes->data_format);
    if (x->ndim != 4 && x->ndim != 5)
        return sb_fail(SB_INVALID, "x must have 4 or 5 dimensions, but has the shape %s",
                       sb_tf_shape_of(x).text);
    if (!sb_tf_same_shape(grad_y, x))
        return sb_fail(SB_INVALID, "y_backprop has the shape %s, but x has %s", sb_tf_shape_of(grad_y).text,
                       sb_tf_shape_of(x).text);
    return SB_OK;
}

static sb_status input_for_each_channel(sb_tf_call *call, int index, const char *name, int64_t channels,
                                        sb_tensor *tensor) {
    SB_TRY(sb_tf_input(call, index, name, 1, tensor));
    if (tensor->shape[0] != channels)
        return sb_fail(SB_INVALID, "%s has %lld values for %lld channels", name, (long long)tensor->shape[0],
                       (long long)channels);
    return SB_OK;
}

/* On the CPU, with oneDNN or without, the forward pass leaves the mean and the biased variance. */
sb_status sb_tf_batch_norm_grad(sb_tf_call *call) {
    sb_tensor grad_y, x, scale, mean, variance, grad_x, grad_scale, grad_offset, placeholder;
    SB_TRY(sb_tf_input(call, 0, "y_backprop", SB_TF_ANY_RANK, &grad_y));
    SB_TRY(sb_tf_input(call, 1, "x", SB_TF_ANY_RANK, &x));
    SB_TRY(check_norm_images(call, &grad_y, &x));
    planes all = planes_of(call, &x);
    const int64_t channels = all.shape[all.channel_axis], none = 0;
    SB_TRY(input_for_each_channel(call, 2, "scale", channels, &scale));
    SB_TRY(input_for_each_channel(call, 3, "reserve_space_1, the mean,", channels, &mean));
    SB_TRY(input_for_each_channel(call, 4, "reserve_space_2, the variance,", channels, &variance));
    SB_TRY(sb_tf_output(call, 0, x.ndim, x.shape, &grad_x));
    SB_TRY(sb_tf_output(call, 1, 1, &channels, &grad_scale));
    SB_TRY(sb_tf_output(call, 2, 1, &channels, &grad_offset));
    SB_TRY(sb_tf_output(call, 3, 1, &none, &placeholder));
    SB_TRY(sb_tf_output(call, 4, 1, &none, &placeholder));
    if (sb_tf_count(&x) == 0) {
        /* The statistics of an empty batch are NaN, and must not reach the weights. */
        sb_tf_fill_with_zeros(&grad_scale);
        sb_tf_fill_with_zeros(&grad_offset);
        return SB_OK;
    }
    grad_y = sb_reshaped(grad_y, 3, all.shape, NULL);
    x = sb_reshaped(x, 3, all.shape, NULL);
    grad_x = sb_reshaped(grad_x, 3, all.shape, NULL);
    return sb_batch_norm_backward(&call->context, &grad_y, &x, &scale, &mean, &variance, NULL, &grad_x,
                                  &grad_scale, &grad_offset, all.channel_axis, call->attributes->is_training,
                                  call->attributes->epsilon);
}
