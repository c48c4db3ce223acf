"""The backward pass of `torch.nn.functional.pad` in its modes "reflect" and "replicate".

The overrides themselves are in C.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from samebits.torch.kernels._launcher import FLOATS
from samebits.torch.kernels._native import add_native, add_native_out
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides


def _complex_on_gpu(name: str, grad: Tensor, input: Tensor, padding: Sequence[int]) -> Tensor | None:
    """Stock would refuse it."""
    if not (input.is_cuda and input.is_complex() and grad.dtype == input.dtype):
        return None
    backward, grad, input = getattr(torch.ops.aten, name).default, grad.resolve_conj(), input.resolve_conj()
    return torch.complex(backward(grad.real, input.real, padding), backward(grad.imag, input.imag, padding))


def _native_replicate(stock: Callable[..., Any], input: Tensor, padding: Sequence[int]) -> Any:
    if not (input.is_cuda and "CUDA" in DEVICE_KEYS and input.dtype in FLOATS):
        return stock(input, padding)
    return torch._C._nn.pad(input, padding, "replicate")


def install(overrides: Overrides) -> None:
    for kind in ("reflection", "replication"):
        for axes in (1, 2, 3):
            name = f"{kind}_pad{axes}d_backward"
            add_native_out(overrides, name)
            add_native(overrides, name, partial(_complex_on_gpu, name))

    # Under its deterministic flag, `pad` sends GPU tensors to this slow decomposition.
    def steer(decompositions: object) -> None:
        overrides.patches.wrap(decompositions, "_replication_pad", _native_replicate)

    overrides.patches.after_import("torch._decomp.decompositions", steer)
