"""Sets TensorFlow's switches, and holds them against scripts and libraries."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from tensorflow.python.eager import context
from tensorflow.python.util import _pywrap_determinism

from samebits import _frames, _launch
from samebits._patches import Patches
from samebits.tensorflow import _messages

_set_determinism = _pywrap_determinism.enable


@contextlib.contextmanager
def determinism_off() -> Iterator[None]:
    """For one op that --warn-only lets pass."""
    _set_determinism(False)
    try:
        yield
    finally:
        _set_determinism(True)


def _hold_determinism(patches: Patches) -> None:
    before = _pywrap_determinism.is_enabled()
    _set_determinism(True)
    patches.on_undo(lambda: _set_determinism(before))

    def hold(stock: Callable[[bool], None], enabled: bool) -> None:
        if not enabled:
            _messages.note("switch", "disable_op_determinism()")

    patches.wrap(_pywrap_determinism, "enable", hold)


def _hold_auto_jit(patches: Patches) -> None:
    """XLA would take ops out of the hands of our kernels, and off the host."""
    current = context.context()
    if current._optimizer_jit:
        current.optimizer_jit = False
        patches.on_undo(lambda: setattr(current, "optimizer_jit", True))

    def hold(stock: Callable[..., None], owner: object, enabled: bool) -> None:
        if enabled:
            _messages.note("switch", "set_jit(), which turns on XLA's auto-clustering")
        else:
            stock(owner, enabled)

    patches.wrap_setter(context.Context, "optimizer_jit", hold)


def _hold_threads(patches: Patches, count: int) -> None:
    current = context.context()
    if current._context_handle is None:
        current.intra_op_parallelism_threads = count

    def hold(stock: Callable[..., None], owner: Any, wanted: int) -> None:
        caller = _frames.caller("tensorflow")
        if caller is None or not _frames.is_users(caller) or wanted == count:
            stock(owner, wanted)
        else:
            _messages.note("switch", f"set_intra_op_parallelism_threads({wanted}) in favour of --threads")

    patches.wrap_setter(context.Context, "intra_op_parallelism_threads", hold)


def install(patches: Patches) -> None:
    _hold_determinism(patches)
    _hold_auto_jit(patches)
    threads, _, _ = _launch.settings()
    if threads:
        _hold_threads(patches, threads)
