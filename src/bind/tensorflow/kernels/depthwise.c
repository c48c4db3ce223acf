#include <string.h>

#include <samebits/ops/channels.h>

#include "bind/tensorflow/kernels/kernels.h"

enum { RANK = 4, MAX_OPTION = 1 << 30 };
enum { INPUT, OUTPUT, FILTER, TENSORS };

/* Where TensorFlow has the dimensions of our [images, channels, height, width]. */
static const int channels_first[RANK] = {0, 1, 2, 3}, channels_last[RANK] = {0, 3, 1, 2},
                 filter_order[RANK] = {2, 3, 0, 1};

typedef struct {
    int64_t shape[RANK], strides[RANK];
} geometry;

static sb_tensor permuted(sb_tensor tensor, const int *order, geometry *storage) {
    for (int dim = 0; dim < RANK; dim++) {
        sb_tensor inner = sb_reshaped(tensor, RANK - 1 - order[dim], tensor.shape + order[dim] + 1, NULL);
        storage->shape[dim] = tensor.shape[order[dim]];
        storage->strides[dim] = sb_tf_count(&inner);
    }
    return sb_reshaped(tensor, RANK, storage->shape, storage->strides);
}

static sb_status read_steps(const char *name, const sb_tf_list *list, const int *order, int64_t steps[2]) {
    if (list->length != RANK || list->items[order[0]] != 1 || list->items[order[1]] != 1)
        return sb_fail(SB_INVALID, "%s must have 4 numbers, with 1 for the batch and the channels", name);
    for (int axis = 0; axis < 2; axis++) {
        steps[axis] = list->items[order[2 + axis]];
        if (steps[axis] < 1 || steps[axis] > MAX_OPTION)
            return sb_fail(SB_INVALID, "%s must be from 1 to 2^30, not %lld", name, (long long)steps[axis]);
    }
    return SB_OK;
}

static sb_status read_explicit_padding(const sb_tf_list *list, const int *order, int64_t padding[4]) {
    if (list->length != 2 * RANK)
        return sb_fail(SB_INVALID, "explicit_paddings must have 8 numbers, not %d", list->length);
    for (int side = 0; side < 4; side++) {
        if (list->items[2 * order[side / 2] + side % 2] != 0)
            return sb_fail(SB_INVALID, "explicit_paddings must be 0 for the batch and the channels");
        padding[side] = list->items[2 * order[2 + side / 2] + side % 2];
        if (padding[side] < 0 || padding[side] > MAX_OPTION)
            return sb_fail(SB_INVALID, "explicit_paddings must be from 0 to 2^30");
    }
    return SB_OK;
}

/* As much as one output for each stride needs, with an odd pixel at the end. */
static void pad_to_same(int64_t inputs, int64_t taps, int64_t stride, int64_t dilation, int64_t padding[2]) {
    int64_t needed = (sb_ceil_div(inputs, stride) - 1) * stride + (taps - 1) * dilation + 1;
    int64_t total = sb_max(needed - inputs, 0);
    padding[0] = total / 2;
    padding[1] = total - padding[0];
}

static bool sizes_fit(const geometry *tensors, const int64_t *stride, const int64_t *dilation,
                      const int64_t *padding) {
    bool fit = true;
    for (int64_t axis = 0; axis < 2; axis++) {
        int64_t padded = tensors[INPUT].shape[2 + axis] + padding[2 * axis] + padding[2 * axis + 1];
        int64_t room = padded - (tensors[FILTER].shape[2 + axis] - 1) * dilation[axis];
        fit &= sb_ceil_div(sb_max(room, 0), stride[axis]) == tensors[OUTPUT].shape[2 + axis];
    }
    return fit;
}

sb_status sb_tf_depthwise_filter_grad(sb_tf_call *call) {
    const sb_tf_attributes *attributes = call->attributes;
    const int *order = sb_tf_is_channels_first(attributes) ? channels_first : channels_last;
    sb_tensor input, grad_output, grad_filter;
    int64_t sizes[RANK], stride[2], dilation[2], padding[4] = {0};
    SB_TRY(sb_tf_input(call, 0, "input", RANK, &input));
    SB_TRY(sb_tf_input_sizes(call, 1, "filter_sizes", RANK, sizes));
    SB_TRY(sb_tf_input(call, 2, "out_backprop", RANK, &grad_output));
    if (sizes[2] != input.shape[order[1]])
        return sb_fail(SB_INVALID, "the filter is for %lld channels, but input has %lld", (long long)sizes[2],
                       (long long)input.shape[order[1]]);
    SB_TRY(read_steps("strides", &attributes->strides, order, stride));
    SB_TRY(read_steps("dilations", &attributes->dilations, order, dilation));
    SB_TRY(sb_tf_output(call, 0, RANK, sizes, &grad_filter));
    if (sb_tf_count(&grad_filter) == 0 || sb_tf_count(&input) == 0) {
        sb_tf_fill_with_zeros(&grad_filter);
        return SB_OK;
    }
    geometry storage[TENSORS];
    input = permuted(input, order, &storage[INPUT]);
    grad_output = permuted(grad_output, order, &storage[OUTPUT]);
    grad_filter = permuted(grad_filter, filter_order, &storage[FILTER]);

    /* The gradient must be that of the forward pass that ran. On the CPU only oneDNN's dilates, and older
     * versions of the other ignore the attribute. With explicit padding the forward op may have been renamed
     * for oneDNN though this one was not, and only the sizes tell. */
    bool dilated = attributes->for_onednn;
    if (strcmp(attributes->padding, "EXPLICIT") == 0) {
        SB_TRY(read_explicit_padding(&attributes->explicit_paddings, order, padding));
        if (!dilated && dilation[0] * dilation[1] > 1) {
            dilated = sizes_fit(storage, stride, dilation, padding);
            if (dilated && sizes_fit(storage, stride, (const int64_t[]){1, 1}, padding) &&
                (sizes[0] - 1) * (dilation[0] - 1) + (sizes[1] - 1) * (dilation[1] - 1) > 0)
                return sb_fail(SB_INVALID,
                               "with these strides, dilations and explicit_paddings, nothing tells "
                               "whether the forward pass dilated: pad the input first");
        }
    }
    if (!dilated)
        dilation[0] = dilation[1] = 1;
    for (int64_t axis = 0; axis < 2 && strcmp(attributes->padding, "SAME") == 0; axis++)
        pad_to_same(input.shape[2 + axis], sizes[axis], stride[axis], dilation[axis], padding + 2 * axis);
    return sb_depthwise_filter_backward(&call->context, &grad_output, &input, &grad_filter, stride, dilation,
                                        padding);
}
