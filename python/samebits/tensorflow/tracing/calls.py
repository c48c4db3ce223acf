"""Calls of traced functions: a training step, an evaluation or, with XLA, one op."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.eager import record
from tensorflow.python.eager.polymorphic_function import concrete_function
from tensorflow.python.framework import auto_control_deps_utils

from samebits import _trace
from samebits._patches import Patches
from samebits.tensorflow.tracing import (
    checkpoints,
    facts,
    graphs,
    places,
    risks,
    steps,
    taps,
    tensors,
    variables,
)
from samebits.tracing import notebook, session


def _written_inputs(graph: Any) -> list[int]:
    contents = graphs.contents(graph)
    if contents.written_inputs is None:
        only_read = set(auto_control_deps_utils.get_read_only_resource_input_indices_graph(graph))
        contents.written_inputs = [
            at for at, each in enumerate(graph.inputs) if each.dtype == tf.resource and at not in only_read
        ]
    return contents.written_inputs


def _is_compiled(function: Any) -> bool:
    return bool(getattr(function._attrs.get("_XlaMustCompile"), "b", False))


@functools.cache
def _note_compiled() -> None:
    notebook.note("compiled", "XLA", places.here(), b"")


def _record_as_op(function: Any, inputs: bytes, result: object, written: list[variables.Variable]) -> None:
    """Its own ops have been recorded, unless it is compiled. This adds what it did to variables."""
    site, flags = places.locate()
    is_compiled = _is_compiled(function)
    name = "XLA computation" if is_compiled else "tf.function"
    found = graphs.contents(function.graph).found
    # Only for a compiled graph, with no hidden generator, are equal inputs known to call for equal outputs.
    is_closed = is_compiled and not found[graphs.DRAWS]
    flags |= (_trace.OP_COMPILED if is_compiled else 0) | (0 if is_closed else _trace.OP_IMPORTS)
    outputs = tensors.snapshots(tensors.within(result)) + variables.snapshots(written)
    call = (_trace.text(name), function.graph.name, places.number_of(site), flags, False)
    _trace.snapshot_op(call, inputs, outputs, False)


def _is_evaluation(graph: Any, used: list[variables.Variable]) -> bool:
    takes_gradients = graphs.contents(graph).found[graphs.GRADIENTS] or places.running.differentiated
    return any(each.is_of_model for each in used) and not (takes_gradients or places.running.layers)


def _call(stock: Callable[..., Any], function: Any, tensor_inputs: Any, captured_inputs: Any) -> Any:
    graph = function.graph
    risks.look_at_sums(graph)
    if _is_compiled(function):
        _note_compiled()
    if not tf.executing_eagerly():
        graphs.add_callee(graph)
    if not tf.executing_eagerly() or not checkpoints.is_in_own_lane():
        return stock(function, tensor_inputs, captured_inputs)

    found, arguments = graphs.contents(graph).found, [*tensor_inputs, *captured_inputs]
    used = variables.behind(arguments)
    written = variables.behind(arguments[at] for at in _written_inputs(graph) if at < len(arguments))
    optimizers = [] if steps.is_within_update() else list(found[graphs.UPDATES])
    by_hand = [] if steps.has_optimizer else list(filter(None, found[graphs.GRADIENTS]))
    if by_hand:
        steps.close_step()
    counts = [updater.begin() for updater in optimizers + by_hand]
    inputs = tensors.snapshots(arguments) + variables.snapshots(used) if session.traces_ops else b""

    result = stock(function, tensor_inputs, captured_inputs)

    variables.mark_written(written)
    taps.collect()
    if session.traces_ops:
        facts.record()
        gradients = b"".join(updater.gradients() for updater in optimizers + by_hand)
        _record_as_op(function, inputs + gradients, result, written)
    for updater in by_hand[:-1]:
        updater.end_step()
    if by_hand:
        steps.open_step(by_hand[-1])
    elif optimizers:
        # All first, or a stop would come between two updates that have both been made.
        ended = [updater.end(count) for updater, count in zip(optimizers, counts, strict=True)]
        if any(ended):
            session.after_step(max(ended))
    elif record.could_possibly_record():
        places.running.has_taped_a_model |= any(each.is_of_model for each in used)
    elif _is_evaluation(graph, used):
        # A test step often returns nothing, and leaves its results in metrics.
        metrics = variables.snapshots(each for each in written if each.is_of_metric)
        checkpoints.record_outputs(tensors.snapshots(tensors.within(result)) + metrics)
    return result


def _run_session(stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    notebook.note("session", "tf.compat.v1.Session", ("", 0))
    return stock(*args, **kwargs)


def install(patches: Patches) -> None:
    for name in ("run", "partial_run", "make_callable", "_make_callable_from_options"):
        patches.wrap(BaseSession, name, _run_session)
    patches.wrap(concrete_function.ConcreteFunction, "_call_flat", _call)
