"""Finds a training's steps, which are its gradients, and keeps the digests that a verdict rests on."""

from __future__ import annotations

import functools
import multiprocessing
import os
import threading
from collections.abc import Callable
from typing import Any

from jax._src import source_info_util
from jax._src.interpreters import ad

from samebits import _roles, _trace
from samebits._patches import Patches
from samebits.jax.tracing import arrays, facts, flow, jaxprs, keras_layers, marks, places
from samebits.jax.tracing.programs import Program
from samebits.tracing import notebook, progress, session
from samebits.tracing.progress import GRADIENTS, INITIAL_WEIGHTS, OPTIMIZER_STATE, OUTPUTS, WEIGHTS

_BY_HAND = "JAX by hand"


class _Lane:
    def __init__(self) -> None:
        self.updaters: set[str] = set()
        self.open_step = 0  # its update is made by later programs, so the run may not stop before the next
        self.has_nan = self.had_nan = self.has_outputs = False
        # Before a first step, eager layers may only be run on dummy data, to make the weights.
        self.early_outputs = bytearray()


class _Thread(threading.local):
    # In a backward pass outside any jit: the results of the program that it ran last.
    last_gradients: list[Any] | None = None
    has_begun_step = False


_thread = _Thread()
_lanes: dict[bytes, _Lane] = {}


def _lane() -> _Lane:
    identity = _roles.current().identity
    return _lanes.get(identity) or _lanes.setdefault(identity, _Lane())


def _record(kind: int, step: int, which: str, values: bytes) -> None:
    facts.record()
    place = (
        places.number_of(places.here()) if session.traces_ops else _trace.place(*notebook.here(), "", 0, "")
    )
    _trace.snapshot_checkpoint(None, kind, step, which, place, values)


def record_outputs(name: str, step: int, outputs: list[Any]) -> None:
    _lane().has_outputs = True
    # By its callers, so that an evaluation that is due by the clock is not paired with another call.
    _record(OUTPUTS, step, f"{name} {places.calling_functions()}", marks.snapshots(outputs))


def _close_step() -> None:
    lane = _lane()
    step, lane.open_step = lane.open_step, 0
    if step:
        session.after_step(step)


def _leave_step_open(gradients: list[Any]) -> None:
    lane, has_nan = _lane(), any(map(arrays.has_nan, gradients))
    # Loss scaling skips an update whose gradients are not finite, so once is not enough.
    lane.has_nan, lane.had_nan = has_nan and (lane.had_nan or not progress.steps_done()), has_nan
    lane.open_step = progress.count_step()
    _record(WEIGHTS, lane.open_step, _BY_HAND, b"")


@functools.cache
def _note_unseen_updates(process: int) -> None:
    """If no gradient is ever taken, this may be a training all the same, and is then judged by every op."""
    if not keras_layers.are_in_use:  # whose models draw first weights even if they then load others
        notebook.note("unseen-updates", "JAX", ("", 0), b"")


def _may_be_loading() -> bool:
    """How far a loader's thread or worker has run ahead is chance."""
    return _roles.current() is not _roles.process or multiprocessing.parent_process() is not None


def _is_scalar(value: Any) -> bool:
    return getattr(arrays.plain(value), "size", 1) == 1


