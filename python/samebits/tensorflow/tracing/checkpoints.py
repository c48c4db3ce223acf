"""The digests that a verdict rests on."""

from __future__ import annotations

import os
import threading

from samebits import _trace
from samebits.tensorflow.tracing import facts
from samebits.tracing import notebook, progress

has_any = False
_evaluations = progress.Evaluations()


def is_in_own_lane() -> bool:
    """TensorFlow's own threads, which run Python code for tf.data and for graphs, have none."""
    thread = vars(threading)["_active"].get(threading.get_ident())
    return thread is not None and not isinstance(thread, threading._DummyThread)


def record(kind: int, step: int, which: str, values: bytes, role: bytes | None = None) -> None:
    global has_any
    has_any = True
    facts.record()
    file, line = notebook.here() if kind != progress.FINAL_MODEL else ("", 0)
    _trace.snapshot_checkpoint(role, kind, step, which, _trace.place(file, line, "", 0, ""), values)


def record_outputs(values: bytes) -> None:
    if values:
        step, number = progress.steps_done(), _evaluations.next_number()
        record(progress.OUTPUTS, step, f"evaluation {number}", values)


def _forget_parent() -> None:
    global has_any
    has_any = False


os.register_at_fork(after_in_child=_forget_parent)
