"""Finds a training's steps: an optimizer's updates or, where there is none, the backward passes."""

from __future__ import annotations

import collections
import os
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.optim.optimizer import (
    Optimizer,
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from samebits import _frames, _roles
from samebits._patches import Patches
from samebits.torch._compiler import never_compiled
from samebits.torch.tracing import calls, carried, checkpoints, generators, keras_layers, places, tensors
from samebits.tracing import notebook, progress, session
from samebits.tracing.progress import (
    BUFFERS,
    FINAL_MODEL,
    GRADIENTS,
    INITIAL_WEIGHTS,
    OPTIMIZER_STATE,
    WEIGHTS,
)

_BY_HAND = "by hand"
_FIRST_NAN_CHECK = 256

_has_optimizer = False
_names: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()
_optimizer_counts: collections.Counter[bytes] = collections.Counter()
_nan_checks: list[weakref.finalize[..., Any]] = []
# By role: the weights of a backward pass, whose update by hand is complete when the next pass begins.
_open_steps: dict[_roles.Role, list[torch.Tensor]] = {}
_loose_weights: list[torch.Tensor] = []  # trained, and perhaps held by no module
_passes_since_update = 0


def _weights_in(groups: Iterable[dict[str, Any]]) -> list[torch.Tensor]:
    return [weight for group in groups for weight in group["params"]]


def _states_of(optimizer: Optimizer) -> list[list[Any]]:
    return [list(state.values()) for state in optimizer.state.values() if isinstance(state, dict)]


def _buffers_of(model: Any) -> Iterable[torch.Tensor]:
    if keras_layers.is_layer(model):
        return keras_layers.tensors_of(model.non_trainable_weights)
    return list(model.buffers())


def _record_buffers(name: str, step: int) -> None:
    models = calls.take_trained_models()
    checkpoints.record(BUFFERS, step, name, [buffer for model in models for buffer in _buffers_of(model)])


def _end_step(name: str, weights: list[torch.Tensor]) -> int:
    generators.note_unseeded_without_ops()
    step = progress.count_step()
    checkpoints.record(WEIGHTS, step, name, weights)
    if step >= _FIRST_NAN_CHECK and step.bit_count() == 1:
        checkpoints.look_for_nan(weights)
    return step


def _is_within_another_step() -> bool:
    wrappers = (
        frame
        for frame in _frames.callers()
        if frame.f_code.co_name == "wrapper" and _frames.module_of(frame) == Optimizer.__module__
    )
    return sum(1 for _ in wrappers) > 1


def _check_at_end(owner: int, groups: list[dict[str, Any]]) -> None:
    if owner == os.getpid() and not sys.is_finalizing():
        checkpoints.look_for_nan(_weights_in(groups))


def has_updated(optimizer: object) -> bool:
    return optimizer in _names


def begin_updates(optimizer: object, groups: list[dict[str, Any]]) -> None:
    role = _roles.current().identity
    _optimizer_counts[role] += 1
    name = _names[optimizer] = f"optimizer {_optimizer_counts[role]}"
    checkpoints.record(INITIAL_WEIGHTS, progress.steps_done() + 1, name, _weights_in(groups))
    _nan_checks.append(weakref.finalize(optimizer, _check_at_end, os.getpid(), groups))


def end_update(optimizer: object, weights: list[torch.Tensor], gradients: object, states: object) -> None:
    global _passes_since_update
    _passes_since_update = 0
    _loose_weights.clear()
    _open_steps.pop(_roles.current(), None)
    name, step = _names[optimizer], progress.steps_done() + 1
    checkpoints.record(GRADIENTS, step, name, gradients)
    checkpoints.record(OPTIMIZER_STATE, step, name, states)
    carried.record(step)
    _record_buffers(name, step)
    session.after_step(_end_step(name, weights))


@never_compiled
def _before_update(optimizer: Optimizer, args: object, kwargs: object) -> None:
    if not has_updated(optimizer) and not _is_within_another_step():
        begin_updates(optimizer, optimizer.param_groups)
        carried.record_first_state(
            optimizer, _names[optimizer], progress.steps_done() + 1, _states_of(optimizer)
        )


@never_compiled
def _after_update(optimizer: Optimizer, args: object, kwargs: object) -> None:
    if has_updated(optimizer) and not _is_within_another_step():
        weights = _weights_in(optimizer.param_groups)
        # Gradients are taken now, since a closure computes them within the update.
        end_update(optimizer, weights, [weight.grad for weight in weights], _states_of(optimizer))


def _leaves_of(roots: Iterable[Any]) -> list[torch.Tensor]:
    nodes = [root.grad_fn if isinstance(root, torch.Tensor) else root.node for root in roots]
    seen, leaves = set(nodes), []
    for node in nodes:
        if isinstance(leaf := getattr(node, "variable", None), torch.Tensor):
            leaves.append(leaf)
        for following, _ in node.next_functions if node else ():
            if following not in seen:
                seen.add(following)
                nodes.append(following)
    return leaves


def _backward_without_optimizer(run: Callable[[], Any], roots: Any, inputs: Any, accumulates: bool) -> Any:
    role = _roles.current()
    if role in _open_steps:
        session.after_step(_end_step(_BY_HAND, _open_steps[role]))
    weights = [each for each in inputs if isinstance(each, torch.Tensor)] if inputs else _leaves_of(roots)
    step = progress.steps_done() + 1
    if step == 1 and any(isinstance(weight, torch.nn.Parameter) for weight in weights):
        checkpoints.record(INITIAL_WEIGHTS, step, _BY_HAND, weights)
    _open_steps[role] = weights
    result = run()
    gradients = [weight.grad for weight in weights if weight.is_leaf] if accumulates else result
    checkpoints.record(GRADIENTS, step, _BY_HAND, gradients)
    # Now, since the step ends only after the next forward pass has changed them.
    _record_buffers(_BY_HAND, step)
    return result


def _functional_step(run: Callable[[], Any], inputs: Any) -> Any:
    """Under torch.func an update makes new tensors, which are seen when they are next differentiated."""
    gradients, step = run(), progress.steps_done() + 1
    parts = [
        [part for each in group if isinstance(each, torch.Tensor) for part in tensors.plain_parts(each) or ()]
        for group in (gradients or (), inputs)
    ]
    _loose_weights[:] = parts[1]
    checkpoints.record(GRADIENTS, step, _BY_HAND, parts[0])
    _record_buffers(_BY_HAND, step)
    session.after_step(_end_step(_BY_HAND, parts[1]))
    return gradients


def _look_for_loose_weights(roots: Any) -> None:
    """Many passes with no update may be training tensors of their own. Walking the graph is seldom needed."""
    global _passes_since_update
    _passes_since_update += 1
    if _passes_since_update > 1 and _passes_since_update.bit_count() == 1:
        _loose_weights[:] = _leaves_of(roots)


@never_compiled
def _run_backward(stock: Callable[..., Any], roots: Any, *args: Any, **kwargs: Any) -> Any:
    def run() -> Any:
        with places.backward_pass():
            return stock(roots, *args, **kwargs)

    _, _, creates_graph, inputs = args[:4]
    accumulates = kwargs.get("accumulate_grad", True)
    is_nested = torch._C._current_autograd_node() or calls.is_symbolic()
    if torch._C._are_functorch_transforms_active():
        if not (is_nested or _has_optimizer):
            return _functional_step(run, inputs)
        notebook.note("unseen-updates", "torch.func", notebook.here())
        return run()
    if is_nested or (creates_graph and not accumulates):
        return run()
    if not _has_optimizer:
        return _backward_without_optimizer(run, roots, inputs, accumulates)
    # An optimizer that has not stepped may never do so: until then, the first pass stays open.
    if _names or progress.steps_done() or _roles.current() in _open_steps:
        _look_for_loose_weights(roots)
    else:
        _open_steps[_roles.current()] = weights = _leaves_of(roots)
        checkpoints.record(INITIAL_WEIGHTS, 1, _BY_HAND, weights)
    return run()


def make_optimizer(stock: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    global _has_optimizer
    _has_optimizer = True
    stock(*args, **kwargs)


def _close_steps() -> None:
    own_task = _roles.running.task
    while _open_steps:
        _roles.running.task, weights = _open_steps.popitem()  # perhaps of a thread that has ended
        if not session.is_stopped:
            if _has_optimizer:  # which never stepped
                _record_buffers(_BY_HAND, progress.steps_done() + 1)
            _end_step(_BY_HAND, weights)
        checkpoints.look_for_nan(weights)
    _roles.running.task = own_task


def _finish() -> None:
    for check in _nan_checks:
        check()
    _close_steps()
    if _loose_weights and not session.is_pool_worker and not progress.is_mid_step():
        checkpoints.record(FINAL_MODEL, progress.steps_in_process, _BY_HAND, _loose_weights)
        checkpoints.look_for_nan(_loose_weights)
    generators.note_unseeded_without_ops()


def install(patches: Patches) -> None:
    register_optimizer_step_pre_hook(_before_update)
    register_optimizer_step_post_hook(_after_update)
    patches.wrap(Optimizer, "__init__", make_optimizer)
    patches.wrap(torch.autograd, "_engine_run_backward", _run_backward)
    os.register_at_fork(after_in_child=_open_steps.clear)
    os.register_at_fork(after_in_child=_loose_weights.clear)
    session.task_finishers.append(_close_steps)
    session.finishers.append(_finish)
