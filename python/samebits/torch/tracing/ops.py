"""Records every op, in every thread."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from samebits import _trace
from samebits._patches import Patches
from samebits.torch._compiler import never_compiled
from samebits.torch.tracing import collectives, generators, outside_writes, places, plans
from samebits.tracing import session

_native: Any = torch._C
_get_mode, _FAKE = _native._get_dispatch_mode, _native._TorchDispatchModeKey.FAKE
_compiler_state = torch._guards._TLS
_DETACH = torch.ops.aten.detach.default
_run_detach = _DETACH._op

# By id, as hashing an op runs Python code. The ops are kept so that their ids stay their own.
_Planned = tuple[Callable[..., Any], plans.Plan | collectives.Plan | None]
_plans: dict[int, _Planned] = {}
_planned: list[object] = []


class _Thread(threading.local):
    is_muted = False


thread = _Thread()


def _learn(op: Any) -> _Planned:
    _planned.append(op)
    run = getattr(op, "_op", op)
    plan = collectives.plan_for(op) if collectives.is_distributed(op) else plans.plan_for(op)
    return _plans.setdefault(id(op), (run, plan))


def _generators_for(plan: plans.Plan, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Generator]:
    position = plan.generator_position
    own = args[position] if position is not None and position < len(args) else kwargs.get("generator")
    return [own] if own is not None else generators.defaults()


def _fill(result: object) -> None:
    if type(result) is torch.Tensor and result.layout is torch.strided and not result.is_meta:
        storage: Any = result.untyped_storage()
        storage.fill_(session.fill)


def record(plan: plans.Plan, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    recipe, own_flags, may_draw, _, is_fresh_memory = plan
    site, flags = places.locate(own_flags == _trace.OP_IMPORTS)
    if session.has_pins:
        outside_writes.look()
    op = _trace.begin_op(recipe, args, kwargs, places.number_of(site), flags | own_flags)
    if may_draw:
        result, state = generators.draw(
            functools.partial(run, *args, **kwargs), _generators_for(plan, args, kwargs), site[:2]
        )
    else:
        result, state = run(*args, **kwargs), None
        if is_fresh_memory and session.fill is not None:
            _fill(result)
    _trace.end_op(op, result, state)
    if session.has_pins:
        outside_writes.after_op(site[:2], result)
    return result


class _Tracer(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would silently do nothing

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first op would import the compiler

    @never_compiled
    def __torch_dispatch__(
        self,
        op: Any,
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if op is _DETACH:  # a third of all calls
            return _run_detach(*args)
        run, plan = _plans.get(id(op)) or _learn(op)
        kwargs = kwargs or {}
        # What the compiler computes depends on its cache, and not on the script.
        if thread.is_muted or _get_mode(_FAKE) or _compiler_state.__dict__.get("compile_context"):
            return run(*args, **kwargs)
        if types and any(map(collectives.may_communicate, types)):
            return NotImplemented  # the subclass then takes the op apart, and we see the pieces
        if isinstance(plan, plans.Plan):
            return record(plan, run, args, kwargs)
        if plan is not None:
            return collectives.record(plan, run, args, kwargs)
        if places.has_new_node():
            places.locate()
        return run(*args, **kwargs)


def _enter() -> None:
    tracer: Any = _Tracer
    _native._push_on_torch_dispatch_stack(tracer())


def _leave() -> None:
    if _native._len_torch_dispatch_stack() == 1 and isinstance(_native._get_dispatch_stack_at(0), _Tracer):
        _native._pop_torch_dispatch_stack(None)


def _run_thread(stock: Callable[..., None], started: threading.Thread) -> None:
    _enter()
    try:
        stock(started)
    finally:
        _leave()


def _wait_for_collective(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """gloo copies some results into place only now. That belongs to the collective, which is recorded."""
    was_muted, thread.is_muted = thread.is_muted, True
    try:
        return stock(*args, **kwargs)
    finally:
        thread.is_muted = was_muted


def install(patches: Patches) -> None:
    _enter()
    patches.wrap(threading.Thread, "_bootstrap_inner", _run_thread)
    if torch.distributed.is_available():
        patches.wrap(torch.distributed.Work, "wait", _wait_for_collective)
    session.finishers.append(_leave)
