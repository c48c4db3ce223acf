"""Gives DistributedDataParallel a communication hook that adds gradients in rank order.

A reducer takes one hook for good. So ours comes as late as it can, with the first forward pass, and stands in
for any that the script registers after that.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.algorithms.join import Join
from torch.nn.parallel import DistributedDataParallel

from samebits import _notes
from samebits._patches import Patches
from samebits.torch import _rank_sums
from samebits.torch._compiler import never_compiled

_HAS_OWN_HOOK = "has a communication hook of its own"


class _Hook:
    def __init__(self, model: Any, patches: Patches) -> None:
        self.model = weakref.ref(model)
        self.patches = patches
        self.users_hook: Callable[[Any], Any] | None = None
        self.counting: Any = None  # under `join`, the all-reduce that counts the ranks with inputs left

    def _divisor(self, model: Any) -> int:
        if self.counting is None or model._divide_by_initial_world_size:
            return int(model.process_group.size())
        self.counting.wait()
        return int(self.counting.result()[0].item())

    @never_compiled
    def reduce(self, bucket: Any) -> Any:
        if self.users_hook is not None:
            return self.users_hook(bucket)
        model: Any = self.model()
        # Before the sum, as stock does: float16 could overflow otherwise, and ranks that have joined do not
        # know the divisor.
        terms = bucket.buffer().mul_(1 / self._divisor(model))
        # A sparse gradient has a bucket to itself, and gloo adds those in rank order.
        if self.patches.active and not terms.is_sparse:
            return _rank_sums.add_in_rank_order(terms, model.process_group)
        work: Any = dist.all_reduce(terms, group=model.process_group, async_op=True)
        return work.get_future().then(lambda done: done.value()[0])


# By reducer, which is not pickled or copied with its model. None where DDP is left alone.
_hooks: weakref.WeakKeyDictionary[Any, _Hook | None] = weakref.WeakKeyDictionary()


def _note_stock_order(model: Any, reason: str) -> None:
    if model.process_group.size() > 2:
        _notes.note("rank-order", reason)


def _register_users(stock: Callable[..., None], reducer: Any, state: object, comm_hook: Any) -> None:
    ours = _hooks.get(reducer)
    if ours is None or ours.users_hook is not None:
        stock(reducer, state, comm_hook)  # which refuses a second one
        return
    ours.users_hook = functools.partial(comm_hook, state)
    if ours.patches.active:
        _note_stock_order(ours.model(), _HAS_OWN_HOOK)


def _register_builtin(stock: Callable[..., None], reducer: Any, comm_hook_type: Any) -> None:
    from torch.distributed.algorithms.ddp_comm_hooks import default_hooks

    ours = _hooks.get(reducer)
    if ours is None or ours.users_hook is not None:
        stock(reducer, comm_hook_type)
        return
    model: Any = ours.model()
    twins = {"ALLREDUCE": default_hooks.allreduce_hook, "FP16_COMPRESS": default_hooks.fp16_compress_hook}
    _register_users(stock, reducer, model.process_group, twins[comm_hook_type.name])


@never_compiled
def _count_ranks(stock: Callable[[Any], Any], joinable: Any) -> Any:
    work = stock(joinable)
    if isinstance(joinable, DistributedDataParallel) and (ours := _hooks.get(joinable.reducer)):
        ours.counting = work
    return work


def _wrap_forward_notice(patches: Patches, around: Callable[..., Any]) -> None:
    """DDP gives this notice in each forward pass, with or without `join`, and where no compiler traces it."""
    patches.wrap_static(Join, "notify_join_context", around)


@functools.cache
def _serve_hooks() -> None:
    """These patches outlast disable(), as the hooks do. They pass over every other reducer."""
    lasting = Patches()
    lasting.wrap(dist, "_register_comm_hook", _register_users)
    lasting.wrap(dist, "_register_builtin_comm_hook", _register_builtin)
    _wrap_forward_notice(lasting, _count_ranks)


def _register_ours(model: Any, patches: Patches) -> _Hook | None:
    if not _rank_sums.can_serve(model.process_group, model.device):
        _note_stock_order(model, "runs on neither gloo nor NCCL")
        return None
    hook = _Hook(model, patches)
    try:
        torch._C._distributed_c10d._register_comm_hook(model.reducer, hook, _Hook.reduce)
    except RuntimeError:
        _note_stock_order(model, _HAS_OWN_HOOK)
        return None
    if model._delay_all_reduce_params:
        _note_stock_order(model, "delays the all-reduce of some parameters")
    _serve_hooks()
    return hook


def _attach(model: Any, patches: Patches) -> None:
    if not isinstance(model, DistributedDataParallel) or model.process_group.size() == 1:
        return
    if model.reducer not in _hooks:
        _hooks[model.reducer] = _register_ours(model, patches)
    elif ours := _hooks[model.reducer]:
        ours.patches = patches


def install(patches: Patches) -> None:
    @never_compiled
    def before_forward(stock: Callable[[Any], Any], joinable: Any) -> Any:
        _attach(joinable, patches)
        return _count_ranks(stock, joinable)

    def shadow_backward(stock: Callable[[Any], None], model: Any) -> None:
        _attach(model, patches)  # a rank with no inputs at all makes no forward pass
        stock(model)

    _wrap_forward_notice(patches, before_forward)
    patches.wrap(DistributedDataParallel, "_match_all_reduce_for_bwd_pass", shadow_backward)
