"""Turns PyTorch's alerts about racy ops into errors that name the user's line and a way out."""

from __future__ import annotations

import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Any

import torch

from samebits import _frames, _launch, _notes
from samebits._patches import Patches

Line = tuple[str, int]

_ALERT_PATTERN = ".* does not have a deterministic implementation"
# Raised in Python, before the op is called or while it is traced, although our kernel will serve it.
_SERVED = (
    *(f"{op}_backward_kernel" for op in ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool")),
    "compute_grad_input",
    "max_unpooling2d_forward_out",
    "max_unpooling3d_forward_out",
    "_histc_cuda with floating point input",
)

# Where the running backward pass was started. On a GPU it runs in a thread with no frames of the user's.
_backward_frames: list[FrameType] = []
# The text and type of the latest error that went through one of our kernels in C.
_passed_through_c: dict[str, type[BaseException]] = {}


def _line_of(frame: FrameType | None) -> Line | None:
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def _alerted_op(alert: object) -> str | None:
    return _launch.alerted_op(str(alert).encode(errors="replace"))


def is_alert(error: BaseException) -> bool:
    return _alerted_op(error) is not None


def _describe(op: str, line: Line | None) -> str:
    if not line and _backward_frames:
        line = _line_of(_frames.blamed(_backward_frames[-1]))
    return _launch.refusal(op, line and _frames.quoted(*line))


def refuse(op: str) -> None:
    """Raises or, under --warn-only, warns."""
    message = _describe(op, _line_of(_frames.blamed()))
    _, warn_only, _ = _launch.settings()
    if not warn_only:
        raise RuntimeError(message)
    _notes.say_once(message)


def reword(error: BaseException | None, line: Line | None = None) -> None:
    """Changes the error in place if it is an alert, so that its type and traceback stay."""
    if isinstance(error, RuntimeError) and (op := _alerted_op(error)):
        error.args = (_describe(op, line or _line_of(_frames.blamed())),)


def _alert_unless_served(stock: Callable[[str], None], caller: str) -> None:
    # Under ROCm, a GPU's tensors do not reach our kernels.
    if caller not in _SERVED or torch.version.hip:
        stock(caller)


def pass_through_c(error: BaseException) -> str:
    """Our kernels in C can raise nothing but a RuntimeError. A backward pass restores the type."""
    text = str(error) or type(error).__name__
    _passed_through_c.clear()
    _passed_through_c[text] = type(error)
    return text


def _run_backward(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    caller = sys._getframe(1)
    _backward_frames.append(caller)
    try:
        return stock(*args, **kwargs)
    except RuntimeError as error:
        if str(error).startswith("samebits: CUDA out of memory"):
            raise torch.OutOfMemoryError(*error.args) from None
        if (kind := _passed_through_c.pop(str(error), RuntimeError)) is not RuntimeError:
            raise kind(*error.args) from None
        reword(error)
        raise
    finally:
        _backward_frames.remove(caller)


def _reword_uncaught(error: BaseException | None, trace: TracebackType | None) -> None:
    """The last resort, for a forward op that samebits does not override."""
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(trace)
        if _frames.is_users(frame)
    ]
    reword(error, lines[-1] if lines else None)


def _excepthook(stock: Callable[..., None], kind: type, error: BaseException, trace: TracebackType) -> None:
    _reword_uncaught(error, trace)
    stock(kind, error, trace)


def _thread_excepthook(stock: Callable[..., None], failure: threading.ExceptHookArgs) -> None:
    _reword_uncaught(failure.exc_value, failure.exc_traceback)
    stock(failure)


def _show_warning(stock: Callable[..., None], warning: warnings.WarningMessage) -> None:
    if op := _alerted_op(warning.message):
        refuse(op)
    else:
        stock(warning)


def _reword_warnings(patches: Patches) -> None:
    # Python would show one alert for each line of PyTorch's, whichever lines of the user's led there.
    warnings.filterwarnings("always", _ALERT_PATTERN)
    added = warnings.filters[0]

    def remove_filter() -> None:
        filters: Any = warnings.filters
        if added in filters:
            filters.remove(added)

    patches.on_undo(remove_filter)
    patches.wrap(warnings, "_showwarnmsg", _show_warning)


def install(patches: Patches) -> None:
    patches.wrap(torch.autograd, "_engine_run_backward", _run_backward)
    patches.wrap(torch._prims_common, "alert_not_deterministic", _alert_unless_served)
    _, warn_only, _ = _launch.settings()
    if warn_only:
        _reword_warnings(patches)
    else:
        patches.wrap(sys, "excepthook", _excepthook)
        patches.wrap(threading, "excepthook", _thread_excepthook)
