"""A graph that Inductor has compiled counts as one op: its fused kernels cannot be seen one by one."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from samebits import _trace
from samebits._patches import Patches
from samebits.torch._compiler import never_compiled
from samebits.torch.tracing import ops, plans
from samebits.tracing import notebook, session


@functools.cache
def _note_once() -> None:
    notebook.note("compiled", "torch.compile", notebook.here(), b"")


@never_compiled
def _call_graph(stock: Callable[..., Any], graph: Any, inputs: list[Any]) -> Any:
    _note_once()
    if not session.traces_ops or ops.thread.is_muted:
        return stock(graph, inputs)

    def run(*_: object) -> Any:
        ops.thread.is_muted = True
        try:
            return stock(graph, inputs)
        finally:
            ops.thread.is_muted = False

    uses = b"".join(b"w" if at in graph.mutated_input_idxs else b"r" for at in range(len(inputs)))
    plan = plans.Plan((_trace.text("compiled graph"), uses, {}, 0), _trace.OP_COMPILED, may_draw=True)
    return ops.record(plan, run, tuple(inputs), {})


def install(patches: Patches) -> None:
    patches.after_import(
        "torch._inductor.output_code",
        lambda module: patches.wrap(module.CompiledFxGraph, "__call__", _call_graph),
    )
