"""Registers the overrides that are written in C, and serves the calls which they refuse."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from samebits import _kernels
from samebits.torch import _alerts
from samebits.torch._compiler import never_compiled
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides, call_stock


@never_compiled
def _with_stock_errors(ours: Any, stock: Any, keys: object, *args: Any) -> Any:
    """From C, every error is a RuntimeError. On the CPU it is cheap to let stock raise its own."""
    try:
        return ours.call_boxed(keys, *args)
    except RuntimeError as error:
        refusal = error.with_traceback(None)  # which would keep the tensors alive
    stock.call_boxed(keys, *args)
    raise refusal


def register_native(overrides: Overrides, name: str) -> None:
    """Some override in Python has to come first: PyTorch warns of the first, and C cannot silence that."""
    stock = torch.library.get_kernel(f"aten::{name}", "CPU")
    for key in DEVICE_KEYS:
        registration = _kernels.register_torch_op(name, key)
        overrides.patches.on_undo(partial(_kernels.unregister_torch_op, registration))
    ours = torch.library.get_kernel(f"aten::{name}", "CPU")
    overrides.register(name, "CPU", partial(_with_stock_errors, ours, stock))


@never_compiled
def _fall_back(
    stock: Any, rare: Callable[..., Any] | None, count: int, keys: object, complaint: str, *args: Any
) -> tuple[Any, ...]:
    """Returns `count` results and the text of an error, as no exception can pass through C."""
    try:
        with torch._C.DisableTorchFunction():
            results = rare(*args) if rare else None
        if results is None:
            refusal = ValueError(f"samebits: {complaint}") if complaint else None
            results = call_stock(stock, refusal, keys, *args)
    except BaseException as error:
        text = bytearray(_alerts.pass_through_c(error) + "\0", "utf-8", "replace")
        return *(None,) * count, torch.frombuffer(text, dtype=torch.uint8)
    return *(results if count > 1 else (results,)), None


def add_native(overrides: Overrides, name: str, rare: Callable[..., Any] | None = None) -> None:
    """What C refuses goes to an op of our own, and from there to stock, unless `rare` gives a result."""
    schema = torch._C._get_schema(f"aten::{name}", "")
    arguments, count = str(schema).partition("(")[2].rpartition(" -> ")[0], len(schema.returns)
    fallbacks = Overrides(overrides.patches, "samebits", "FRAGMENT")
    fallbacks.define(f"{name}(str complaint, {arguments} -> ({'Tensor, ' * count}Tensor)")
    for key in DEVICE_KEYS:
        stock = torch.library.get_kernel(f"aten::{name}", key)
        fallbacks.register(name, key, partial(_fall_back, stock, rare, count))
    register_native(overrides, name)


def add_native_out(overrides: Overrides, name: str, functional: str | None = None) -> None:
    """The `out=` form of a backward op."""
    op = getattr(torch.ops.aten, functional or name).default
    overrides.add_out(f"{name}.grad_input", op, "grad_input")
