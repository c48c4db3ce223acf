"""The backward passes of `torch.nn.functional.grid_sample`, and of cuDNN's affine grid."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from samebits.torch._compiler import never_compiled
from samebits.torch.kernels._native import add_native
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides

_LINEAR, _ZEROS = 0, 0


@never_compiled
def _cudnn_backward(keys: object, input: Tensor, grid: Tensor, grad_output: Tensor) -> Any:
    """cuDNN's kernel races without a word, so it is no fallback. This is the same op as aten's."""
    aten = torch.ops.aten.grid_sampler_2d_backward.default
    return aten(grad_output, input, grid, _LINEAR, _ZEROS, True, (True, True))


@never_compiled
def _cudnn_affine_backward(keys: object, grad: Tensor, *size: int) -> Any:
    """This one races too. aten's is a matrix product, and float64 keeps TF32 and autocast out of it."""
    grad_theta = torch.ops.aten.affine_grid_generator_backward.default(grad.double(), size, True)
    return grad_theta.to(grad.dtype, memory_format=torch.contiguous_format, copy=True)


def install(overrides: Overrides) -> None:
    # The `out=` forms call these.
    add_native(overrides, "grid_sampler_2d_backward")
    add_native(overrides, "grid_sampler_3d_backward")
    if "CUDA" in DEVICE_KEYS:
        overrides.register("cudnn_grid_sampler_backward", "CUDA", _cudnn_backward)
        overrides.register("cudnn_affine_grid_generator_backward", "CUDA", _cudnn_affine_backward)
