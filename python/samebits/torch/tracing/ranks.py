"""Learns this process's rank from its process group, and what decides the order of DDP's sums."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from samebits import _trace
from samebits._patches import Patches
from samebits.tracing import session

_recorded_facts: set[str] = set()


def _record_first(name: str, value: object) -> None:
    if name not in _recorded_facts:
        _recorded_facts.add(name)
        _trace.fact(name, str(value))


def _is_real() -> bool:
    """The other ranks of a fake group do not exist."""
    try:
        return dist.get_backend() != "fake"
    except ValueError:  # a group that was made by hand
        return False


def _record_rank() -> None:
    if dist.is_initialized() and _is_real():
        session.join_group(dist.get_rank(), dist.get_world_size())
        _record_first("ranks", dist.get_world_size())


def _init_process_group(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    session.join_group()  # from here on it may wait for a rank that has died
    result = stock(*args, **kwargs)
    _record_rank()  # again, since `run` may have given the process another role
    return result


def _set_default_group(stock: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    """This also sees the callers that took init_process_group before it was patched, as device meshes do."""
    stock(*args, **kwargs)
    _record_rank()


def _make_ddp(stock: Callable[..., None], model: Any, /, *args: Any, **kwargs: Any) -> None:
    stock(model, *args, **kwargs)
    _record_first("DDP's bucket size", f"{model.bucket_bytes_cap} bytes")


def install(patches: Patches) -> None:
    patches.wrap_exported(dist.distributed_c10d, "init_process_group", _init_process_group, by=dist)
    patches.wrap(dist.distributed_c10d, "_update_default_pg", _set_default_group)
    patches.wrap(torch.nn.parallel.DistributedDataParallel, "__init__", _make_ddp)
    os.register_at_fork(after_in_child=_recorded_facts.clear)
