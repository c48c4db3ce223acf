"""Follows an op in a graph with a tap, where that changes nothing that TensorFlow or Keras infers."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from samebits import _trace
from samebits.tensorflow.tracing import graphs, places, plans, taps, tensors

# An op that reads one of these is recorded as reading its input. Keras looks behind the last two for logits.
_TRANSPARENT = ("Identity", "StopGradient", "PreventGradient", "EnsureShape", "Softmax", "Sigmoid")
_STATIC = ("Const", "Shape", "ShapeN", "Size", "Rank", "TensorListLength", "TensorListElementShape")
_LONGEST_SHAPE = 8


class _Source(NamedTuple):
    """What a tap is given for an input."""

    slot: str
    tensor: Any
    is_static: bool = False  # made of constants and shapes alone
    through: str = ""


def _source_of(graph: Any, tensor: Any) -> _Source:
    known: _Source | None = graphs.contents(graph).sources.get(tensor.name)
    return known or _Source(taps.INPUT, tensor, tensor.op.type in _STATIC)


def _may_be_shape(tensor: Any) -> bool:
    """A tap would hide which parts of it are known."""
    count = tensor.shape.num_elements()
    return bool(tensor.dtype.is_integer and count is not None and count <= _LONGEST_SHAPE)


def _settings(plan: plans.Plan, attributes: Sequence[Any], sources: list[_Source]) -> str:
    serialized = (value.SerializeToString(deterministic=True) for value in attributes[1::2])
    values = sorted(zip(attributes[::2], serialized, strict=True))
    return f"{plan.name} {values} {[source.through for source in sources]}"


def _record(call: tuple[int, str, int, int, bool], inputs: bytes, outputs: bytes) -> None:
    _trace.snapshot_op(call, inputs, outputs, True)


def tap(graph: Any, plan: plans.Plan, inputs: Sequence[Any], attributes: Any, outputs: Sequence[Any]) -> Any:
    """Returns the tensors that stand for the op's outputs, or None to leave them."""
    if not outputs or outputs[0].graph is not graph:  # a loop's gradient moves some ops to the forward graph
        return None
    known, inputs = graphs.contents(graph).sources, inputs[: plan.inputs_seen]
    sources = [_source_of(graph, each) for each in inputs if tensors.is_numeric(each)]
    if plan.name in _TRANSPARENT and sources:
        known[outputs[0].name] = sources[0]._replace(through=f"{sources[0].through} {plan.name}")
        return None
    imports = plan.imports or len(sources) < len(inputs)
    if not plan.is_recorded or plan.name in _STATIC or plan.name == "OptionalGetValue":
        return None
    if not (imports or plan.draws) and all(source.is_static for source in sources):
        known.update((each.name, _Source(taps.INPUT, each, True)) for each in outputs)
        return None
    is_from_integers = not (imports or plan.draws) and all(each.dtype.is_integer for each in inputs)
    watched = [
        at
        for at, each in enumerate(outputs[: plan.outputs_seen])
        if tensors.is_numeric(each) and not (is_from_integers and _may_be_shape(each))
    ]
    if not watched:
        return None

    site, flags = places.locate()
    settings = plan.name if imports else _settings(plan, attributes, sources)
    flags |= _trace.OP_IMPORTS if imports else 0
    call = (_trace.text(plan.name), settings, places.number_of(site), flags, plan.draws)
    slots = "".join(source.slot for source in sources) + (taps.OUTPUT + taps.NEW_TOKEN) * len(watched)
    given = [source.tensor for source in sources]
    for at in watched:
        given += [outputs[at], taps.blank_token(graph)]
    tapped = taps.insert(graph, slots, given, functools.partial(_record, call))[len(sources) :]
    replaced = list(outputs)
    for at, output, token in zip(watched, tapped[::2], tapped[1::2], strict=True):
        replaced[at] = output
        known[output.name] = known[outputs[at].name] = _Source(taps.TOKEN, token)
    return replaced
