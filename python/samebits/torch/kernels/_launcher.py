"""Calls an op of the C library on PyTorch tensors, with PyTorch's threads, stream and memory."""

from __future__ import annotations

from typing import Any

import torch

from samebits import _kernels
from samebits.torch.kernels import _bad_indices

_kernels.connect_torch(torch._C._to_dlpack, getattr(torch.Tensor, "__dlpack_c_exchange_api__", None))

INDEX_ERROR, INDEX_DROP = 0, 1
FLOATS = frozenset((torch.float32, torch.bfloat16, torch.float16, torch.float64))
INTEGERS = frozenset((torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64))


def launch(
    op: str,
    tensors: tuple[Any, ...],
    integers: tuple[int, ...] = (),
    reals: tuple[float, ...] = (),
    blame: str | None = None,
) -> None:
    """`tensors[0]` decides the device. An op that takes indices gives in `blame` the name that users know."""
    try:
        earlier = _kernels.call_in_torch(op, tensors, integers, reals, blame)
    except MemoryError as error:
        if tensors[0].is_cuda:
            raise torch.OutOfMemoryError(*error.args) from None
        raise
    if earlier:
        raise _bad_indices.error_for(earlier)


def launch_or_raise(
    op: str, tensors: tuple[Any, ...], integers: tuple[int, ...], reals: tuple[float, ...], blame: str
) -> None:
    """For an op whose stock kernel cannot be trusted with a bad index: one is then no refusal."""
    try:
        launch(op, tensors, integers, reals, blame)
    except IndexError as error:
        raise _bad_indices.BadIndexError(*error.args) from None
