#include "bind/tensorflow/tap.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bind/tensorflow/api.h"

#define OP_NAME "SamebitsTap"

enum { MAX_DIMS = 64 };

typedef struct {
    int64_t site;
    int32_t count;
    char slots[];
} tap;

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static sb_tapped *first, **end = &first;

static void lock(void) {
    pthread_mutex_lock(&log_lock);
}

static void unlock(void) {
    pthread_mutex_unlock(&log_lock);
}

static void begin_child(void) {
    first = NULL, end = &first;
    unlock();
}

sb_tapped *sb_take_tapped(void) {
    lock();
    sb_tapped *taken = first;
    first = NULL, end = &first;
    unlock();
    return taken;
}

static bool is_fine(const TF_Status *status) {
    return sb_tf.GetCode(status) == TF_OK;
}

static void *create(TF_OpKernelConstruction *construction) {
    TF_Status *status = sb_tf.NewStatus();
    int32_t unused, count = 0;
    sb_tf.OpKernelConstruction_GetAttrSize(construction, "slots", &unused, &count, status);
    tap *self = is_fine(status) ? calloc(1, sizeof *self + (size_t)count) : NULL;
    if (self) {
        self->count = count;
        sb_tf.OpKernelConstruction_GetAttrString(construction, "slots", self->slots, (size_t)count, status);
        if (is_fine(status))
            sb_tf.OpKernelConstruction_GetAttrInt64(construction, "site", &self->site, status);
    } else if (is_fine(status)) {
        sb_tf.SetStatus(status, TF_RESOURCE_EXHAUSTED, "samebits: out of memory");
    }
    if (!is_fine(status))
        sb_tf.OpKernelConstruction_Failure(construction, status);
    sb_tf.DeleteStatus(status);
    return self;
}

static sb_snapshot snapshot_of(const TF_Tensor *tensor) {
    int64_t shape[MAX_DIMS];
    sb_tensor view = {.data = sb_tf.TensorData(tensor),
                      .device = {SB_DEVICE_CPU, 0},
                      .ndim = sb_tf.NumDims(tensor),
                      .dtype = sb_tf_dtype(sb_tf.TensorType(tensor)),
                      .shape = shape};
    for (int dim = 0; dim < view.ndim && dim < MAX_DIMS; dim++)
        shape[dim] = sb_tf.Dim(tensor, dim);
    return sb_take_snapshot(view.ndim <= MAX_DIMS ? &view : NULL);
}

static void give_token(TF_OpKernelContext *context, int at, sb_bits128 digest, TF_Status *status) {
    TF_Tensor *token = sb_tf.AllocateOutput(context, at, TF_INT64, (int64_t[]){2}, 1, sizeof digest, status);
    if (is_fine(status))
        memcpy(sb_tf.TensorData(token), &digest, sizeof digest);
    sb_tf.DeleteTensor(token);
}

static void pass_on(TF_OpKernelContext *context, int at, char slot, sb_tapped *tapped, TF_Status *status) {
    TF_Tensor *tensor = NULL;
    sb_tf.GetInput(context, at, &tensor, status);
    if (!is_fine(status))
        return;
    sb_snapshot *value = &tapped->values[tapped->input_count + tapped->output_count];
    if (slot == SB_TAP_TOKEN && sb_tf.TensorByteSize(tensor) == sizeof value->digest) {
        value->flags = SB_VALUE_DIGESTED;
        memcpy(&value->digest, sb_tf.TensorData(tensor), sizeof value->digest);
    } else {
        *value = snapshot_of(tensor);
    }
    ++*(slot == SB_TAP_OUTPUT ? &tapped->output_count : &tapped->input_count);
    sb_tf.SetOutput(context, at, tensor, status);
    sb_tf.DeleteTensor(tensor);
}

static void compute(void *kernel, TF_OpKernelContext *context) {
    const tap *self = kernel;
    TF_Status *status = sb_tf.NewStatus();
    sb_tapped *tapped = calloc(1, sizeof *tapped + (size_t)self->count * sizeof(sb_snapshot));
    if (!tapped)
        sb_tf.SetStatus(status, TF_RESOURCE_EXHAUSTED, "samebits: out of memory");
    else if (self->count != sb_tf.NumInputs(context))
        sb_tf.SetStatus(status, TF_INVALID_ARGUMENT, "samebits: a tap needs a slot for each tensor");
    for (int at = 0; tapped && at < self->count && is_fine(status); at++) {
        if (self->slots[at] == SB_TAP_NEW_TOKEN && tapped->output_count)
            give_token(context, at, tapped->values[tapped->input_count + tapped->output_count - 1].digest,
                       status);
        else
            pass_on(context, at, self->slots[at], tapped, status);
    }
    if (tapped && is_fine(status)) {
        tapped->site = self->site;
        lock();
        *end = tapped, end = &tapped->next;
        unlock();
    } else {
        sb_tf.OpKernelContext_Failure(context, status);
        free(tapped);
    }
    sb_tf.DeleteStatus(status);
}

static void keep_shapes(TF_ShapeInferenceContext *context, TF_Status *status) {
    TF_ShapeHandle *shape = sb_tf.NewShapeHandle();
    for (int at = 0; at < sb_tf.ShapeInferenceContextNumInputs(context) && is_fine(status); at++) {
        sb_tf.ShapeInferenceContextGetInput(context, at, shape, status);
        if (is_fine(status))
            sb_tf.ShapeInferenceContextSetOutput(context, at, shape, status);
    }
    sb_tf.DeleteShapeHandle(shape);
}

sb_status sb_register_tap(void) {
    static bool is_registered;
    if (is_registered)
        return SB_OK;
    SB_TRY(sb_tf_load());
    TF_OpDefinitionBuilder *op = sb_tf.NewOpDefinitionBuilder(OP_NAME);
    sb_tf.OpDefinitionBuilderAddInput(op, "input: T");
    sb_tf.OpDefinitionBuilderAddOutput(op, "output: T");
    sb_tf.OpDefinitionBuilderAddAttr(op, "T: list(type)");
    sb_tf.OpDefinitionBuilderAddAttr(op, "site: int");
    sb_tf.OpDefinitionBuilderAddAttr(op, "slots: string");
    sb_tf.OpDefinitionBuilderSetShapeInferenceFunction(op, keep_shapes);
    TF_Status *status = sb_tf.NewStatus();
    sb_tf.RegisterOpDefinition(op, status);
    if (is_fine(status))
        sb_tf.RegisterKernelBuilder(OP_NAME, sb_tf.NewKernelBuilder(OP_NAME, "CPU", create, compute, free),
                                    status);
    sb_status result = sb_tf_check(status);
    sb_tf.DeleteStatus(status);
    if ((is_registered = result == SB_OK))
        pthread_atfork(lock, unlock, begin_child);
    return result;
}
