#include "core/view.h"

#include <stdlib.h>

#include "core/status.h"

static const sb_dtype named_dtypes[] = {
    [SB_FLOAT32] = {SB_CODE_FLOAT, 32, 1}, [SB_BFLOAT16] = {SB_CODE_BFLOAT, 16, 1},
    [SB_FLOAT16] = {SB_CODE_FLOAT, 16, 1}, [SB_FLOAT64] = {SB_CODE_FLOAT, 64, 1},
    [SB_INT32] = {SB_CODE_INT, 32, 1},     [SB_INT64] = {SB_CODE_INT, 64, 1},
    [SB_OTHER_TYPE] = {SB_CODE_UINT, 8, 1}};

sb_dtype sb_dtype_of(sb_type type) {
    return named_dtypes[type];
}

static bool same_dtype(sb_dtype a, sb_dtype b) {
    return a.code == b.code && a.bits == b.bits;
}

sb_type sb_type_of(sb_dtype dtype) {
    sb_type type = SB_FLOAT32;
    while (type != SB_OTHER_TYPE && !same_dtype(dtype, named_dtypes[type]))
        type++;
    return type;
}

static sb_status read_dtype(const char *name, sb_dtype dtype, sb_view *view) {
    if (dtype.lanes != 1 || dtype.bits < 8 || (dtype.bits & (dtype.bits - 1)))
        return sb_fail(SB_UNSUPPORTED, "%s has elements of %d x %d bits", name, dtype.lanes, dtype.bits);
    view->dtype = dtype;
    view->element_size = dtype.bits / 8;
    view->type = sb_type_of(dtype);
    return SB_OK;
}

static sb_status read_device(const char *name, sb_device device, sb_view *view) {
    if (device.type == SB_DEVICE_CUDA)
        view->device = device;
    else if (device.type == SB_DEVICE_CPU || device.type == SB_DEVICE_CUDA_HOST)
        view->device = (sb_device){SB_DEVICE_CPU, 0};
    else
        return sb_fail(SB_UNSUPPORTED, "%s is on DLPack device type %d, not a CPU or a CUDA GPU", name,
                       device.type);
    return SB_OK;
}

static bool product_fits(int64_t a, int64_t b) {
    int64_t product;
    return !__builtin_mul_overflow(a, b, &product) && product <= SB_MAX_EXTENT && product >= -SB_MAX_EXTENT;
}

static sb_status read_geometry(const char *name, const sb_tensor *tensor, sb_view *view) {
    if (tensor->ndim < 0 || (tensor->ndim > 0 && !tensor->shape))
        return sb_fail(SB_INVALID, "%s has no shape", name);
    if (tensor->ndim > SB_MAX_RANK)
        return sb_fail(SB_UNSUPPORTED, "%s has %d dimensions; the limit is %d", name, tensor->ndim,
                       SB_MAX_RANK);
    view->rank = tensor->ndim;
    int64_t dense_stride = 1;
    bool empty = false;
    for (int dim = view->rank - 1; dim >= 0; dim--) {
        int64_t size = tensor->shape[dim];
        int64_t stride = size <= 1 ? 0 : tensor->strides ? tensor->strides[dim] : dense_stride;
        if (size < 0)
            return sb_fail(SB_INVALID, "%s has a negative size in dimension %d", name, dim);
        if (!product_fits(size, dense_stride) || !product_fits(size, stride))
            return sb_fail(SB_INVALID, "%s is too large to be in memory", name);
        view->shape[dim] = size;
        view->stride[dim] = stride;
        dense_stride *= sb_max(size, 1);
        empty |= size == 0;
    }
    view->count = empty ? 0 : dense_stride;
    return SB_OK;
}

sb_status sb_view_input(const char *name, const sb_tensor *tensor, sb_view *view) {
    *view = (sb_view){0};
    if (!tensor)
        return sb_fail(SB_INVALID, "%s is missing", name);
    SB_TRY(read_dtype(name, tensor->dtype, view));
    SB_TRY(read_device(name, tensor->device, view));
    SB_TRY(read_geometry(name, tensor, view));
    if (view->count == 0)
        return SB_OK;
    if (!tensor->data)
        return sb_fail(SB_INVALID, "%s has no data", name);
    if (tensor->byte_offset > (uint64_t)SB_MAX_EXTENT)
        return sb_fail(SB_INVALID, "%s has a byte offset that is negative, or too large to be in memory",
                       name);
    view->data = (char *)tensor->data + tensor->byte_offset;
    if ((uintptr_t)view->data % (uintptr_t)sb_min(view->element_size, 8))
        return sb_fail(SB_UNSUPPORTED, "%s is not aligned to its element size", name);
    return SB_OK;
}

/* No two elements coincide if each stride steps over all that the smaller strides reach. */
static bool may_overlap_itself(const sb_view *view) {
    for (int dim = 0; dim < view->rank; dim++) {
        int64_t step = llabs(view->stride[dim]), reach = 0;
        for (int other = 0; other < view->rank; other++)
            if (other != dim && llabs(view->stride[other]) <= step)
                reach += llabs(view->stride[other]) * (view->shape[other] - 1);
        if (view->shape[dim] > 1 && step <= reach)
            return true;
    }
    return false;
}

sb_status sb_view_output(const char *name, const sb_tensor *tensor, sb_view *view) {
    SB_TRY(sb_view_input(name, tensor, view));
    if (view->count > 0 && may_overlap_itself(view))
        return sb_fail(SB_INVALID, "elements of %s may share an address, so it cannot be written", name);
    return SB_OK;
}

typedef struct {
    uintptr_t begin, end;
} address_range;

static address_range addresses_of(const sb_view *view) {
    address_range range = {(uintptr_t)view->data, (uintptr_t)view->data + (uintptr_t)view->element_size};
    for (int dim = 0; dim < view->rank; dim++) {
        int64_t reach = view->stride[dim] * (view->shape[dim] - 1) * view->element_size;
        *(reach < 0 ? &range.begin : &range.end) += (uintptr_t)reach;
    }
    return range;
}

sb_status sb_check_beside(const char *name, const sb_view *input, const sb_view *output) {
    if (input->device.type != output->device.type || input->device.id != output->device.id)
        return sb_fail(SB_INVALID, "%s is not on the output's device", name);
    if (input->count == 0 || output->count == 0)
        return SB_OK;
    address_range read = addresses_of(input), written = addresses_of(output);
    if (read.begin < written.end && written.begin < read.end)
        return sb_fail(SB_INVALID, "%s may share memory with the output", name);
    return SB_OK;
}

sb_status sb_check_same_dtype(const char *name, const sb_view *input, const sb_view *output) {
    if (!same_dtype(input->dtype, output->dtype))
        return sb_fail(SB_INVALID, "%s does not have the output's dtype", name);
    return SB_OK;
}

sb_status sb_check_float(const char *name, const sb_view *view) {
    if (!sb_is_float(view->type))
        return sb_fail(SB_UNSUPPORTED, "%s is not float32, bfloat16, float16 or float64", name);
    return SB_OK;
}
