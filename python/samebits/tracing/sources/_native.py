"""Hooks on native functions, undone with the other patches. _intercept.pyi says how a handler is called."""

from __future__ import annotations

from samebits import _intercept

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal

    from samebits._patches import Patches

PROCEED: Any = NotImplemented


def hook(
    patches: Patches, function: object, handler: Callable[..., object], selection: int = _intercept.ALL_CALLS
) -> None:
    try:
        _intercept.function(function, handler, selection)
    except TypeError:
        return  # Someone has put a Python function in its place. That may cost a note, but not the run.
    patches.on_undo(lambda: _intercept.function(function, None, selection))


def hook_slot(
    patches: Patches,
    owner: type,
    name: Literal["__iter__", "__call__"],
    handler: Callable[..., object],
    selection: int = _intercept.ALL_CALLS,
) -> None:
    try:
        _intercept.slot(owner, name, handler, selection)
    except TypeError:
        return
    patches.on_undo(lambda: _intercept.slot(owner, name, None, selection))
