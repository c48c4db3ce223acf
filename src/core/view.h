/* A checked tensor, by value, so that it can be passed to a GPU kernel. */
#ifndef SB_CORE_VIEW_H
#define SB_CORE_VIEW_H

#include <samebits/status.h>
#include <samebits/tensor.h>

#include "core/base.h"

/* Far above any real tensor's count or span, and low enough that sums of byte offsets cannot overflow. */
#define SB_MAX_EXTENT ((int64_t)1 << 55)

typedef enum { SB_FLOAT32, SB_BFLOAT16, SB_FLOAT16, SB_FLOAT64, SB_INT32, SB_INT64, SB_OTHER_TYPE } sb_type;

typedef struct {
    char *data;
    sb_device device; /* pinned host memory counts as the CPU's */
    sb_dtype dtype;
    sb_type type;
    int element_size;
    int rank;
    int64_t count;
    int64_t shape[SB_MAX_RANK], stride[SB_MAX_RANK];
} sb_view;

SB_INLINE bool sb_is_float(sb_type type) {
    return type <= SB_FLOAT64;
}

SB_INLINE bool sb_is_index(sb_type type) {
    return type == SB_INT32 || type == SB_INT64;
}

/* For the named types; SB_OTHER_TYPE has no size of its own. */
SB_INLINE int sb_type_size(sb_type type) {
    return type == SB_BFLOAT16 || type == SB_FLOAT16 ? 2 : type == SB_FLOAT32 || type == SB_INT32 ? 4 : 8;
}

SB_INLINE int64_t sb_load_index(sb_type type, const void *data, int64_t offset) {
    return type == SB_INT64 ? ((const int64_t *)data)[offset] : ((const int32_t *)data)[offset];
}

/* True if neighbours along `dim` are neighbours in memory. */
SB_INLINE bool sb_is_dense_along(const sb_view *view, int dim) {
    return view->shape[dim] <= 1 || view->stride[dim] == 1;
}

sb_dtype sb_dtype_of(sb_type type);
/* SB_OTHER_TYPE if it is none of the named ones. */
sb_type sb_type_of(sb_dtype dtype);

/* The same elements under another shape, and row-major if `strides` is NULL. */
static inline sb_tensor sb_reshaped(sb_tensor tensor, int rank, const int64_t *shape,
                                    const int64_t *strides) {
    tensor.ndim = rank;
    tensor.shape = shape;
    tensor.strides = strides;
    return tensor;
}

/* `name` is the argument's name, for messages. */
sb_status sb_view_input(const char *name, const sb_tensor *tensor, sb_view *view);

/* Also refuses a view in which two elements may share an address. */
sb_status sb_view_output(const char *name, const sb_tensor *tensor, sb_view *view);

/* Refuses an input that is on another device than the output, or may share memory with it. */
sb_status sb_check_beside(const char *name, const sb_view *input, const sb_view *output);

sb_status sb_check_same_dtype(const char *name, const sb_view *input, const sb_view *output);
sb_status sb_check_float(const char *name, const sb_view *view);

#endif