class Call:
    """One run of a program. It is made before the run, which may use up its operands."""

    def __init__(self, program: Program, operands: list[Any]) -> None:
        self._name, self._flow = f"JAX {program.name}", program.flow
        _note_unseen_updates(os.getpid())
        self._is_backward = _thread.last_gradients is not None
        self._is_step = bool(self._flow and self._flow.takes_gradient) and not self._is_backward
        if self._is_step or (self._is_backward and not _thread.has_begun_step):
            _thread.has_begun_step = self._is_backward
            _close_step()
        # Which of a loader's threads gets which batch may be chance, and do no harm.
        is_training_lane = _roles.current() is _roles.process or progress.steps_done() or self._is_step
        self._compared = flow.GRADIENT | (flow.MODEL if is_training_lane else 0)
        self._marking_scalars = flow.GRADIENT
        for position, operand in enumerate(operands):
            if marks.is_marked(operand):
                self._compared |= flow.operand_bit(position)
                self._marking_scalars |= flow.operand_bit(position) if _is_scalar(operand) else 0
        if self._flow and self._is_step and self._flow.weight_operands and self._name not in _lane().updaters:
            _lane().updaters.add(self._name)
            weights = [operands[position] for position in sorted(self._flow.weight_operands)]
            _record(INITIAL_WEIGHTS, progress.steps_done() + 1, self._name, marks.snapshots(weights))

    def end(self, results: list[Any]) -> None:
        if self._is_backward:
            sources = [flow.GRADIENT] * len(results)
        else:
            sources = self._flow.sources if self._flow else [flow.MODEL] * len(results)
        if self._flow and self._flow.has_layer and self._flow.is_part_of_jax and not self._is_backward:
            if progress.steps_done():
                sources = [source | flow.MODEL for source in sources]
            elif not progress.steps_in_process and not _may_be_loading():
                _lane().early_outputs += marks.snapshots(results)
        kinds = self._flow.kinds if self._flow and self._is_step else [None] * len(results)
        differentiated = self._flow.differentiated if self._flow else 0
        groups: dict[int | None, list[Any]] = {}
        for result, source, kind in zip(results, sources, kinds, strict=True):
            if source & (self._compared | differentiated):
                groups.setdefault(kind, []).append(result)
                # A loss is compared, but is then logged beside timings.
                passes_on = source & (self._marking_scalars if _is_scalar(result) else self._compared)
                is_float = arrays.is_float(getattr(arrays.plain(result), "dtype", None))
                if passes_on and (is_float or not _is_scalar(result)):
                    marks.mark(result)
        if self._is_step:
            self._end_step(groups)
        elif self._is_backward:
            _thread.last_gradients = results
            _record(GRADIENTS, progress.steps_done() + 1, _BY_HAND, marks.snapshots(results))
        elif groups:
            is_forward = jaxprs.is_transformed(source_info_util.current_name_stack(), "jvp")
            record_outputs(self._name, progress.steps_done() + is_forward, groups[None])

    def _end_step(self, groups: dict[int | None, list[Any]]) -> None:
        step = progress.steps_done() + 1
        if not groups.keys() - {None}:  # all that it learns leaves through callbacks
            _record(GRADIENTS, step, self._name, arrays.UNREADABLE)
        for kind in (GRADIENTS, OPTIMIZER_STATE):
            if kind in groups:
                _record(kind, step, self._name, marks.snapshots(groups[kind]))
        if WEIGHTS in groups:
            _lane().has_nan = any(map(arrays.has_nan, groups[WEIGHTS]))
            _record(WEIGHTS, progress.count_step(), self._name, marks.snapshots(groups[WEIGHTS]))
        else:
            _leave_step_open(groups.get(GRADIENTS) or groups.get(OPTIMIZER_STATE, []))
        if None in groups:
            record_outputs(self._name, step, groups[None])
        if WEIGHTS in groups:
            session.after_step(step)


def _run_backward(stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Within a jit this only traces, and runs no program."""
    if _thread.last_gradients is not None:
        return stock(*args, **kwargs)
    _thread.last_gradients, _thread.has_begun_step = [], False
    try:
        return stock(*args, **kwargs)
    finally:
        gradients, _thread.last_gradients = _thread.last_gradients, None
        if _thread.has_begun_step:
            _leave_step_open(gradients)


def _finish() -> None:
    if any(lane.has_nan for lane in _lanes.values()):
        notebook.note("nan-weights", "", ("", 0))


def _record_early_outputs() -> None:
    """A process that took no step may have evaluated what another one has trained."""
    lane = _lanes.get(_roles.process.identity)
    if lane and lane.early_outputs and not progress.steps_in_process:
        if not lane.has_outputs:  # these alone are too little to judge a whole command by
            notebook.note("unseen-updates", "JAX", ("", 0), b"")
        _record(OUTPUTS, 0, "JAX eager layers", bytes(lane.early_outputs))


def install(patches: Patches) -> None:
    patches.wrap(ad, "backward_pass3", _run_backward)
    os.register_at_fork(after_in_child=_lanes.clear)
    session.task_finishers.append(_finish)
    session.finishers.extend((_finish, _record_early_outputs))
