"""Calls of modules: which one is running, and what a model gives in evaluation."""

from __future__ import annotations

import dataclasses
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.nn import Module

from samebits._patches import Patches
from samebits.torch._compiler import never_compiled, never_compiled_alone
from samebits.torch.tracing import checkpoints, keras_layers
from samebits.tracing import progress

_MAX_NESTING = 8


class _Running(threading.local):
    def __init__(self) -> None:
        self.modules: list[Module] = []
        self.names: dict[int, str] | None = None  # within the outermost of them
        self.callers: dict[int, Any] = {}  # by depth: where each was called from, once that has been asked
        self.trained: weakref.WeakValueDictionary[int, Module] = weakref.WeakValueDictionary()


running = _Running()
call_code: object = None  # of the frames that stand for those modules
_evaluations = progress.Evaluations()


def running_module() -> str:
    """The innermost module's name within the outermost."""
    if not (modules := running.modules):
        return ""
    if keras_layers.is_layer(modules[0]) or keras_layers.is_layer(modules[-1]):
        return keras_layers.name_of(modules)
    if running.names is None:
        running.names = {id(module): name for name, module in modules[0].named_modules()}
    return running.names.get(id(modules[-1])) or type(modules[-1]).__name__


def take_trained_models() -> list[Module]:
    """Those that this thread has run in training mode since it last asked."""
    models = list(running.trained.values())
    running.trained.clear()
    return models


def _tensors_in(value: Any, depth: int = 0) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth < _MAX_NESTING:
        if isinstance(value, Mapping):
            value = [value[key] for key in sorted(value, key=str)]
        elif isinstance(value, torch.distributions.Distribution) or dataclasses.is_dataclass(value):
            value = list(getattr(value, "__dict__", {}).values())
        for item in value if isinstance(value, (list, tuple)) else ():
            yield from _tensors_in(item, depth + 1)


def is_symbolic() -> bool:
    native: Any = torch._C
    return bool(
        native._get_dispatch_mode(native._TorchDispatchModeKey.FAKE)
        or native._get_dispatch_mode(native._TorchDispatchModeKey.PROXY)
        or (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
    )


@never_compiled
def _after_outermost(model: Module, result: object) -> None:
    running.names = None
    if is_training := getattr(model, "training", False):  # a frozen TorchScript module has no such attribute
        running.trained[id(model)] = model
    is_training = is_training and torch.is_grad_enabled()
    if is_training or next(Module.parameters(model), None) is None or is_symbolic():
        return
    _record_outputs(list(_tensors_in(result)))


@never_compiled
def _after_outermost_layer(layer: Any, result: object, training: object) -> None:
    """Keras passes the mode as an argument, and works out shapes by calling a layer on empty tensors."""
    running.names = None
    if training is not False:
        running.trained[id(layer)] = layer
    is_training = training is not False and torch.is_grad_enabled()
    if not is_training and layer.weights and not is_symbolic():
        _record_outputs([tensor for tensor in _tensors_in(result) if not tensor.is_meta])


def _record_outputs(outputs: list[torch.Tensor]) -> None:
    if outputs:
        step, number = progress.steps_done(), _evaluations.next_number()
        checkpoints.record(progress.OUTPUTS, step, str(number or ""), outputs)


def _save(stock: Callable[..., None], obj: object, *args: Any, **kwargs: Any) -> None:
    # Without any step, what is fitted to a model's outputs in closed form would go unseen.
    if _evaluations.latest_step() == 0 and not progress.steps_in_process:
        _record_outputs([tensor for tensor in _tensors_in(obj) if tensor.dtype != torch.uint8])
    stock(obj, *args, **kwargs)


def install(patches: Patches) -> None:
    # A hook on each module would turn off the fast path of transformers, and a global one makes
    # torch.compile warn.
    stock = Module.__call__
    is_compiling = torch.compiler.is_dynamo_compiling

    @never_compiled_alone
    def call(self: Module, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return stock(self, *args, **kwargs)
        modules = running.modules
        modules.append(self)
        running.callers.pop(len(modules), None)
        try:
            result = stock(self, *args, **kwargs)
        finally:
            modules.pop()
        if not modules:
            if keras_layers.is_layer(self):
                _after_outermost_layer(self, result, kwargs.get("training"))
            else:
                _after_outermost(self, result)
        return result

    global call_code
    call_code = call.__code__
    patches.replace(Module, "__call__", call)
    patches.wrap_exported(torch.serialization, "save", _save, by=torch)
