"""The user's line that built each Keras layer, on any back end."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from samebits import _frames
from samebits._patches import Patches

# By id, as an attribute would be saved with the layer, and a subclass need not be hashable.
_lines: dict[int, tuple[str, int]] = {}


def built_at(layer: object) -> tuple[str, int] | None:
    return _lines.get(id(layer))


def _building_line() -> tuple[str, int] | None:
    for frame in _frames.callers():
        if _frames.is_users(frame):
            return frame.f_code.co_filename, frame.f_lineno
        # A library's layer may make its parts as late as its first call, far from the line that chose it.
        if frame.f_code.co_name in ("__init__", "build") and (line := built_at(frame.f_locals.get("self"))):
            return line
    return None


def _make(stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    layer = stock(*args, **kwargs)
    if line := _building_line():
        _lines[id(layer)] = line
        weakref.finalize(layer, _lines.pop, id(layer), None).atexit = False
    return layer


def watch(patches: Patches, layer_class: type) -> None:
    # Not __init__: Keras reads its signature to make a layer's config.
    patches.wrap_static(layer_class, "__new__", _make)
