"""Finds the line at which a tensor changes with no op, as it does under an extension or a NumPy view.

A diagnosing rerun pins the line that made the tensor. Its memory is then digested again at each of the
user's lines, which is slow, and is done in no other run.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
import sys
from types import FrameType
from typing import Any

import torch

from samebits import _frames, _trace
from samebits.torch.tracing import tensors
from samebits.tracing import notebook

_KIND = "outside-write"


@dataclasses.dataclass
class _Watched:
    memory: torch.Tensor
    digest: bytes = b""

    def has_changed(self) -> bool:
        with tensors.unobserved():
            before, self.digest = self.digest, _trace.digest(self.memory.cpu())
        return before != self.digest


_watched: collections.deque[_Watched] = collections.deque(maxlen=32)
_running_line: notebook.Place = ("", 0)

_is_watched = functools.cache(functools.partial(notebook.is_pinned, _KIND))


def look() -> None:
    for each in tuple(_watched):
        if each.has_changed():
            notebook.note(_KIND, "", _running_line, each.digest)


def _follow(frame: FrameType, event: str, argument: object) -> Any:
    global _running_line
    if not _frames.is_users(frame):
        return None
    look()
    _running_line = notebook.place_of(_frames.blamed(frame.f_back) if event == "return" else frame)
    return _follow


def after_op(at: notebook.Place, result: Any) -> None:
    global _running_line
    if _is_watched(at):
        for tensor in result if isinstance(result, (tuple, list)) else [result]:
            for part in (tensors.plain_parts(tensor) or ()) if isinstance(tensor, torch.Tensor) else ():
                with tensors.unobserved():
                    _watched.append(
                        _Watched(part.new_empty(0, dtype=torch.uint8).set_(part.untyped_storage()))
                    )
        _running_line = at
        sys.settrace(_follow)
        for frame in filter(_frames.is_users, _frames.callers()):
            frame.f_trace = _follow
    for each in tuple(_watched):
        each.has_changed()
