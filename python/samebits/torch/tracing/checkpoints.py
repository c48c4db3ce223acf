"""The digests that a verdict rests on, and the count of steps."""

from __future__ import annotations

import os
from collections.abc import Iterable

import torch

from samebits import _roles, _trace
from samebits.torch.tracing import facts, tensors
from samebits.tracing import notebook, session

INITIAL_WEIGHTS, GRADIENTS, OPTIMIZER_STATE, BUFFERS, WEIGHTS, OUTPUTS, FINAL_MODEL = range(7)

# By role, since the threads and tasks of a process may each train a model of their own.
_steps: dict[bytes, int] = {}
steps_in_process = 0
has_any = False


def steps_done() -> int:
    return _steps.get(_roles.current().identity, 0)


def is_mid_step() -> bool:
    """Whether one lane has stopped the process, and another may be halfway through an update."""
    return session.is_stopped and (len(_steps) > 1 or _roles.current() is not _roles.process)


def count_step() -> int:
    global steps_in_process
    steps_in_process += 1
    step = _steps[_roles.current().identity] = steps_done() + 1
    return step


def record(kind: int, step: int, which: str, values: object, role: bytes | None = None) -> None:
    global has_any
    has_any = True
    facts.record()
    file, line = notebook.here() if kind != FINAL_MODEL else ("", 0)
    with torch._C.DisableTorchFunction():
        _trace.checkpoint(role, kind, step, which, _trace.place(file, line, "", 0, ""), values)


def look_for_nan(weights: Iterable[torch.Tensor]) -> None:
    """This waits for the GPU, so it is seldom done. A NaN in a weight stays."""
    parts = [part for weight in weights for part in tensors.plain_parts(weight) or ()]
    with tensors.unobserved():
        if any(part.is_floating_point() and bool(part.isnan().any()) for part in parts):
            notebook.note("nan-weights", "", ("", 0))


def _forget_parent() -> None:
    global steps_in_process, has_any
    steps_in_process, has_any = 0, False
    _steps.clear()


os.register_at_fork(after_in_child=_forget_parent)
