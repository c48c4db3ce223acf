/* One call of a kernel: its tensors as ours. They are row-major, of any rank, and last until it returns. */
#ifndef SB_BIND_TENSORFLOW_CALL_H
#define SB_BIND_TENSORFLOW_CALL_H

#include <samebits/context.h>

#include "bind/tensorflow/attributes.h"
#include "core/status.h"

typedef struct {
    TF_OpKernelContext *tensorflow;
    TF_Status *status;
    const sb_tf_attributes *attributes;
    sb_context context;
    struct sb_tf_block *blocks;
} sb_tf_call;

typedef sb_status sb_tf_kernel(sb_tf_call *call);

enum { SB_TF_ANY_RANK = -1 };

/* Memory that sb_tf_release frees. NULL, with a message, stands for SB_OUT_OF_MEMORY. */
void *sb_tf_scratch(sb_tf_call *call, int64_t count, size_t element_size);
void sb_tf_release(sb_tf_call *call);

/* `name` is the argument's, for messages. */
sb_status sb_tf_input(sb_tf_call *call, int index, const char *name, int rank, sb_tensor *tensor);

/* An int32 input that lists `count` sizes. */
sb_status sb_tf_input_sizes(sb_tf_call *call, int index, const char *name, int count, int64_t *sizes);

/* The tensor keeps `shape`, and has the dtype that the node declares. */
sb_status sb_tf_output(sb_tf_call *call, int index, int rank, const int64_t *shape, sb_tensor *tensor);

/* Output 0, with the shape of `like`, in the memory of any input that nothing else will read. */
sb_status sb_tf_output_in_place(sb_tf_call *call, const sb_tensor *like, sb_tensor *tensor);

int64_t sb_tf_count(const sb_tensor *tensor);
bool sb_tf_same_shape(const sb_tensor *a, const sb_tensor *b);
void sb_tf_fill_with_zeros(const sb_tensor *tensor);

static inline sb_type sb_tf_type(const sb_tensor *tensor) {
    return sb_type_of(tensor->dtype);
}

/* A shape as text, for messages. */
typedef struct {
    char text[96];
} sb_tf_shape_text;
sb_tf_shape_text sb_tf_shape_of(const sb_tensor *tensor);

#endif
