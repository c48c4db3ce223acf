"""Files that this run reads and that an earlier run of the same check wrote."""

from __future__ import annotations

import functools
import io
import os
import stat
import sys

from samebits import _frames, _trace
from samebits.tracing import notebook
from samebits.tracing.sources import _blame, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from samebits._patches import Patches

# What these read is source code, or what they have compiled from it.
_CODE_READERS = ("importlib", "linecache", "numba", "runpy", "samebits", "tokenize", "triton", "zipimport")
_COMPILERS = ("torch._dynamo", "torch._functorch", "torch._inductor", "torch.utils.cpp_extension")


def _reads_code(innermost: FrameType | None) -> bool:
    if innermost is None or _blame.owner_of(innermost) == "samebits":
        return True
    for frame in _frames.callers(innermost):
        if _frames.is_users(frame):
            break
        if _blame.owner_of(frame) in _CODE_READERS or _frames.module_of(frame).startswith(_COMPILERS):
            return True
    return False


@functools.cache
def _kernel_devices() -> set[int]:
    """Their files bear the time at which they were first looked at."""
    return {
        os.stat(folder).st_dev for folder in ("/proc", "/sys", "/sys/fs/cgroup") if os.path.ismount(folder)
    }


def _note_if_left_over(path: Any, caller: FrameType | None) -> None:
    check_began, run_began = _trace.earlier_runs()
    if check_began == run_began or isinstance(path, int):
        return
    try:
        status = os.stat(path)
    except (OSError, TypeError, ValueError):
        return
    if (
        check_began <= status.st_mtime_ns < run_began
        and stat.S_ISREG(status.st_mode)
        and status.st_dev not in _kernel_devices()
        and not _reads_code(caller)
    ):
        at = _blame.served_line(caller) or notebook.here()
        notebook.note("leftover", "a file", at, b"%d %d" % (status.st_mtime_ns, status.st_size))


def _open(module: object, /, file: Any = None, mode: object = "r", *args: object, **kwargs: object) -> Any:
    if isinstance(mode, str) and ("r" in mode or ("a" in mode and "+" in mode)):
        _note_if_left_over(file, sys._getframe().f_back)
    return _native.PROCEED


def _open_natively(owner: object, /, filename: Any = None, *args: object, **kwargs: object) -> Any:
    _note_if_left_over(filename, sys._getframe().f_back)
    return _native.PROCEED


def _hook_safetensors(patches: Patches, package: Any) -> None:
    if isinstance(reader := getattr(package, "safe_open", None), type):
        _native.hook_slot(patches, reader, "__call__", _open_natively)


def install(patches: Patches) -> None:
    _native.hook(patches, io.open, _open)
    patches.after_import("safetensors", functools.partial(_hook_safetensors, patches))
