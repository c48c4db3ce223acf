"""Directory listings. os.walk, glob and pathlib all go through these two functions."""

from __future__ import annotations

import os
import sys

from samebits import _listing
from samebits.tracing import notebook
from samebits.tracing.sources import _blame, _native, _order_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from samebits._patches import Patches

# Without samebits: a listing that `samebits run` asks for is about to be put in order.
_LISTERS = ("os", "glob", "pathlib", "contextlib", "tqdm")
# Not `os`, where `samebits run` puts its own functions.
_stock = sys.modules["posix"]


def _user_of_order(frame: FrameType | None) -> FrameType | None:
    user = _blame.direct_user(frame, _LISTERS)
    return user if user and any(_order_use.of_listing(user)) else None


def _note(user: FrameType, names: list[Any], use: int) -> None:
    if use and len(names) > 1:
        # As ranks, since names that hold a date or a process id differ without changing the order.
        ranks = repr(sorted(range(len(names)), key=names.__getitem__)).encode()
        at = notebook.place_of(user)
        notebook.note(
            "listing", "a directory listing", at, ranks, run_cures=True, is_risk=use == _order_use.USED
        )


def _listdir(module: object, /, *args: Any, **kwargs: Any) -> Any:
    user = _user_of_order(sys._getframe().f_back)
    if user is None:
        return _native.PROCEED
    names = _stock.listdir(*args, **kwargs)
    _note(user, names, max(_order_use.of_listing(user)))
    return sorted(names) if notebook.is_pinned("listing", notebook.place_of(user)) else names


def _scandir(module: object, /, *args: Any, **kwargs: Any) -> Any:
    user = _user_of_order(sys._getframe().f_back)
    if user is None:
        return _native.PROCEED
    of_folders, of_files = _order_use.of_listing(user)
    try:
        # A scan of our own, so that the program gets the real, lazy one.
        with _stock.scandir(*args, **kwargs) as scan:
            entries = list(scan)
        if of_folders == of_files:
            _note(user, [entry.name for entry in entries], of_files)
        else:
            _note(user, [entry.name for entry in entries if entry.is_dir()], of_folders)
            _note(user, [entry.name for entry in entries if not entry.is_dir()], of_files)
    except OSError:
        return _native.PROCEED
    if notebook.is_pinned("listing", notebook.place_of(user)):
        return _listing.Scan(sorted(entries, key=lambda entry: os.fsencode(entry.name)))
    return _native.PROCEED


def install(patches: Patches) -> None:
    _native.hook(patches, _stock.listdir, _listdir)
    _native.hook(patches, _stock.scandir, _scandir)
