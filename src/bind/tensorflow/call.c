#include "bind/tensorflow/call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* TensorFlow aborts on a shape that it cannot hold, so those never reach it. */
enum { MAX_TENSORFLOW_RANK = 254 };

struct sb_tf_block {
    struct sb_tf_block *next;
    max_align_t memory[];
};

void *sb_tf_scratch(sb_tf_call *call, int64_t count, size_t element_size) {
    size_t bytes = (size_t)count * element_size;
    struct sb_tf_block *block = malloc(sizeof *block + bytes);
    if (!block) {
        sb_set_error("cannot allocate %zu bytes of scratch memory", bytes);
        return NULL;
    }
    block->next = call->blocks;
    call->blocks = block;
    return block->memory;
}

void sb_tf_release(sb_tf_call *call) {
    while (call->blocks) {
        struct sb_tf_block *block = call->blocks;
        call->blocks = block->next;
        free(block);
    }
}

/* The kernel's context holds a reference of its own, which keeps the memory. */
static sb_tensor take(TF_Tensor *handle, int rank, const int64_t *shape) {
    sb_tensor tensor = {.data = sb_tf.TensorData(handle),
                        .device = {SB_DEVICE_CPU, 0},
                        .ndim = rank,
                        .dtype = sb_tf_dtype(sb_tf.TensorType(handle)),
                        .shape = shape};
    sb_tf.DeleteTensor(handle);
    return tensor;
}

sb_status sb_tf_input(sb_tf_call *call, int index, const char *name, int rank, sb_tensor *tensor) {
    TF_Tensor *handle;
    sb_tf.GetInput(call->tensorflow, index, &handle, call->status);
    SB_TRY(sb_tf_check(call->status));
    int dims = sb_tf.NumDims(handle);
    int64_t *shape = sb_tf_scratch(call, dims, sizeof *shape);
    for (int dim = 0; shape && dim < dims; dim++)
        shape[dim] = sb_tf.Dim(handle, dim);
    *tensor = take(handle, dims, shape);
    if (!shape)
        return SB_OUT_OF_MEMORY;
    if (rank != SB_TF_ANY_RANK && dims != rank)
        return sb_fail(SB_INVALID, "%s must be %d-dimensional, but has the shape %s", name, rank,
                       sb_tf_shape_of(tensor).text);
    return SB_OK;
}

sb_status sb_tf_input_sizes(sb_tf_call *call, int index, const char *name, int count, int64_t *sizes) {
    sb_tensor list;
    SB_TRY(sb_tf_input(call, index, name, 1, &list));
    if (list.shape[0] != count)
        return sb_fail(SB_INVALID, "%s must list %d sizes, not %lld", name, count, (long long)list.shape[0]);
    for (int i = 0; i < count; i++) {
        sizes[i] = sb_load_index(SB_INT32, list.data, i);
        if (sizes[i] < 0)
            return sb_fail(SB_INVALID, "%s lists the negative size %lld", name, (long long)sizes[i]);
    }
    return SB_OK;
}

static bool can_exist(const sb_tensor *tensor) {
    int64_t extent = 1;
    for (int dim = 0; dim < tensor->ndim; dim++)
        if (tensor->shape[dim] < 0 || __builtin_mul_overflow(extent, sb_max(tensor->shape[dim], 1), &extent))
            return false;
    return extent <= SB_MAX_EXTENT && tensor->ndim <= MAX_TENSORFLOW_RANK;
}

sb_status sb_tf_output(sb_tf_call *call, int index, int rank, const int64_t *shape, sb_tensor *tensor) {
    sb_tensor wanted = {.ndim = rank, .shape = shape};
    if (!can_exist(&wanted))
        return sb_fail(SB_INVALID, "the result cannot have the shape %s", sb_tf_shape_of(&wanted).text);
    TF_DataType type = sb_tf.ExpectedOutputDataType(call->tensorflow, index);
    size_t bytes = (size_t)sb_tf_count(&wanted) * (sb_tf_dtype(type).bits / 8);
    TF_Tensor *handle = sb_tf.AllocateOutput(call->tensorflow, index, type, shape, rank, bytes, call->status);
    SB_TRY(sb_tf_check(call->status));
    *tensor = take(handle, rank, shape);
    return SB_OK;
}

sb_status sb_tf_output_in_place(sb_tf_call *call, const sb_tensor *like, sb_tensor *tensor) {
    int count = sb_tf.NumInputs(call->tensorflow), forwarded;
    int *inputs = sb_tf_scratch(call, count, sizeof *inputs);
    if (!inputs)
        return SB_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++)
        inputs[i] = i;
    TF_Tensor *handle = sb_tf.ForwardInputOrAllocateOutput(call->tensorflow, inputs, count, 0, like->shape,
                                                           like->ndim, &forwarded, call->status);
    SB_TRY(sb_tf_check(call->status));
    *tensor = take(handle, like->ndim, like->shape);
    return SB_OK;
}

int64_t sb_tf_count(const sb_tensor *tensor) {
    /* Unsigned, since the sizes of an empty tensor may overflow on the way to 0. */
    uint64_t count = 1;
    for (int dim = 0; dim < tensor->ndim; dim++)
        count *= (uint64_t)tensor->shape[dim];
    return (int64_t)count;
}

bool sb_tf_same_shape(const sb_tensor *a, const sb_tensor *b) {
    return a->ndim == b->ndim && memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0;
}

void sb_tf_fill_with_zeros(const sb_tensor *tensor) {
    size_t bytes = (size_t)sb_tf_count(tensor) * (tensor->dtype.bits / 8);
    if (bytes)
        memset(tensor->data, 0, bytes);
}

sb_tf_shape_text sb_tf_shape_of(const sb_tensor *tensor) {
    enum { LONGEST_SIZE = sizeof ", -9223372036854775808", LONGEST_END = sizeof ", ...]" };
    sb_tf_shape_text shape = {"["};
    int used = 1, dim = 0, room = (int)sizeof shape.text;
    for (; dim < tensor->ndim && used + LONGEST_SIZE + LONGEST_END <= room; dim++)
        used += snprintf(shape.text + used, LONGEST_SIZE, "%s%lld", dim ? ", " : "",
                         (long long)tensor->shape[dim]);
    snprintf(shape.text + used, LONGEST_END, "%s", dim < tensor->ndim ? ", ...]" : "]");
    return shape;
}
