#include "bind/torch/planes.h"

#include "core/status.h"

static void view_as_batch(const sb_tensor *tensor, int axes, sb_torch_batch *batch) {
    int rank = SB_TORCH_LEADING_DIMS + axes, missing = rank - tensor->ndim;
    for (int dim = 0; dim < rank; dim++) {
        batch->shape[dim] = dim < missing ? 1 : tensor->shape[dim - missing];
        batch->strides[dim] = dim < missing ? 0 : tensor->strides[dim - missing];
    }
    batch->view = *tensor;
    batch->view.ndim = rank;
    batch->view.shape = batch->shape;
    batch->view.strides = batch->strides;
}

sb_status sb_torch_prepare_planes(sb_torch_call *call, int axes, bool follows_layout,
                                  sb_torch_tensor *indices, sb_torch_planes *planes) {
    sb_torch_tensor *grad = &call->arguments[0].tensor, *input = &call->arguments[1].tensor;
    int rank = input->view.ndim;
    if (rank <= axes || rank > SB_TORCH_LEADING_DIMS + axes || input->view.shape[rank - axes - 1] == 0)
        return sb_fail(SB_UNSUPPORTED, "the input has no channels, or the wrong number of dimensions");
    if (grad->view.ndim != rank || (indices && indices->view.ndim != rank))
        return sb_fail(SB_UNSUPPORTED, "the tensors differ in their number of dimensions");
    bool channels_last = follows_layout && sb_torch_looks_channels_last(&input->view);
    SB_TRY(sb_torch_allocate_like(input, channels_last, &call->results[0]));
    view_as_batch(&call->results[0].view, axes, &planes->result);
    SB_TRY(sb_torch_make_dense(grad, channels_last));
    view_as_batch(&grad->view, axes, &planes->grad);
    if (indices) {
        SB_TRY(sb_torch_make_dense(indices, channels_last));
        view_as_batch(&indices->view, axes, &planes->indices);
    }
    return SB_OK;
}
