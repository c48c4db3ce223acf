"""NumPy arrays that the user's own code leaves uninitialised."""

from __future__ import annotations

import functools
import sys

from samebits import _intercept
from samebits.tracing import notebook
from samebits.tracing.sources import _native, _syntax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from samebits._patches import Patches


@_syntax.once_per_instruction
def _names_an_allocation(site: _syntax.Site | None) -> bool:
    """Compiled code, such as a generator's, allocates under its caller's frame too."""
    return site is None or bool(site.calls(("empty", "empty_like", "ndarray")))


def _allocate(stock: Any, subject: str, owner: object, /, *args: object, **kwargs: object) -> Any:
    frame = sys._getframe(1)
    if not _names_an_allocation(frame):
        return _native.PROCEED
    array = stock(*args, **kwargs)
    # Not one over the user's buffer, nor one of objects, which starts out as None.
    if array.base is None and array.size and not array.dtype.hasobject:
        at = notebook.place_of(frame)
        notebook.note("allocation", subject, at)
        if notebook.is_pinned("allocation", at):
            array[...] = sys.modules["numpy"].zeros((), array.dtype)
    return array


def _hook(patches: Patches, numpy: Any) -> None:
    for name in ("empty", "empty_like"):
        function = getattr(numpy, name)
        native = getattr(function, "_implementation", function)
        handler = functools.partial(_allocate, native, f"numpy.{name}()")
        _native.hook(patches, native, handler, _intercept.USERS_CALLS)
    handler = functools.partial(_allocate, numpy.ndarray, "numpy.ndarray()")
    _native.hook_slot(patches, numpy.ndarray, "__call__", handler, _intercept.USERS_CALLS)


def install(patches: Patches) -> None:
    patches.after_import("numpy", functools.partial(_hook, patches))
