"""How far each lane has got, in whichever framework."""

from __future__ import annotations

import os

from samebits import _roles
from samebits.tracing import session

INITIAL_WEIGHTS, GRADIENTS, OPTIMIZER_STATE, BUFFERS, WEIGHTS, OUTPUTS, FINAL_MODEL, CARRIED = range(8)

# By role, since the threads and tasks of a process may each train a model of their own.
_steps: dict[bytes, int] = {}
steps_in_process = 0


def steps_done() -> int:
    return _steps.get(_roles.current().identity, 0)


def is_mid_step() -> bool:
    """Whether one lane has stopped the process, and another may be halfway through an update."""
    return session.is_stopped and (len(_steps) > 1 or _roles.current() is not _roles.process)


def count_step(count: int = 1) -> int:
    global steps_in_process
    steps_in_process += count
    step = _steps[_roles.current().identity] = steps_done() + count
    return step


class Evaluations:
    """Numbers each lane's evaluations within their step."""

    def __init__(self) -> None:
        self._latest: dict[bytes, tuple[int, int]] = {}  # by role: its step, and its number there

    def latest_step(self) -> int | None:
        latest = self._latest.get(_roles.current().identity)
        return latest[0] if latest else None

    def next_number(self) -> int:
        role, step = _roles.current().identity, steps_done()
        number = self._latest[role][1] + 1 if self.latest_step() == step else 0
        self._latest[role] = (step, number)
        return number


def _forget_parent() -> None:
    global steps_in_process
    steps_in_process = 0
    _steps.clear()


os.register_at_fork(after_in_child=_forget_parent)
