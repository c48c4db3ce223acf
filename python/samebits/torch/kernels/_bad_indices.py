"""A GPU kernel skips a bad index and sets a status word. This turns that word into an exception.

The words live in pinned host memory, so reading them waits for nothing. They are read before each indexed
op, at each optimizer step, and at exit.
"""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from samebits import _kernels
from samebits._patches import Patches
from samebits.torch._compiler import never_compiled


class BadIndexError(IndexError, RuntimeError):
    """Both kinds, as stock raises one or the other, by op and by device."""


_pinned: dict[str, torch.Tensor] = {}
_words: dict[str, ctypes.c_uint32] = {}
_streams: dict[tuple[int, int], tuple[Any, Any]] = {}  # by device and handle: the stream, and an event for it
_awaited: set[tuple[int, int]] = set()
_used_in_backward: set[tuple[int, int]] = set()


def raise_if_any() -> None:
    for op, word in tuple(_words.items()):
        if word.value:
            word.value = 0
            raise BadIndexError(
                f"samebits: index out of range in an earlier call of {op} on the GPU, which skipped it. "
                "To find the line, run the script on the CPU."
            )


def status_word(op: str) -> int:
    raise_if_any()
    if op not in _words:
        # Threads that race here all get the first one's memory.
        memory = _pinned.setdefault(op, torch.zeros(1, dtype=torch.int32, device="cpu", pin_memory=True))
        _words[op] = ctypes.c_uint32.from_address(memory.data_ptr())
    return ctypes.addressof(_words[op])


def _mark(key: tuple[int, int]) -> None:
    stream, event = _streams[key]
    event.record(stream)
    _awaited.add(key)


def watch(device: int, handle: int) -> None:
    """Notes that an indexed op was just put on this stream."""
    if torch.cuda.is_current_stream_capturing():
        return
    key = (device, handle)
    if key not in _streams:
        _streams[key] = (torch.cuda.current_stream(device), torch.cuda.Event())
    if torch._C._current_graph_task_id() == -1:
        _mark(key)
    else:
        _used_in_backward.add(key)


@never_compiled
def _before_step(*_: object) -> None:
    # The forward pass is long over, so this wait is free. Waiting for the backward pass would leave the GPU
    # idle, so its ops are awaited at the step after.
    if torch.compiler.is_compiling() or not _words or torch.cuda.is_current_stream_capturing():
        return
    while _awaited:
        _streams[_awaited.pop()][1].synchronize()
    while _used_in_backward:
        _mark(_used_in_backward.pop())
    raise_if_any()


def _drain() -> None:
    for device in {device for device, _ in _streams}:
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
    """A forked child has neither the GPU nor, perhaps, the pinned memory."""
    for state in (_words, _streams, _awaited, _used_in_backward):
        state.clear()


def install(patches: Patches) -> None:
    patches.on_undo(register_optimizer_step_pre_hook(_before_step).remove)


atexit.register(_at_exit)
os.register_at_fork(after_in_child=_forget)
