"""Every variable: its value, whether it was written, and its last state."""

from __future__ import annotations

import collections
import gc
import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.ops import resource_variable_ops

from samebits import _frames, _roles
from samebits._patches import Patches
from samebits.tensorflow.tracing import checkpoints, tensors
from samebits.tracing import notebook, progress, session

# A metric may hold a timing, and a generator's position depends on how far a pipeline has run ahead.
_MODEL, _METRIC, _GENERATOR = range(3)


class Variable:
    """It keeps the handle, and so the value, for a while after TensorFlow's object has died."""

    def __init__(self, variable: Any, owner: int) -> None:
        self.handle, self.dtype = variable._handle, variable.dtype
        self.is_trainable = variable.trainable
        self.is_of_model, self.is_of_metric = owner == _MODEL, owner == _METRIC
        self.role = _roles.current().identity
        self.label = _next_label(variable, self.role) if self.is_of_model else ""
        self.last = b""  # its latest snapshot

    def read(self) -> Any:
        attributes = ("dtype", self.dtype.as_datatype_enum)
        try:
            return execute.quick_execute("ReadVariableOp", 1, [self.handle], attributes, context.context())[0]
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError):  # it has no value yet
            return None

    def snapshot(self) -> bytes:
        value = self.read() if tensors.is_numeric(self) else None
        self.last = b"" if value is None else tensors.snapshot(value)
        return self.last

    def has_nan(self) -> bool:
        value = self.read() if self.is_trainable and self.dtype.is_floating else None
        return value is not None and bool(np.isnan(value._numpy()).any())


_known: dict[int, Variable] = {}  # by the id of the handle
_dead: list[Variable] = []
_counters: dict[tuple[bytes, str], Iterator[int]] = collections.defaultdict(itertools.count)
_written: dict[bytes, dict[Variable, None]] = collections.defaultdict(dict)  # by role, since its last step


def _owner_of(variable: Any) -> int:
    modules = (_frames.module_of(frame) for frame in _frames.callers() if not _frames.is_users(frame))
    names = {name for module in modules for name in module.split(".")}
    if "seed_generator" in variable.name or names & {"seed_generator", "stateful_random_ops"}:
        return _GENERATOR
    return _METRIC if "metrics" in names else _MODEL


def _next_label(variable: Any, role: bytes) -> str:
    """The same in each run. Keras exports variables in an order that varies, so loaded ones go by name."""
    is_loaded = any(
        _frames.module_of(frame) == "tensorflow.python.saved_model.load" for frame in _frames.callers()
    )
    name = f"loaded {variable.name}" if is_loaded else "variable"
    return f"{name} {next(_counters[role, name])}"


def _die(address: int) -> None:
    # This may interrupt anything, so the value is read later.
    known = _known.pop(address, None)
    if known and known.is_of_model:
        _dead.append(known)


def _make(stock: Callable[..., None], variable: Any, /, *args: Any, **kwargs: Any) -> None:
    stock(variable, *args, **kwargs)
    handle = variable._handle
    if tensors.is_eager(handle) and id(handle) not in _known:
        _known[id(handle)] = Variable(variable, _owner_of(variable))
        weakref.finalize(variable, _die, id(handle)).atexit = False


def behind(handles: Iterable[Any]) -> list[Variable]:
    return [known for handle in handles if (known := _known.get(id(handle)))]


def parts_of(variable: Any) -> list[Variable | None]:
    """Looks through the wrappers of Keras, mixed precision and distribution. None is an unknown kind."""
    attributes = getattr(variable, "__dict__", {})
    for name in ("_value", "_variable", "_values", "_variables"):
        if (inner := attributes.get(name)) is not None:
            wrapped = inner if isinstance(inner, (list, tuple)) else [inner]
            return [part for each in wrapped for part in parts_of(each)]
    return [_known.get(id(attributes.get("_handle")))]


def snapshots(variables: Iterable[Variable | None]) -> bytes:
    return b"".join(variable.snapshot() if variable else tensors.UNREADABLE for variable in variables)


def mark_written(variables: Iterable[Variable]) -> None:
    _written[_roles.current().identity].update(dict.fromkeys(each for each in variables if each.is_of_model))


def take_written() -> list[Variable]:
    return list(_written.pop(_roles.current().identity, ()))


def look_for_nan(variables: Iterable[Variable | None]) -> None:
    if any(variable and variable.has_nan() for variable in variables):
        notebook.note("nan-weights", "", ("", 0))


def _record_last(variable: Variable) -> None:
    step, value = progress.steps_in_process, variable.snapshot()
    checkpoints.record(progress.FINAL_MODEL, step, variable.label, value, variable.role)
    look_for_nan([variable])


def forget_unused() -> None:
    """What has died by the first step, such as a replaced head, played no part."""
    gc.collect()  # or it would be chance which of the dead are still there
    _dead.clear()


def record_dead() -> None:
    while _dead:
        _record_last(_dead.pop())


def _record_living(is_due: Callable[[Variable], bool]) -> None:
    record_dead()
    for variable in list(_known.values()):
        if variable.is_of_model and is_due(variable):
            variable.is_of_model = False
            _record_last(variable)


def _finish_task() -> None:
    if checkpoints.has_any:
        _record_living(lambda variable: variable.role != _roles.process.identity)


def _finish() -> None:
    if (checkpoints.has_any or session.traces_ops) and not (session.is_pool_worker or progress.is_mid_step()):
        _record_living(lambda variable: True)


def _forget_parent() -> None:
    for kept in (_known, _dead, _written):
        kept.clear()


def install(patches: Patches) -> None:
    patches.wrap(resource_variable_ops.BaseResourceVariable, "__init__", _make)
    os.register_at_fork(after_in_child=_forget_parent)
    session.task_finishers.append(_finish_task)
    session.finishers.append(_finish)
