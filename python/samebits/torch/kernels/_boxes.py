"""The backward passes of torchvision's `roi_align`, `roi_pool` and their position-sensitive forms."""

from __future__ import annotations

import math
import os
from typing import Any

import torch
from torch import Tensor

from samebits.torch.kernels._launcher import INDEX_ERROR, launch_or_raise
from samebits.torch.kernels._memory import fresh
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides, require

_STOCK_FLOATS = (torch.float32, torch.float16, torch.float64)


def _backward(
    op: str,
    blame: str,
    inputs: tuple[Tensor, ...],
    sizes: tuple[int, ...],
    integers: tuple[int, ...] = (),
    reals: tuple[float, ...] = (),
) -> Tensor:
    """`inputs` start with the gradient and the boxes. `sizes` are the bins' two, then the image's four."""
    grad, rois = inputs[:2]
    require(grad.dtype in _STOCK_FLOATS and rois.dtype == grad.dtype)
    require(grad.shape[2:] == sizes[:2] and min(sizes) >= 0)
    grad_input = fresh(grad.new_empty(sizes[2:]))
    launch_or_raise(op, (*inputs, grad_input), (*integers, INDEX_ERROR), reals, blame)
    return grad_input


def _as_forward_scales(rois: Tensor, scale: float) -> tuple[Tensor, float]:
    """On x86 the forward pass rounds a scaled corner before shifting it, which can change the sample count.

    Our kernel fuses the two steps, as the other forward passes do. A power of two needs no rounding.
    """
    if rois.is_cuda or rois.dtype == torch.float16 or math.frexp(scale)[0] == 0.5:
        return rois, scale
    if os.uname().machine != "x86_64":
        return rois, scale
    require(rois.shape[1:] == (5,))
    return rois * rois.new_tensor((1, scale, scale, scale, scale)), 1.0


def _roi_align(grad: Tensor, rois: Tensor, scale: float, *numbers: int) -> Tensor:
    sizes, (sampling_ratio, aligned) = numbers[:6], numbers[6:]
    rois, scale = _as_forward_scales(rois, scale) if aligned else (rois, scale)
    options = (sampling_ratio, aligned, False)
    return _backward("roi_align_backward", "roi_align", (grad, rois), sizes, options, (scale,))


def _ps_roi_align(grad: Tensor, rois: Tensor, _channels: Tensor, scale: float, *numbers: int) -> Tensor:
    sizes, options = (*numbers[:2], *numbers[3:]), (numbers[2], True, True)
    rois, scale = _as_forward_scales(rois, scale)
    return _backward("roi_align_backward", "ps_roi_align", (grad, rois), sizes, options, (scale,))


def _roi_pool(grad: Tensor, rois: Tensor, argmax: Tensor, _scale: float, *sizes: int) -> Tensor:
    require(argmax.dtype == torch.int32)
    return _backward("roi_pool_backward", "roi_pool", (grad, rois, argmax), sizes)


def _ps_roi_pool(grad: Tensor, rois: Tensor, _channels: Tensor, scale: float, *sizes: int) -> Tensor:
    return _backward("ps_roi_pool_backward", "ps_roi_pool", (grad, rois), sizes, (), (scale,))


def _native_roi_align(input: Tensor, rois: Tensor, *options: Any) -> Any:
    """The compiler traces this. It takes the dtypes that the Python form does, and the native op does not."""
    native = torch.ops.torchvision.roi_align
    if input.dtype == rois.dtype and input.dtype != torch.bfloat16:
        return native(input, rois, *options)
    wide = torch.float64 if input.dtype == torch.float64 else torch.float32
    return native(input.to(wide), rois.to(wide), *options).to(input.dtype)


def install(overrides: Overrides) -> None:
    kernels: dict[str, Any] = {
        "_roi_align_backward": _roi_align,
        "_ps_roi_align_backward": _ps_roi_align,
        "_roi_pool_backward": _roi_pool,
        "_ps_roi_pool_backward": _ps_roi_pool,
    }
    overrides.add_after_import("torchvision", kernels)

    # Under the deterministic flag, `roi_align` sends GPU tensors to a slow form in Python.
    def steer(module: Any) -> None:
        if "CUDA" in DEVICE_KEYS and hasattr(module, "_roi_align") and _has_gpu_kernel():
            overrides.patches.replace(module, "_roi_align", _native_roi_align)
            # It first asks whether that form can be compiled, by a function that the compiler cannot trace.
            if hasattr(module, "is_compile_supported"):
                overrides.patches.replace(module, "is_compile_supported", lambda device_type: True)

    overrides.patches.after_import("torchvision.ops.roi_align", steer)


def _has_gpu_kernel() -> bool:
    exists = hasattr(torch.ops.torchvision, "roi_align")
    return exists and torch._C._dispatch_has_kernel_for_dispatch_key("torchvision::roi_align", "CUDA")
