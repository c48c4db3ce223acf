#include <samebits/ops/scatter.h>

#include "bind/torch/kernels.h"
#include "bind/torch/launch.h"
#include "core/status.h"

typedef struct {
    const sb_tensor *table;
    sb_tensor rows, index;
    sb_scatter_reduction reduction;
} embedding_arguments;

/* Whether one stride steps through the first `dims` dimensions, in row-major order. */
static bool can_merge(const sb_tensor *tensor, int dims, int64_t *count, int64_t *stride) {
    bool is_even = true;
    *count = 1, *stride = 0;
    for (int dim = dims - 1; dim >= 0; dim--) {
        if (*count == 1)
            *stride = tensor->strides[dim];
        is_even &= tensor->shape[dim] == 1 || tensor->strides[dim] == *stride * *count;
        *count *= tensor->shape[dim];
    }
    return is_even;
}

static sb_status merge(sb_torch_tensor *tensor, int dims, int64_t *count, int64_t *stride) {
    if (!can_merge(&tensor->view, dims, count, stride)) {
        SB_TRY(sb_torch_make_dense(tensor, false));
        can_merge(&tensor->view, dims, count, stride);
    }
    return SB_OK;
}

static sb_status zero_rows(const sb_torch_tensor *table, int64_t first, int64_t count) {
    int64_t width = table->view.shape[1], length = count * width, stride = 1;
    void *rows;
    if (sb_torch.part_of(table->handle, 1, &length, &stride, first * width, &rows))
        return sb_fail(SB_SYSTEM_ERROR, "PyTorch could not view a tensor");
    int32_t failed = sb_torch.zero(rows);
    sb_torch.delete_tensor(rows);
    return failed ? sb_fail(SB_DEVICE_ERROR, "PyTorch could not fill a tensor") : SB_OK;
}

static sb_status launch(sb_context *context, const void *arguments) {
    const embedding_arguments *embedding = arguments;
    return sb_scatter_rows(context, embedding->table, &embedding->rows, &embedding->index, 0,
                           embedding->reduction, false, 1, SB_INDEX_ERROR);
}

static bool has_row_for_each(const sb_tensor *grad, const sb_tensor *indices) {
    bool fits = grad->ndim == indices->ndim + 1;
    for (int dim = 0; fits && dim < indices->ndim; dim++)
        fits = grad->shape[dim] == indices->shape[dim];
    return fits;
}

sb_status sb_torch_embedding(sb_torch_call *call) {
    sb_torch_tensor *grad = &call->arguments[0].tensor, *indices = &call->arguments[1].tensor;
    sb_torch_tensor *table = &call->results[0];
    int64_t weights = call->arguments[2].number.integer, padding_index = call->arguments[3].number.integer;
    if (!has_row_for_each(&grad->view, &indices->view) || padding_index >= weights)
        return sb_fail(SB_UNSUPPORTED, "the gradient or the padding index does not fit");
    int last = indices->view.ndim;
    sb_device device = grad->view.device;
    /* On the CPU, a copy costs less than folding strided rows an element at a time. */
    if (device.type == SB_DEVICE_CPU && grad->view.strides[last] != 1)
        SB_TRY(sb_torch_make_dense(grad, false));
    int64_t shape[2], strides[2], index_stride;
    SB_TRY(merge(indices, last, &shape[0], &index_stride));
    SB_TRY(merge(grad, last, &shape[0], &strides[0]));
    shape[1] = grad->view.shape[last];
    strides[1] = grad->view.strides[last];

    SB_TRY(sb_torch_allocate(device, grad->type, 2, (int64_t[]){weights, shape[1]}, false, table));
    SB_TRY(zero_rows(table, 0, weights));
    embedding_arguments embedding = {&table->view, sb_reshaped(grad->view, 2, shape, strides),
                                     sb_reshaped(indices->view, 1, shape, &index_stride),
                                     call->arguments[4].number.integer ? SB_SCATTER_MEAN : SB_SCATTER_SUM};
    SB_TRY(sb_torch_launch(device, "embedding", launch, &embedding));
    return padding_index >= 0 ? zero_rows(table, padding_index, 1) : SB_OK;
}
