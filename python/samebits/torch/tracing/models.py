"""The last state of every module that has tensors: at exit, or earlier if it dies first."""

from __future__ import annotations

import gc
import itertools
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from torch.nn import Module
from torch.nn.modules import module as module_hooks

from samebits import _roles
from samebits._patches import Patches
from samebits.torch._compiler import never_compiled
from samebits.torch.tracing import checkpoints
from samebits.tracing import session


class _Known(NamedTuple):
    module: weakref.ref[Module]
    role: bytes
    name: str  # the same in every run
    steps_before: int


_known: dict[int, _Known] = {}
_counters: dict[tuple[bytes, str], Iterator[int]] = {}


@never_compiled
def _meet(module: Module, *registered: object) -> None:
    if id(module) not in _known and not (registered and registered[-1] is None):
        role, kind = _roles.current().identity, type(module).__name__
        number = next(_counters.setdefault((role, kind), itertools.count()))
        _known[id(module)] = _Known(
            weakref.ref(module), role, f"{kind} {number}", checkpoints.steps_in_process
        )


def _own_tensors(module: Module) -> list[object]:
    return [*vars(module).get("_parameters", {}).values(), *vars(module).get("_buffers", {}).values()]


def _set_state(stock: Callable[..., None], module: Module, state: Any) -> None:
    stock(module, state)
    if _own_tensors(module):
        _meet(module)


def _record(module: Module, known: _Known) -> None:
    step = checkpoints.steps_in_process
    checkpoints.record(checkpoints.FINAL_MODEL, step, known.name, _own_tensors(module), known.role)


@never_compiled
def _die(module: Module, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
    known = None if is_finalizing() else _known.pop(id(module), None)
    # One that lived through no step, such as a head that was replaced, had no part in the training.
    if known and known.steps_before < checkpoints.steps_in_process:
        _record(module, known)


def _finish() -> None:
    if checkpoints.has_any:
        gc.collect()  # or it would be chance which of the dead are still there
        for known in list(_known.values()):
            if (module := known.module()) is not None:
                _record(module, known)
    _known.clear()


def install(patches: Patches) -> None:
    module_hooks.register_module_parameter_registration_hook(_meet)
    module_hooks.register_module_buffer_registration_hook(_meet)
    patches.wrap(Module, "__setstate__", _set_state)
    Module.__del__ = _die  # type: ignore[attr-defined]
    os.register_at_fork(after_in_child=_known.clear)
    session.finishers.append(_finish)
