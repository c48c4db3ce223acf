"""Finds a training's steps: an optimizer's updates or, where there is none, the gradients of variables."""

from __future__ import annotations

import functools
import inspect
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record

from samebits import _roles
from samebits._patches import Patches
from samebits.tensorflow.tracing import checkpoints, graphs, places, tensors, variables
from samebits.tensorflow.tracing.updater import Updater
from samebits.tracing import progress, session

# Each optimizer's base class, and the method that all its updates go through.
_OPTIMIZERS = (
    ("keras.src.optimizers.base_optimizer", "BaseOptimizer", "apply"),
    ("tf_keras.src.optimizers.optimizer", "_BaseOptimizer", "apply_gradients"),
    ("tf_keras.src.optimizers.legacy.optimizer_v2", "OptimizerV2", "apply_gradients"),
    ("tensorflow.python.training.optimizer", "Optimizer", "apply_gradients"),
)


class _Thread(threading.local):
    is_updating = False


_thread = _Thread()
has_optimizer = False
_updaters: dict[int, Updater] = {}  # by the id of the optimizer
# By role: an update by hand, which is complete when the next gradients are asked for.
_open_steps: dict[_roles.Role, Updater] = {}


def _updater_of(optimizer: Any) -> Updater:
    if id(optimizer) not in _updaters:
        _updaters[id(optimizer)] = Updater(optimizer)
        weakref.finalize(optimizer, _updaters.pop, id(optimizer), None).atexit = False
    return _updaters[id(optimizer)]


def _watch_arguments(updater: Updater, optimizer: Any, arguments: dict[str, Any]) -> None:
    if "grads_and_vars" in arguments:
        pairs = [(updater.watch(gradient), weight) for gradient, weight in arguments["grads_and_vars"]]
        arguments["grads_and_vars"] = pairs
        updater.add_weights(weight for _, weight in pairs)
        return
    arguments["grads"] = [updater.watch(gradient) for gradient in arguments["grads"]]
    if arguments.get("trainable_variables") is not None:
        arguments["trainable_variables"] = list(arguments["trainable_variables"])
    updater.add_weights(arguments.get("trainable_variables") or optimizer._trainable_variables)


def _is_of_other_back_end(stock: Any) -> bool:
    is_keras = str(stock.__module__).startswith("keras.")
    return is_keras and str(sys.modules["keras"].backend.backend()) != "tensorflow"


def _update(stock: Callable[..., Any], optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _thread.is_updating or _is_of_other_back_end(stock):
        return stock(optimizer, *args, **kwargs)
    updater, call = _updater_of(optimizer), _signature(stock).bind(optimizer, *args, **kwargs)
    _watch_arguments(updater, optimizer, call.arguments)
    is_eager = tf.executing_eagerly()
    if is_eager:
        before = updater.begin()
    else:
        graphs.add(graphs.UPDATES, updater)
    _thread.is_updating = True
    try:
        result = stock(*call.args, **call.kwargs)
    finally:
        _thread.is_updating = False
    if is_eager and (step := updater.end(before)):
        session.after_step(step)
    return result


_signature = functools.cache(inspect.signature)


def is_within_update() -> bool:
    return _thread.is_updating


def close_step() -> None:
    if updater := _open_steps.pop(_roles.current(), None):
        session.after_step(updater.end_step())


def open_step(updater: Updater) -> None:
    updater.record_gradients(progress.steps_done() + 1)
    _open_steps[_roles.current()] = updater


def _by_hand_for(weights: list[Any]) -> Updater:
    kept: dict[object, Updater] = vars(_roles.current()).setdefault("updates_by_hand", {})
    key = tuple(part and (part.role, part.label) for each in weights for part in variables.parts_of(each))
    if key not in kept:
        kept[key] = Updater()
        kept[key].add_weights(weights)
    return kept[key]


def _record_as_outputs(gradients: Any) -> None:
    """A model's gradient for its input, as in a saliency map, leads to no step that would show it."""
    if tf.executing_eagerly() and places.running.has_taped_a_model and not record.could_possibly_record():
        checkpoints.record_outputs(tensors.snapshots(tensors.within(gradients)))


def _differentiate(
    stock: Callable[..., Any], tape: Any, target: Any, sources: Any, *args: Any, **kw: Any
) -> Any:
    weights = [each for each in tf.nest.flatten(sources) if None not in variables.parts_of(each)]
    if not weights:
        gradients = stock(tape, target, sources, *args, **kw)
        _record_as_outputs(gradients)
        return gradients
    if has_optimizer or not checkpoints.is_in_own_lane():
        if not tf.executing_eagerly():
            graphs.add(graphs.GRADIENTS, None)
        return stock(tape, target, sources, *args, **kw)
    updater = _by_hand_for(weights)
    if tf.executing_eagerly():
        close_step()
        updater.begin()
    gradients = tf.nest.map_structure(updater.watch, stock(tape, target, sources, *args, **kw))
    if tf.executing_eagerly():
        open_step(updater)
    else:
        graphs.add(graphs.GRADIENTS, updater)
    return gradients


def _make_optimizer(stock: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    global has_optimizer
    has_optimizer = True
    stock(*args, **kwargs)


def _patch_optimizer(patches: Patches, name: str, method: str, module: Any) -> None:
    patches.wrap(getattr(module, name), "__init__", _make_optimizer)
    patches.wrap(getattr(module, name), method, _update)


def _close_steps() -> None:
    own_task = _roles.running.task
    while _open_steps:
        _roles.running.task, updater = _open_steps.popitem()  # perhaps of a thread that has ended
        if not session.is_stopped:
            updater.end_step()
    _roles.running.task = own_task


def _finish() -> None:
    _close_steps()
    for updater in list(_updaters.values()):
        variables.look_for_nan(updater.weights)


def install(patches: Patches) -> None:
    for module, name, method in _OPTIMIZERS:
        patches.after_import(module, functools.partial(_patch_optimizer, patches, name, method))
    patches.wrap(tf.GradientTape, "gradient", _differentiate)
    os.register_at_fork(after_in_child=_open_steps.clear)
    os.register_at_fork(after_in_child=_updaters.clear)
    session.task_finishers.append(_close_steps)
    session.finishers.append(_finish)
