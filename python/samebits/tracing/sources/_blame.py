"""Finds the user's line for a call, quickly enough to do so for every draw."""

from __future__ import annotations

import sys

from samebits import _frames
from samebits.tracing import notebook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container
    from types import FrameType

    from samebits.tracing.notebook import Place

_USER = "the user"
_owners: dict[str, str] = {}


def owner_of(frame: FrameType) -> str:
    """The frame's package, unless it is the user's: a script may well be called glob.py."""
    file = frame.f_globals.get("__file__") or frame.f_code.co_filename
    if file not in _owners:
        is_import = frame.f_code.co_filename.startswith("<frozen importlib")
        _owners[file] = (
            "importlib" if is_import else _USER if _frames.is_users(frame) else _frames.package_of(frame)
        )
    return _owners[file]


def beyond(frame: FrameType | None, packages: Container[str]) -> FrameType | None:
    while frame is not None and owner_of(frame) in packages:
        frame = frame.f_back
    return frame


def direct_user(frame: FrameType | None, through: Container[str] = ()) -> FrameType | None:
    """The user's frame, if it made the call itself or through these packages alone."""
    frame = beyond(frame, through)
    return frame if frame is not None and owner_of(frame) is _USER else None


def calling_user(*through: str) -> FrameType | None:
    """As `direct_user`, for a hook that is a Python wrapper, and so has frames of samebits above it."""
    return direct_user(sys._getframe(), ("samebits", *through))


def served_line(innermost: FrameType | None) -> Place | None:
    """The user's line that a library is working for. What a library does on import serves none."""
    frame = innermost
    while frame is not None:
        owner = owner_of(frame)
        if owner is _USER:
            return notebook.place_of(frame)
        if owner == "importlib":
            return None
        frame = frame.f_back
    # The whole program is installed, or this is a library's own thread.
    return notebook.place_of(innermost) if innermost else None
