"""Sees every op, in every Python thread: as it runs eagerly, or as it is added to a graph."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

from tensorflow.python.eager import record
from tensorflow.python.framework import op_callbacks

from samebits import _trace
from samebits._patches import Patches
from samebits.tensorflow.tracing import (
    facts,
    generators,
    graph_ops,
    graphs,
    places,
    plans,
    risks,
    taps,
    tensors,
    variables,
)
from samebits.tracing import session


def _record(plan: plans.Plan, inputs: Sequence[Any], attributes: Any, outputs: Sequence[Any]) -> None:
    site, flags = places.locate()
    places.remember(attributes, site)
    written = variables.behind(inputs) if plan.writes else []
    inputs = inputs[: plan.inputs_seen]
    before = tensors.snapshots(inputs) + b"".join(variable.last for variable in written)
    after = tensors.snapshots(outputs[: plan.outputs_seen]) + variables.snapshots(written)
    if after:
        facts.record()
        taps.collect()  # a pipeline's ops come before the one that takes their result
        is_closed = all(tensors.is_eager(each) and tensors.is_numeric(each) for each in inputs)
        flags |= _trace.OP_IMPORTS if plan.imports or not is_closed else 0
        # The attributes of such an op may hold addresses and serial numbers.
        settings = plan.name if flags & _trace.OP_IMPORTS else f"{plan.name} {attributes}"
        call = (_trace.text(plan.name), settings, places.number_of(site), flags, plan.draws)
        _trace.snapshot_op(call, before, after, False)


def _see(
    name: Any, inputs: Any, attributes: Any, outputs: Any, op_name: Any = None, graph: Any = None
) -> Any:
    plan = plans.plan_for(name)
    if plan is None:
        return None
    if plan.racy:
        risks.look_at(plan, inputs, graph and graph.get_operation_by_name(op_name))
    if graph is not None:
        generators.look_at(plan, graph)
        graphs.contents(graph).sites[op_name] = places.locate()[0]
        if session.traces_ops and taps.fit_into(graph):
            return graph_ops.tap(graph, plan, inputs, attributes, outputs)
        return None
    if plan.writes:
        variables.mark_written(variables.behind(inputs))
    if session.traces_ops and plan.is_recorded:
        _record(plan, inputs, attributes, outputs or ())
    elif record.could_possibly_record():
        places.remember(attributes, places.locate()[0])
    return None


def _run_thread(stock: Callable[..., None], started: threading.Thread) -> None:
    op_callbacks.add_op_callback(_see)
    stock(started)


def install(patches: Patches) -> None:
    op_callbacks.add_op_callback(_see)
    patches.wrap(threading.Thread, "_bootstrap_inner", _run_thread)
