"""Stands between the dispatcher and the stock kernels of known racy ops. Other ops pay nothing."""

from __future__ import annotations

from typing import Any

import torch

from samebits import _launch
from samebits._patches import Patches
from samebits.torch import _alerts
from samebits.torch._compiler import never_compiled
from samebits.torch.kernels._overrides import Overrides


def _is_racy_call(key: str, args: tuple[Any, ...]) -> bool:
    if not key.startswith("SparseCsr"):
        return True
    # The key also serves block layouts, and products of two sparse matrices.
    layouts = {operand.layout for operand in args[-2:]}
    return torch.strided in layouts and not layouts.isdisjoint((torch.sparse_csr, torch.sparse_csc))


def guard(overrides: Overrides, known_op: str, aten_op: str, key: str, is_silent: bool) -> None:
    stock: Any = torch.library.get_kernel(f"aten::{aten_op}", key)

    @never_compiled
    def kernel(keys: object, *args: Any, **kwargs: Any) -> Any:
        if is_silent:
            if _is_racy_call(key, args):
                _alerts.refuse(known_op)
        elif any(getattr(argument, "requires_grad", False) for argument in args):
            _alerts.remember_forward(known_op)
        try:
            return stock.call_boxed(keys, *args, **kwargs)
        except RuntimeError as error:
            _alerts.reword(error)
            raise

    overrides.register(aten_op, key, kernel)


def _has_kernel(aten_op: str, key: str) -> bool:
    name, _, overload = aten_op.partition(".")
    exists = hasattr(getattr(torch.ops.aten, name, None), overload or "default")
    return exists and torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{aten_op}", key)


def install(patches: Patches) -> None:
    overrides = Overrides(patches)
    for known_op, aten_ops, keys, is_silent in _launch.watched_ops():
        for aten_op in aten_ops.split():
            for key in keys.split():
                if _has_kernel(aten_op, key):
                    guard(overrides, known_op, aten_op, key, is_silent)
