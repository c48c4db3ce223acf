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
from samebits.torch.tracing import calls, checkpoints, generators, places
from samebits.torch.tracing.checkpoints import BUFFERS, GRADIENTS, INITIAL_WEIGHTS, OPTIMIZER_STATE, WEIGHTS
from samebits.tracing import notebook, session

_BY_HAND = "by hand"
_FIRST_NAN_CHECK = 256

_has_optimizer = False
_names: weakref.WeakKeyDictionary[Optimizer, str] = weakref.WeakKeyDictionary()
_optimizer_counts: collections.Counter[bytes] = collections.Counter()
_nan_checks: list[weakref.finalize[..., Any]] = []
# By role: the weights of a backward pass, whose update by hand is complete when the next pass begins.
_open_steps: dict[_roles.Role, list[torch.Tensor]] = {}


def _weights_in(groups: Iterable[dict[str, Any]]) -> list[torch.Tensor]:
    return [weight for group in groups for weight in group["params"]]


def _end_step(name: str, weights: list[torch.Tensor]) -> int:
    generators.note_unseeded_without_ops()
    step = checkpoints.count_step()
    models = calls.take_trained_models()
    checkpoints.record(BUFFERS, step, name, [buffer for model in models for buffer in model.buffers()])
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


@never_compiled
def _before_update(optimizer: Optimizer, args: object, kwargs: object) -> None:
    if optimizer not in _names and not _is_within_another_step():
        role = _roles.current().identity
        _optimizer_counts[role] += 1
        name = _names[optimizer] = f"optimizer {_optimizer_counts[role]}"
        weights = _weights_in(optimizer.param_groups)
        checkpoints.record(INITIAL_WEIGHTS, checkpoints.steps_done() + 1, name, weights)
        _nan_checks.append(weakref.finalize(optimizer, _check_at_end, os.getpid(), optimizer.param_groups))


@never_compiled
def _after_update(optimizer: Optimizer, args: object, kwargs: object) -> None:
    if optimizer not in _names or _is_within_another_step():
        return
    _open_steps.pop(_roles.current(), None)
    # Gradients are taken now, since a closure computes them within the update.
    name, step, weights = _names[optimizer], checkpoints.steps_done() + 1, _weights_in(optimizer.param_groups)
    checkpoints.record(GRADIENTS, step, name, [weight.grad for weight in weights])
    states = [list(state.values()) for state in optimizer.state.values() if isinstance(state, dict)]
    checkpoints.record(OPTIMIZER_STATE, step, name, states)
    session.after_step(_end_step(name, weights))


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
    step = checkpoints.steps_done() + 1
    if step == 1 and any(isinstance(weight, torch.nn.Parameter) for weight in weights):
        checkpoints.record(INITIAL_WEIGHTS, step, _BY_HAND, weights)
    _open_steps[role] = weights
    result = run()
    gradients = [weight.grad for weight in weights if weight.is_leaf] if accumulates else result
    checkpoints.record(GRADIENTS, step, _BY_HAND, gradients)
    return result


@never_compiled
def _run_backward(stock: Callable[..., Any], roots: Any, *args: Any, **kwargs: Any) -> Any:
    def run() -> Any:
        with places.backward_pass():
            return stock(roots, *args, **kwargs)

    if torch._C._are_functorch_transforms_active():
        notebook.note("unseen-updates", "torch.func", notebook.here())
        return run()
    _, _, creates_graph, inputs = args[:4]
    accumulates = kwargs.get("accumulate_grad", True)
    if torch._C._current_autograd_node() or calls.is_symbolic() or (creates_graph and not accumulates):
        return run()
    # An optimizer that has not stepped may never do so: until then, the first pass stays open.
    if _has_optimizer and (_names or checkpoints.steps_done() or _roles.current() in _open_steps):
        return run()
    if _has_optimizer:
        _open_steps[_roles.current()] = weights = _leaves_of(roots)
        checkpoints.record(INITIAL_WEIGHTS, 1, _BY_HAND, weights)
        return run()
    return _backward_without_optimizer(run, roots, inputs, accumulates)


def _make_optimizer(stock: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    global _has_optimizer
    _has_optimizer = True
    stock(*args, **kwargs)


def _finish() -> None:
    for check in _nan_checks:
        check()
    own_task = _roles.running.task
    while _open_steps:
        _roles.running.task, weights = _open_steps.popitem()  # perhaps of a thread that has ended
        if not session.has_reached_limit(checkpoints.steps_done()):
            _end_step(_BY_HAND, weights)
        checkpoints.look_for_nan(weights)
    _roles.running.task = own_task
    generators.note_unseeded_without_ops()


def install(patches: Patches) -> None:
    register_optimizer_step_pre_hook(_before_update)
    register_optimizer_step_post_hook(_after_update)
    patches.wrap(Optimizer, "__init__", _make_optimizer)
    patches.wrap(torch.autograd, "_engine_run_backward", _run_backward)
    os.register_at_fork(after_in_child=_open_steps.clear)
    session.finishers.append(_finish)
