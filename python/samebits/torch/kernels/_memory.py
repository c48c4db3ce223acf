"""Memory for results that can be large. core/pages.h says why it matters."""

from __future__ import annotations

import torch

from samebits import _kernels

_LARGE = _kernels.WORTH_HUGE_PAGES


def fresh(tensor: torch.Tensor) -> torch.Tensor:
    """Returns `tensor`, which was just allocated and has not been written."""
    if tensor.nbytes >= _LARGE and tensor.is_cpu:
        _kernels.wish_for_huge_pages(tensor.data_ptr(), tensor.nbytes)
    return tensor


def copy_of(tensor: torch.Tensor, layout: torch.memory_format = torch.preserve_format) -> torch.Tensor:
    if tensor.nbytes >= _LARGE and tensor.is_cpu:
        return fresh(torch.empty_like(tensor, memory_format=layout)).copy_(tensor)
    return tensor.clone(memory_format=layout)
