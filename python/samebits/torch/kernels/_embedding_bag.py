"""nn.EmbeddingBag. The forward pass of a maximum adds nothing, and stays stock's."""

from __future__ import annotations

from functools import partial

import torch
from torch import Tensor

from samebits.torch.kernels import _scatter
from samebits.torch.kernels._launcher import FLOATS, INDEX_DROP, INDEX_ERROR, launch
from samebits.torch.kernels._memory import fresh
from samebits.torch.kernels._overrides import Overrides, require
from samebits.torch.kernels._sparse import COO, CSR

# sb_bag_mode, and PyTorch's
_SUM, _MEAN, _MAX = range(3)
_BLAME = "embedding_bag"


def _forward(
    is_forward_only: bool,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    require(mode != _MAX and weight.dtype in FLOATS and weight.dim() == 2 and offsets.dim() == 1)
    bags, count = len(offsets) - include_last_offset, indices.numel()
    require(bags > 0)
    index_type = torch.promote_types(indices.dtype, offsets.dtype)
    # The other outputs have stock's sizes, which torch.compile counts on.
    on_gpu = weight.is_cuda
    size_count = len(offsets) if on_gpu or (is_forward_only and mode == _SUM) else bags
    is_plain_sum = (
        mode == _SUM and padding_idx < 0 and weight.dtype != torch.float64 and weight.stride(1) == 1
    )
    is_plain_sum &= per_sample_weights is None or per_sample_weights.stride() == (1,)
    lists_bags = on_gpu or not is_plain_sum

    output = weight.new_empty(bags, weight.shape[1])
    sizes = (weight.new_empty if size_count == bags else weight.new_zeros)(size_count, dtype=torch.int64)
    index_bags = weight.new_empty(count if lists_bags else 0, dtype=index_type)
    outputs = (
        output,
        sizes if size_count == bags else sizes[:bags],
        index_bags if lists_bags else None,
        None,
    )
    # On a GPU, stock ends the last bag with the indices, whatever the last offset says.
    inputs = (
        weight,
        indices,
        offsets[:bags] if on_gpu and include_last_offset else offsets,
        per_sample_weights,
    )
    launch("embedding_bag", outputs + inputs, (mode, padding_idx, INDEX_ERROR), (), _BLAME)
    sizes = sizes.to(index_type)
    return output, index_bags, sizes, sizes.new_empty(0) if on_gpu else sizes.clone()


def _backward(
    grad: Tensor,
    indices: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor:
    require(grad.dim() == 2 and bag_size.dim() == 1 and num_weights >= 0)
    bags, width = grad.shape
    if mode == _MAX:
        # An empty bag has -1 on a GPU, and 0 on the CPU.
        rows = (
            maximum_indices if grad.is_cuda else maximum_indices.masked_fill(bag_size[:bags, None] == 0, -1)
        )
        result = fresh(grad.new_empty(num_weights, width)).zero_()
        launch("scatter_elements", (result, grad, rows), (0, _scatter.SUM, True, INDEX_DROP), (1.0,))
        return result
    # Stock's CPU kernel repeats, and some versions divide by another index's count: a training keeps that.
    require(grad.is_cuda or not scale_grad_by_freq)
    result = fresh(grad.new_empty(num_weights, width))
    tensors = (
        result,
        grad,
        indices,
        offset2bag,
        bag_size[:bags] if mode == _MEAN else None,
        per_sample_weights,
    )
    launch("embedding_bag_backward", tensors, (scale_grad_by_freq, padding_idx, INDEX_ERROR), (), _BLAME)
    return result


def _weights_backward(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    mode: int,
    padding_idx: int = -1,
) -> Tensor:
    require(mode == _SUM and grad.dim() == 2 and offsets.dim() == 1)
    layout, rows = COO, offset2bag
    if offset2bag.numel() != indices.numel():
        layout, rows = CSR, offsets
        if len(offsets) == len(grad):
            rows = torch.cat((offsets, offsets.new_full((1,), indices.numel())))
    result = grad.new_empty(indices.numel())
    launch(
        "sampled_product",
        (result, rows, indices, grad.contiguous(), weight),
        (layout, INDEX_ERROR),
        (),
        _BLAME,
    )
    return result if padding_idx < 0 else result.masked_fill_(indices == padding_idx, 0)


def install(overrides: Overrides) -> None:
    overrides.add("_embedding_bag", partial(_forward, False))
    overrides.add("_embedding_bag_forward_only", partial(_forward, True))
    overrides.add("_embedding_bag_dense_backward", _backward)
    overrides.add("_embedding_bag_per_sample_weights_backward", _weights_backward)
