"""The backward pass of `torch.nn.functional.interpolate`. The overrides themselves are in C."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from samebits import _kernels
from samebits.torch._compiler import never_compiled
from samebits.torch.kernels._native import add_native_out, register_native
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides


def _nearest_on_cpu(stock: Any) -> Callable[..., Any]:
    """One of the CPU's forward kernels ignores the scale factor of an axis that stays or doubles in size.

    The input's layout chooses the kernel, and the backward pass cannot see that. So such a factor is dropped
    here, before autograd saves it.
    """

    @never_compiled
    def kernel(keys: object, input: torch.Tensor, sizes: list[int], *scales: float | None) -> Any:
        if any(scale and scale % 1 for scale in scales) and input.dim() == len(sizes) + 2:
            layout = torch.channels_last if len(sizes) == 2 else torch.channels_last_3d
            is_small = len(sizes) == 2 and sum(sizes) <= 128
            if is_small or (input.shape[1] > 3 and input.is_contiguous(memory_format=layout)):
                axes = zip(scales, input.shape[2:], sizes, strict=False)
                scales = tuple(None if new in (old, 2 * old) else scale for scale, old, new in axes)
        return stock.call_boxed(keys, input, sizes, *scales)

    return kernel


def _is_ours(input: torch.Tensor) -> bool:
    return input.is_cuda and "CUDA" in DEVICE_KEYS


def _native_linear(stock: Callable[..., Any], input: torch.Tensor, *args: Any) -> Any:
    if not _is_ours(input) or input.dim() < 4:
        return stock(input, *args)
    native: Any = torch._C._nn
    return (native.upsample_bilinear2d if input.dim() == 4 else native.upsample_trilinear3d)(input, *args)


def _native_cubic(stock: Callable[..., Any], input: torch.Tensor, *args: Any) -> Any:
    native: Any = torch._C._nn
    return (native.upsample_bicubic2d if _is_ours(input) else stock)(input, *args)


def install(overrides: Overrides) -> None:
    for name in _kernels.torch_op_names():
        if "upsample_" in name:
            add_native_out(overrides, name)
            register_native(overrides, name)
    for name in ("upsample_nearest2d", "upsample_nearest3d"):
        forward = torch.library.get_kernel(f"aten::{name}", "AutogradCPU")
        overrides.register(name, "AutogradCPU", _nearest_on_cpu(forward))

    # Under its deterministic flag, `interpolate` sends GPU tensors to these slow decompositions.
    def steer(decompositions: object) -> None:
        overrides.patches.wrap(decompositions, "_upsample_linear_vec", _native_linear)
        overrides.patches.wrap(decompositions, "upsample_bicubic2d_vec", _native_cubic)

    overrides.patches.after_import("torch._decomp.decompositions", steer)
