"""Clocks that the user's own code reads."""

from __future__ import annotations

import functools
import itertools
import sys
import time

from samebits import _intercept, _trace
from samebits.tracing import notebook
from samebits.tracing.sources import _lanes, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from samebits._patches import Patches

# Per reading, about as long as a training step: a loop with a time limit then runs about as long as it did.
_TICK_SECONDS = 1 / 32
_ROUNDING_SECONDS = 8


def _read(subject: str, convert: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
    at = notebook.place_of(sys._getframe(1))
    notebook.note("clock", subject, at)
    if not notebook.is_pinned("clock", at):
        return _native.PROCEED
    seconds = _trace.clock_start() + _TICK_SECONDS * next(_lanes.own("clock", itertools.count))
    return convert(seconds, *args, **kwargs)


def _hook(patches: Patches, clock: object, subject: str, convert: Callable[..., object]) -> None:
    _native.hook(patches, clock, functools.partial(_read, subject, convert), _intercept.USERS_CALLS)


def _hook_dates(patches: Patches, module: Any) -> None:
    def now(seconds: float, owner: Any, tz: object = None) -> object:
        return owner.fromtimestamp(seconds, tz)

    def utcnow(seconds: float, owner: Any) -> object:
        return owner.fromtimestamp(seconds, module.timezone.utc).replace(tzinfo=None)

    _hook(patches, module.datetime.now, "datetime.now()", now)
    _hook(patches, module.datetime.utcnow, "datetime.utcnow()", utcnow)
    _hook(patches, module.date.today, "datetime.today()", now)


def _hook_timer(patches: Patches, name: str, epoch: float) -> None:
    """A pinned line may be compared with one that is not, so it has to count from about the same epoch."""
    _hook(patches, getattr(time, name), f"time.{name}()", lambda seconds, module: seconds - epoch)
    in_ns = getattr(time, f"{name}_ns")
    _hook(patches, in_ns, f"time.{name}_ns()", lambda seconds, module: int((seconds - epoch) * 1e9))


def install(patches: Patches) -> None:
    # Rounded, so that every run finds the same; and up, so that a pinned deadline is never far ahead.
    boot = (time.time() - time.monotonic()) // _ROUNDING_SECONDS * _ROUNDING_SECONDS + _ROUNDING_SECONDS
    epochs = {"time": 0, "perf_counter": boot, "monotonic": boot, "process_time": _trace.clock_start()}
    for name, epoch in epochs.items():
        _hook_timer(patches, name, epoch)
    patches.after_import("datetime", functools.partial(_hook_dates, patches))
