"""Records collectives, sends and receives, each under a name that its other ranks give it too.

None is waited for sooner than the script would: ranks may start theirs in different orders.
"""

from __future__ import annotations

import collections
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from samebits import _frames, _trace
from samebits.torch.tracing import places

_native: Any = getattr(torch._C, "_distributed_c10d", None)

_IN_PLACE, _FUNCTIONAL = "c10d", "_c10d_functional"
_GROUPS = {"process_group", "group_name"}
_SENDS, _RECEIVES = {"send", "isend"}, {"recv_", "irecv", "recv_any_source_"}

_calls: collections.Counter[str] = collections.Counter()
os.register_at_fork(after_in_child=_calls.clear)


class Plan(NamedTuple):
    name: str
    text: int
    uses: dict[str, int]  # by argument, in their order
    flags: int
    is_functional: bool


def is_distributed(op: Any) -> bool:
    return getattr(op, "namespace", None) in (_IN_PLACE, _FUNCTIONAL)


def may_communicate(subclass: type) -> bool:
    return subclass.__name__ == "DTensor" and subclass.__module__.startswith("torch.")


def _use(name: str, argument: Any, is_functional: bool) -> bytes:
    """The schemas of c10d do not say what they write."""
    if argument.is_out or argument.name.startswith("output") or name in _RECEIVES:
        return b"o"
    if is_functional:
        return b"w" if argument.alias_info is not None and argument.alias_info.is_write else b"r"
    return b"w" if argument.name == "tensors" and name not in _SENDS else b"r"


def plan_for(op: Any) -> Plan | None:
    """None for one that moves no data, such as a wait."""
    name, arguments = op._schema.name.partition("::")[2], op._schema.arguments
    if "barrier" in name or name == "batch_p2p_ops" or not any(each.name in _GROUPS for each in arguments):
        return None
    is_functional = op.namespace == _FUNCTIONAL
    uses = {
        each.name: (_use(name, each, is_functional) if "Tensor" in str(each.type) else b"r")[0]
        for each in arguments
    }
    flags = _trace.OP_COLLECTIVE | (_trace.OP_REDUCES if "reduce_op" in uses else 0)
    return Plan(name, _trace.text(name), uses, flags, is_functional)


def _group_in(given: dict[str, Any]) -> Any:
    group = given.get("process_group", given.get("group_name"))
    if isinstance(group, str):
        return _native._resolve_process_group(group)
    return dist.ProcessGroup.unbox(group) if isinstance(group, torch.ScriptObject) else group


def _uses_here(plan: Plan, given: dict[str, Any], rank: int) -> dict[str, int]:
    """A broadcast reads only its source's tensor, and only the destination of a reduce gets the sum."""
    is_root = rank == given.get("root_rank", given.get("src"))
    first = next(iter(plan.uses))
    if plan.name == "broadcast_":
        return plan.uses | {first: ord("r" if is_root else "o")}
    if plan.name == "broadcast" and not is_root:
        return plan.uses | {first: ord("-")}
    return plan.uses | {first: ord("r")} if plan.name == "reduce_" and not is_root else plan.uses


def _meeting(plan: Plan, given: dict[str, Any], group: Any) -> tuple[str, int]:
    """Its name, and how many ranks take part."""
    try:
        name = f"{group.group_name} {group.size()} from {dist.get_global_rank(group, 0)}"
    except (RuntimeError, ValueError):  # a group that was made by hand
        name = f"of {group.size()}"
    if plan.name in _SENDS:
        name += f" {group.rank()} to {given['dst']} {given['tag']}"
    elif plan.name in _RECEIVES:
        name += f" {given.get('src')} to {group.rank()} {given['tag']}"
    _calls[name] += 1
    return f"{name} {_calls[name]}", 2 if plan.name in _SENDS | _RECEIVES else group.size()


def _is_called_by_reducer() -> bool:
    """DDP's own all-reduce comes from within the autograd engine, through no Python."""
    caller = _frames.caller()
    return caller is None or _frames.module_of(caller) == torch.autograd.graph.__name__


def _wait_for(result: Any) -> None:
    work = result[-1] if isinstance(result, tuple) else result
    if (unboxed := dist.Work.unbox(work)) is not None:
        unboxed.wait()


def record(plan: Plan, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    given = dict(zip(plan.uses, args, strict=False)) | kwargs
    group = _group_in(given)
    uses, meeting = _uses_here(plan, given, group.rank()), _meeting(plan, given, group)
    site, flags = places.locate()
    flags |= plan.flags | (_trace.OP_OF_DDP if plan.name == "allreduce_" and _is_called_by_reducer() else 0)
    op = _trace.begin_op(
        (plan.text, bytes(uses.values()), uses, 0), args, kwargs, places.number_of(site), flags
    )
    result = run(*args, **kwargs)
    # On a GPU there may be no work to wait for, and its stream is not known.
    is_awaited = given.get("async_op") is False and not torch.cuda.is_initialized()
    if is_awaited:
        _wait_for(result)
    _trace.end_collective(op, result if plan.is_functional else None, *meeting, not is_awaited)
    return result
