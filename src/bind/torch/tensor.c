#include "bind/torch/tensor.h"

#include "core/pages.h"
#include "core/status.h"

enum { TORCH_MAX_RANK = 64 };

static sb_status describe(sb_torch_tensor *tensor) {
    void *handle = tensor->handle;
    sb_tensor *view = &tensor->view;
    int64_t rank;
    int32_t dtype, device_type;
    bool is_defined;
    if (sb_torch.is_defined(handle, &is_defined) || !is_defined || sb_torch.data(handle, &view->data) ||
        sb_torch.rank(handle, &rank) || sb_torch.shape(handle, &view->shape) ||
        sb_torch.strides(handle, &view->strides) || sb_torch.dtype(handle, &dtype) ||
        sb_torch.device_type(handle, &device_type) || sb_torch.device_index(handle, &view->device.id))
        return sb_fail(SB_UNSUPPORTED, "a tensor has no memory of its own to read");
    if (device_type != SB_TORCH_CPU && device_type != SB_TORCH_CUDA)
        return sb_fail(SB_UNSUPPORTED, "a tensor is not on the CPU or a CUDA GPU");
    if (rank > TORCH_MAX_RANK)
        return sb_fail(SB_UNSUPPORTED, "a tensor has %lld dimensions", (long long)rank);
    view->ndim = (int32_t)rank;
    view->device.type = device_type == SB_TORCH_CUDA ? SB_DEVICE_CUDA : SB_DEVICE_CPU;
    tensor->type = SB_FLOAT32;
    while (tensor->type != SB_OTHER_TYPE && dtype != sb_torch.dtypes[tensor->type]())
        tensor->type++;
    view->dtype = sb_dtype_of(tensor->type);
    return SB_OK;
}

sb_status sb_torch_borrow(void *handle, sb_torch_tensor *tensor) {
    *tensor = (sb_torch_tensor){.handle = handle};
    SB_TRY(describe(tensor));
    if (tensor->type == SB_OTHER_TYPE)
        return sb_fail(SB_UNSUPPORTED, "a tensor is not float32, bfloat16, float16, float64, int32 or int64");
    return SB_OK;
}

void sb_torch_release(sb_torch_tensor *tensor) {
    if (tensor->is_owned)
        sb_torch.delete_tensor(tensor->handle);
    *tensor = (sb_torch_tensor){0};
}

/* The dimension that is at `place` in a layout's order, in which the last varies fastest. */
static int dim_at(int place, int rank, bool channels_last) {
    return !channels_last || place == 0 ? place : place == rank - 1 ? 1 : place + 1;
}

sb_status sb_torch_allocate(sb_device device, sb_type type, int rank, const int64_t *shape,
                            bool channels_last, sb_torch_tensor *tensor) {
    int64_t strides[TORCH_MAX_RANK], count = 1;
    for (int place = rank - 1; place >= 0; place--) {
        int dim = dim_at(place, rank, channels_last);
        strides[dim] = count;
        if (shape[dim] < 0 || __builtin_mul_overflow(count, sb_max(shape[dim], 1), &count))
            return sb_fail(SB_INVALID, "a tensor cannot have size %lld in dimension %d",
                           (long long)shape[dim], dim);
    }
    bool on_gpu = device.type == SB_DEVICE_CUDA;
    void *handle;
    /* The interface drops PyTorch's own exception. Libraries that shrink a batch look for these words. */
    if (sb_torch.empty(rank, shape, strides, sb_torch.dtypes[type](), on_gpu ? SB_TORCH_CUDA : SB_TORCH_CPU,
                       device.id, &handle))
        return sb_fail(SB_OUT_OF_MEMORY, "%s out of memory. Tried to allocate %lld %s",
                       on_gpu ? "CUDA" : "CPU", (long long)count,
                       type == SB_OTHER_TYPE ? "bytes" : "elements");
    *tensor = (sb_torch_tensor){.handle = handle, .is_owned = true};
    SB_TRY(describe(tensor));
    if (!on_gpu)
        sb_wish_for_huge_pages(tensor->view.data,
                               (size_t)count * (type == SB_OTHER_TYPE ? 1 : sb_type_size(type)));
    return SB_OK;
}

sb_status sb_torch_allocate_like(const sb_torch_tensor *like, bool channels_last, sb_torch_tensor *tensor) {
    const sb_tensor *view = &like->view;
    return sb_torch_allocate(view->device, like->type, view->ndim, view->shape, channels_last, tensor);
}

static bool is_dense(const sb_tensor *tensor, bool channels_last) {
    int64_t count = 1;
    for (int place = tensor->ndim - 1; place >= 0; place--) {
        int dim = dim_at(place, tensor->ndim, channels_last);
        if (tensor->shape[dim] > 1 && tensor->strides[dim] != count)
            return false;
        count *= tensor->shape[dim];
    }
    return true;
}

sb_status sb_torch_make_dense(sb_torch_tensor *tensor, bool channels_last) {
    if (is_dense(&tensor->view, channels_last))
        return SB_OK;
    sb_torch_tensor copy = {0};
    sb_status status = sb_torch_allocate_like(tensor, channels_last, &copy);
    if (status == SB_OK && sb_torch.copy(copy.handle, tensor->handle, false))
        status = sb_fail(SB_DEVICE_ERROR, "PyTorch could not copy a tensor");
    sb_torch_release(tensor);
    *tensor = copy;
    return status;
}

/* Strides that rise from the channels, through the axes from the last, to the batch. A tie is row-major. */
bool sb_torch_looks_channels_last(const sb_tensor *tensor) {
    if ((tensor->ndim != 4 && tensor->ndim != 5) || tensor->strides[1] == 0)
        return false;
    int64_t reach = 0;
    for (int place = tensor->ndim - 1; place >= 0; place--) {
        int dim = dim_at(place, tensor->ndim, true);
        if (tensor->shape[dim] == 0 || tensor->strides[dim] < reach ||
            (dim == 0 && reach == tensor->strides[1]))
            return false;
        reach = tensor->strides[dim] * tensor->shape[dim];
    }
    return true;
}
