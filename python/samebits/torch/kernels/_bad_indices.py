"""A GPU kernel skips a bad index and sets a status word. This turns that word into an exception.

The words are read before each indexed op whose override is in Python, at each optimizer step, and at exit.
"""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from samebits import _kernels
from samebits._patches import Patches
from samebits.torch._compiler import never_compiled, never_compiled_alone


class BadIndexError(IndexError, RuntimeError):
    """Both kinds, as stock raises one or the other, by op and by device."""


_streams: dict[tuple[int, int], tuple[Any, Any]] = {}  # by device and handle: the stream, and an event for it
_awaited: set[tuple[int, int]] = set()
# The devices of indexed ops: of all, and of those that no event follows yet.
_devices: set[int] = set()
_used_in_forward: set[int] = set()
_used_in_backward: set[int] = set()


def error_for(op: str) -> BadIndexError:
    return BadIndexError(
        f"samebits: index out of range in an earlier call of {op} on the GPU, which skipped it. "
        "To find the line, run the script on the CPU."
    )


def raise_if_any() -> None:
    if op := _kernels.take_bad_index():
        raise error_for(op)


def _note_devices(*, in_backward: bool = False) -> dict[int, int]:
    """Gives each device's stream, which is negative if there were several."""
    if devices := dict(_kernels.take_indexing_devices()):
        in_backward = in_backward or torch._C._current_graph_task_id() != -1
        (_used_in_backward if in_backward else _used_in_forward).update(devices)
        _devices.update(devices)
    return devices


def _mark(devices: set[int]) -> None:
    """The current stream will do: what bears on the weights has been joined to it."""
    while devices:
        device = devices.pop()
        key = (device, torch._C._cuda_getCurrentRawStream(device))
        if key not in _streams:
            _streams[key] = (torch.cuda.current_stream(device), torch.cuda.Event())
        stream, event = _streams[key]
        event.record(stream)
        _awaited.add(key)


@never_compiled
def _before_backward() -> None:
    streams = _note_devices()
    if _used_in_forward and not torch.cuda.is_current_stream_capturing():
        # Another stream is joined only within the backward pass, so its device waits for the step.
        joined = {each for each in streams if streams[each] == torch._C._cuda_getCurrentRawStream(each)}
        _used_in_forward.difference_update(joined)
        _mark(joined)


@never_compiled
def _after_backward() -> None:
    _note_devices(in_backward=True)


@never_compiled_alone
def _run_backward(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    _before_backward()
    try:
        return stock(*args, **kwargs)
    finally:
        _after_backward()


@never_compiled
def _before_step(*_: object) -> None:
    if torch.compiler.is_compiling():
        return
    _note_devices()
    if not _devices or torch.cuda.is_current_stream_capturing():
        return
    # The forward pass is long over, so this wait is free. Waiting for the backward pass would leave the GPU
    # idle, so its ops are awaited at the step after.
    _mark(_used_in_forward)
    while _awaited:
        _streams[_awaited.pop()][1].synchronize()
    _mark(_used_in_backward)
    raise_if_any()


def _drain() -> None:
    _note_devices()
    for device in _devices:
        torch.cuda.synchronize(device)
    raise_if_any()


def _at_exit() -> None:
    try:
        _drain()
    except BadIndexError as error:
        print(error, file=sys.stderr)
        _kernels.fail_at_exit()
    except RuntimeError:
        pass  # The GPU has failed in another way, which PyTorch reports.


def _forget() -> None:
    """A forked child has no GPU."""
    for state in (_streams, _awaited, _devices, _used_in_forward, _used_in_backward):
        state.clear()


def install(patches: Patches) -> None:
    patches.on_undo(register_optimizer_step_pre_hook(_before_step).remove)
    patches.wrap(torch.autograd, "_engine_run_backward", _run_backward)


atexit.register(_at_exit)
os.register_at_fork(after_in_child=_forget)
