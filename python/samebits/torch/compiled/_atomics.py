"""The races that Inductor can generate even under the deterministic flag."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from samebits._patches import Patches
from samebits.torch import _alerts


def _refuse_float_atomics(stock: Callable[..., None], store: Any, *args: Any, **kwargs: Any) -> None:
    stock(store, *args, **kwargs)
    if store.scatter_mode == "atomic_add" and store.dtype.is_floating_point:
        _alerts.refuse("compiled_atomic_add")


def _unsplit(stock: Callable[..., tuple[object, object]], *args: Any, **kwargs: Any) -> tuple[object, int]:
    """A block of a split scan takes over as much of the running result as the others have finished."""
    return stock(*args, **kwargs)[0], 1


def install(patches: Patches) -> None:
    def guard(ir: Any) -> None:
        patches.wrap(ir.Scatter, "__init__", _refuse_float_atomics)
        patches.wrap_static(ir.Scan, "num_splits", _unsplit)

    patches.after_import("torch._inductor.ir", guard)
