"""The backward pass of torchvision's `deform_conv2d`. The products with the filters are PyTorch's own."""

from __future__ import annotations

import torch
from torch import Tensor

from samebits.torch.kernels._launcher import FLOATS, launch
from samebits.torch.kernels._overrides import Overrides, require

# The batch is taken in slices. Scratch memory is a little over three times a slice's columns, so those are
# held to the size of the tensors that come in, within these bounds.
FEWEST_SLICE_ELEMENTS, MOST_SLICE_ELEMENTS = 1 << 22, 1 << 26


def _backward(
    grad: Tensor, input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, *options: int
) -> tuple[Tensor, ...]:
    *window, groups, offset_groups, use_mask = options
    require(grad.dim() == input.dim() == weight.dim() == offset.dim() == 4 and input.dtype in FLOATS)
    require(all(other.dtype == input.dtype and other.device == input.device for other in (grad, weight)))
    batch, filters, height, width = grad.shape
    channels, taps = input.shape[1], weight.shape[2] * weight.shape[3]
    require(weight.numel() > 0 and groups > 0 and filters % groups == 0 and height * width > 0)
    require(weight.shape[0] == filters and weight.shape[1] * groups == channels)
    require(offset.shape[1] == 2 * taps * offset_groups)
    require(all(other.shape[:1] == (batch,) for other in (input, offset, mask if use_mask else input)))

    grad_input, grad_offset = input.new_empty(input.shape), offset.new_empty(offset.shape)
    grad_mask = mask.new_empty(mask.shape) if use_mask else mask.new_zeros(mask.shape)
    matrices = weight.reshape(groups, filters // groups, -1)
    grad_matrices = matrices.new_zeros(matrices.shape)
    elements = max(input.numel() + offset.numel() + grad.numel() // 2, FEWEST_SLICE_ELEMENTS)
    step = max(min(elements, MOST_SLICE_ELEMENTS) // (channels * taps * height * width), 1)
    masks = (mask, grad_mask) if use_mask else (None, None)
    by_entry = (input, offset, masks[0], grad_input, grad_offset, masks[1])
    for first in range(0, batch, step):
        part = slice(first, first + step)
        grads = grad[part].transpose(0, 1).reshape(groups, filters // groups, -1).contiguous()
        # The products are in place, which keeps autocast out of them.
        flat_grad, flat = (input.new_empty(groups, matrices.shape[2], grads.shape[2]) for _ in range(2))
        torch.bmm(matrices.mT, grads, out=flat_grad)
        grad_columns, columns = (
            each.view(channels, taps, -1, height, width).movedim(2, 0) for each in (flat_grad, flat)
        )
        tensors = (grad_columns, *(each if each is None else each[part] for each in by_entry), columns)
        launch("deform_unfold_backward", tensors, (*weight.shape[2:], *window))
        grad_matrices.baddbmm_(grads, flat.mT)
    grad_bias = bias.new_ones(bias.shape) * grad.contiguous().sum((0, 2, 3))
    return grad_input, grad_matrices.view(weight.shape), grad_offset, grad_mask, grad_bias


def install(overrides: Overrides) -> None:
    overrides.add_after_import("torchvision", {"_deform_conv2d_backward": _backward})
