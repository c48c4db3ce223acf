"""The backward passes of pooling that race on a GPU, whose overrides are in C, and max-unpooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from samebits.torch.kernels import _scatter
from samebits.torch.kernels._launcher import FLOATS, INDEX_ERROR, launch_or_raise
from samebits.torch.kernels._memory import fresh
from samebits.torch.kernels._native import add_native, add_native_out
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides, require

Sizes = Sequence[int]
_WITH_OUT_FORMS = (
    "avg_pool3d_backward",
    "max_pool3d_with_indices_backward",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d_backward",
    "fractional_max_pool2d_backward",
    "fractional_max_pool3d_backward",
)


def _layout_of(input: Tensor) -> torch.memory_format:
    """The layout that stock's kernels take a batch of images to have."""
    is_last = input.dim() == 4 and input.stride(1) <= input.stride(3)
    is_last = is_last and torch.ops.aten.is_strides_like_format(input, torch.channels_last)
    return torch.channels_last if is_last else torch.contiguous_format


def _unpool(axes: int, input: Tensor, indices: Tensor, output_size: Sizes, *windows: Sizes) -> Tensor:
    """A scatter within each channel. `windows` are a stride and a padding, which change nothing."""
    # Stock cannot name what is wrong: under its deterministic flag it refuses before it looks.
    for is_met, need in (
        (axes < input.dim() <= axes + 2, f"an input of {axes + 1} or {axes + 2} dimensions"),
        (0 not in input.shape[1:], "an input in which only the first dimension may be empty"),
        (indices.dtype == torch.int64 and indices.shape == input.shape, "int64 indices of the input's shape"),
        (all(len(sizes) == axes for sizes in (output_size, *windows)), f"{axes} numbers in each list"),
        (not windows or all(step > 0 for step in windows[0]), "positive strides"),
    ):
        if not is_met:
            raise RuntimeError(f"samebits: max_unpool{axes}d needs {need}")
    require(input.dtype in FLOATS or (input.is_cuda and not input.is_complex() and input.dtype != torch.bool))
    layout = _layout_of(input) if input.is_cpu and axes == 2 else torch.contiguous_format
    shape = (*input.shape[:-axes], *output_size)
    result = fresh(torch.empty(shape, dtype=input.dtype, device=input.device, memory_format=layout)).zero_()
    planes = tuple(tensor.flatten(-axes) for tensor in (result, input, indices))
    options = (input.dim() - axes, _scatter.ASSIGN, True, INDEX_ERROR)
    launch_or_raise("scatter_elements", planes, options, (1.0,), "max_unpool")
    return result


def _native_max_pool(stock: Callable[..., Any], input: Tensor, *args: Any, **kwargs: Any) -> Any:
    native: Any = torch._C._nn
    is_ours = input.is_cuda and "CUDA" in DEVICE_KEYS and input.dtype in FLOATS
    return (native.max_pool3d_with_indices if is_ours else stock)(input, *args, **kwargs)


def install(overrides: Overrides) -> None:
    for axes in (2, 3):
        overrides.add(f"max_unpool{axes}d", partial(_unpool, axes))
        overrides.add_out(f"max_unpool{axes}d.out", partial(_unpool, axes))
        add_native(overrides, f"_adaptive_avg_pool{axes}d_backward")  # Its `out` form calls it.
    add_native_out(overrides, "adaptive_avg_pool3d_backward", "_adaptive_avg_pool3d_backward")
    for name in _WITH_OUT_FORMS:
        add_native_out(overrides, name)
        add_native(overrides, name)

    # Under its deterministic flag, later PyTorch sends a GPU's `max_pool3d` to this slow decomposition.
    def steer(decompositions: object) -> None:
        if hasattr(decompositions, "max_pool3d_with_indices"):
            overrides.patches.wrap(decompositions, "max_pool3d_with_indices", _native_max_pool)

    overrides.patches.after_import("torch._decomp.decompositions", steer)
