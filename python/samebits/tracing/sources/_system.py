"""What the user's own code takes from the system, and a hash seed that it sets too late."""

from __future__ import annotations

import os
import sys

from samebits import _intercept
from samebits.tracing import notebook
from samebits.tracing.sources import _blame, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from samebits._patches import Patches

_SUBJECTS = {"random": "random.SystemRandom()", "secrets": "the secrets module", "uuid": "uuid.uuid4()"}


def _urandom(module: object, size: object) -> Any:
    frame = sys._getframe().f_back
    subject = "os.urandom()"
    while frame is not None and _blame.owner_of(frame) in _SUBJECTS:
        subject, frame = _SUBJECTS[_blame.owner_of(frame)], frame.f_back
    if _blame.direct_user(frame) is None or not isinstance(size, int) or size <= 0:
        return _native.PROCEED
    at = notebook.place_of(frame)
    notebook.note("system", subject, at)
    if notebook.is_pinned("system", at):
        return notebook.pinned_bits("system", at, 8 * size).to_bytes(size, "little")
    return _native.PROCEED


def _uuid1(stock: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    result = stock(*args, **kwargs)
    if frame := _blame.calling_user():
        at = notebook.place_of(frame)
        notebook.note("system", "uuid.uuid1()", at)
        if notebook.is_pinned("system", at):
            return type(result)(int=notebook.pinned_bits("system", at, 128), version=1)
    return result


def _getpid(module: object) -> Any:
    # It has no pin: a script might send a signal to the made-up process.
    notebook.note("system", "os.getpid()", notebook.place_of(sys._getframe(1)))
    return _native.PROCEED


def _putenv(module: object, name: object = None, /, *rest: object) -> Any:
    if name == (b"PYTHONHASHSEED" if isinstance(name, bytes) else "PYTHONHASHSEED") and (
        frame := _blame.direct_user(sys._getframe().f_back, ("os", "collections", "_collections_abc"))
    ):
        notebook.note("late-hash-seed", "PYTHONHASHSEED", notebook.place_of(frame), run_cures=True)
    return _native.PROCEED


def install(patches: Patches) -> None:
    _native.hook(patches, os.urandom, _urandom)
    _native.hook(patches, os.getpid, _getpid, _intercept.USERS_CALLS)
    _native.hook(patches, os.putenv, _putenv)
    patches.after_import("uuid", lambda uuid: patches.wrap(uuid, "uuid1", _uuid1))
