"""Records every op, in every thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from samebits import _trace
from samebits._patches import Patches
from samebits.torch._compiler import never_compiled
from samebits.torch.tracing import generators, outside_writes, places, plans
from samebits.tracing import session

_native: Any = torch._C
_FAKE = _native._TorchDispatchModeKey.FAKE

# By id, as hashing an op runs Python code. The op is kept so that its id stays its own.
_plans: dict[int, tuple[object, plans.Plan | None]] = {}


class _Thread(threading.local):
    is_muted = False


thread = _Thread()


def _generators_for(plan: plans.Plan, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Generator]:
    position = plan.generator_position
    own = args[position] if position is not None and position < len(args) else kwargs.get("generator")
    return [own] if own is not None else generators.defaults()


def _fill(result: object) -> None:
    if type(result) is torch.Tensor and result.layout is torch.strided and not result.is_meta:
        result.untyped_storage().fill_(session.fill)


def record(plan: plans.Plan, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    site, flags = places.locate(plan.flags == places.IMPORTS)
    outside_writes.look()
    op = _trace.begin_op(plan.recipe, args, kwargs, places.number_of(site), flags | plan.flags)
    if plan.may_draw:
        result, state = generators.draw(
            lambda: run(*args, **kwargs), _generators_for(plan, args, kwargs), site[:2]
        )
    else:
        result, state = run(*args, **kwargs), None
        if plan.is_fresh_memory and session.fill is not None:
            _fill(result)
    _trace.end_op(op, result, state)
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
        self, op: Any, types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        run, kwargs = getattr(op, "_op", op), kwargs or {}
        # What the compiler computes depends on its cache, and not on the script.
        if thread.is_muted or _native._get_dispatch_mode(_FAKE) or torch._guards.CompileContext.try_get():
            return run(*args, **kwargs)
        known = _plans.get(id(op))
        if known is None:
            known = _plans[id(op)] = (op, plans.plan_for(op))
        if known[1] is not None:
            return record(known[1], run, args, kwargs)
        if places.has_new_node():
            places.locate()
        return run(*args, **kwargs)


def _leave() -> None:
    if _native._len_torch_dispatch_stack() == 1 and isinstance(_native._get_dispatch_stack_at(0), _Tracer):
        _native._pop_torch_dispatch_stack(None)


def _run_thread(stock: Callable[..., None], started: threading.Thread) -> None:
    _native._push_on_torch_dispatch_stack(_Tracer())
    try:
        stock(started)
    finally:
        _leave()


def install(patches: Patches) -> None:
    _native._push_on_torch_dispatch_stack(_Tracer())
    patches.wrap(threading.Thread, "_bootstrap_inner", _run_thread)
    session.finishers.append(_leave)
