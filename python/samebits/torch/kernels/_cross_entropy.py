"""`torch.nn.functional.cross_entropy`, as one forward and one backward kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from samebits.torch._compiler import never_compiled
from samebits.torch.kernels._fused import MEAN, NONE, add_fused, is_plain_backward
from samebits.torch.kernels._launcher import FLOATS, INDEX_DROP, INDEX_ERROR, launch
from samebits.torch.kernels._memory import copy_of, fresh
from samebits.torch.kernels._overrides import Overrides, require


class _Call(NamedTuple):
    stock: Callable[..., torch.Tensor]
    loss_dtype: torch.dtype
    reduction: int
    ignore_index: int
    label_smoothing: float


def _working_dtype(logits: torch.Tensor) -> torch.dtype:
    return torch.float64 if logits.dtype is torch.float64 else torch.float32


def _loss(
    logits: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None,
    statistics: torch.Tensor | None,
    call: _Call,
) -> torch.Tensor:
    shape = logits.shape[:1] + logits.shape[2:] if call.reduction == NONE and logits.dim() > 1 else ()
    loss = logits.new_empty(shape, dtype=call.loss_dtype)
    launch(
        "cross_entropy",
        (logits, target, weight, loss, statistics),
        (call.reduction, call.ignore_index, INDEX_ERROR),
        (call.label_smoothing,),
        blame=None if target.is_floating_point() else "cross_entropy",
    )
    return loss


def _composed_gradients(ctx: Any, grad: torch.Tensor) -> list[torch.Tensor | None]:
    """For a backward pass that is itself differentiated, batched or traced."""
    logits, target, weight, _ = ctx.saved_tensors
    call, wanted = ctx.call, ctx.needs_input_grad[:2]
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Aliases, so that the user's hooks stay silent, and a target made from the logits counts once.
        inputs = logits.view_as(logits), target.view_as(target)
        options = call.reduction, call.ignore_index, call.label_smoothing
        loss = call.stock(inputs[0].to(_working_dtype(logits)), inputs[1], weight, *options).to(
            call.loss_dtype
        )
    variables = [each for each, is_wanted in zip(inputs, wanted, strict=True) if is_wanted]
    gradients = iter(torch.autograd.grad(loss, variables, grad, create_graph=create_graph))
    return [next(gradients) if is_wanted else None for is_wanted in wanted]


def _gradients(ctx: Any, grad: torch.Tensor) -> list[torch.Tensor | None]:
    logits, target, weight, statistics = ctx.saved_tensors
    call = ctx.call
    # Contiguous whatever the inputs are, as stock's are.
    grad_logits = fresh(logits.new_empty(logits.shape))
    grad_target = target.new_empty(target.shape) if ctx.needs_input_grad[1] else None
    launch(
        "cross_entropy_backward",
        (logits, target, weight, grad, statistics, grad_logits, grad_target),
        (call.reduction, call.ignore_index, INDEX_DROP),  # The forward pass has reported any bad index.
        (call.label_smoothing,),
    )
    return [grad_logits, grad_target]


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: torch.Tensor, target: torch.Tensor, weight: torch.Tensor | None, call: _Call
    ) -> torch.Tensor:
        samples = logits.numel() // logits.shape[logits.dim() > 1]
        statistics = logits.new_empty(3 * samples + 1, dtype=_working_dtype(logits))
        loss = _loss(logits, target, weight, statistics, call)
        ctx.save_for_backward(logits, target, weight, statistics)
        ctx.call = call
        return loss

    @staticmethod
    @never_compiled
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        is_plain = is_plain_backward(grad)
        with torch._C.DisableTorchFunction():
            return *(_gradients if is_plain else _composed_gradients)(ctx, grad), None, None


def _fused(
    stock: Callable[..., torch.Tensor],
    logits: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    reduction: int = MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> torch.Tensor:
    dtype, working, rank = logits.dtype, _working_dtype(logits), logits.dim()
    require(dtype in FLOATS and rank > 0 and logits.shape[rank > 1] > 0)
    # On a GPU, autocast acts on the ops that stock is composed of, and the last of them gives float32.
    autocast = logits.is_cuda and dtype is not torch.float64 and torch.is_autocast_enabled("cuda")
    loss_dtype = working if autocast else dtype
    has_probabilities = target.dtype is not torch.int64
    if has_probabilities:
        require(target.dtype in (dtype, working) and ignore_index < 0)
        loss_dtype = torch.promote_types(loss_dtype, target.dtype)
    if weight is not None:
        require(weight.dtype is dtype or (weight.dtype is working and (autocast or has_probabilities)))
        require(not weight.requires_grad)
        loss_dtype = torch.promote_types(loss_dtype, weight.dtype)
        weight = weight.to(working).contiguous()
    has_backward = torch.is_grad_enabled() and (logits.requires_grad or target.requires_grad)
    # Where stock keeps a tensor of its own for the backward pass, scripts may change theirs before it.
    if not target.is_contiguous() or (has_backward and has_probabilities and label_smoothing):
        target = target.clone(memory_format=torch.contiguous_format)
    if logits.stride(int(rank > 1)) != 1 and (rank < 3 or logits.stride(-1) != 1):
        logits = copy_of(logits, torch.contiguous_format)
    elif has_backward:
        logits = copy_of(logits)
    call = _Call(stock, loss_dtype, reduction, ignore_index, label_smoothing)
    if has_backward:
        function: Any = CrossEntropy
        loss: torch.Tensor = function.apply(logits, target, weight, call)
        return loss
    return _loss(logits, target, weight, None, call)


def install(overrides: Overrides) -> None:
    add_fused(overrides, "cross_entropy_loss", _fused)
