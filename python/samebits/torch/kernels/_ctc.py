"""`torch.nn.functional.ctc_loss` with its reduction, and the aten ops that stock composes it of."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from samebits.torch._compiler import never_compiled
from samebits.torch.kernels._fused import MEAN, NONE, add_fused, is_plain_backward
from samebits.torch.kernels._launcher import INDEX_DROP, INDEX_ERROR, launch, launch_or_raise
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides, require, with_fallback

Lengths = Tensor | list[int]

# A float32 log-softmax is a hundred times nearer to a sum of 1 than this.
_NORMALISED = 1e-4
_LOWEST = torch.finfo(torch.float32).min


class _Call(NamedTuple):
    input_lengths: Tensor
    target_lengths: Tensor
    longest_target: int
    blank: int
    reduction: int
    zero_infinity: bool


def _on_host(lengths: Lengths) -> list[int]:
    if not isinstance(lengths, Tensor):
        return lengths
    require(not (lengths.is_floating_point() or lengths.is_complex() or lengths.dtype is torch.bool))
    return lengths.flatten().tolist()


def _describe(log_probs: Tensor, targets: Tensor, inputs: Lengths, labels: Lengths, *options: Any) -> _Call:
    """Refuses what stock would, for which it reads the lengths as stock does."""
    require(log_probs.dtype in (torch.float32, torch.float64) and log_probs.numel())
    frames, batch, _ = log_probs.shape
    if log_probs.is_cuda and torch.cuda.is_current_stream_capturing():
        # Nothing can be read now, so the kernel checks them. A graph cannot hold the host's lengths.
        if not (
            isinstance(inputs, Tensor) and isinstance(labels, Tensor) and inputs.is_cuda and labels.is_cuda
        ):
            raise NotImplementedError
        longest = targets.shape[1] if targets.dim() == 2 else min(targets.shape[0], frames)
        return _Call(inputs.flatten().clone(), labels.flatten().clone(), longest, *options)
    inputs, labels = _on_host(inputs), _on_host(labels)
    require(len(inputs) == len(labels) == batch and min(inputs + labels) >= 0 and max(inputs) <= frames)
    longest = max(labels)
    require(sum(labels) == targets.shape[0] if targets.dim() == 1 else longest <= targets.shape[1])
    lengths = torch.tensor((inputs, labels), device="cpu").to(log_probs.device, non_blocking=True)
    return _Call(lengths[0], lengths[1], longest, *options)


def _loss(log_probs: Tensor, targets: Tensor, call: _Call, log_alpha: Tensor | None = None) -> Tensor:
    loss = log_probs.new_empty(log_probs.shape[1:2] if call.reduction == NONE else ())
    tensors = log_probs, targets, *call[:2], loss, log_alpha
    launch_or_raise("ctc_loss", tensors, (*call[2:], INDEX_ERROR), (), "ctc_loss")
    return loss


def _gradient(grad: Tensor, log_probs: Tensor, targets: Tensor, call: _Call) -> Tensor:
    gradient = log_probs.new_empty(log_probs.shape)
    # The forward pass has reported any bad label.
    launch("ctc_loss_backward", (log_probs, targets, *call[:2], grad, gradient), (*call[2:], INDEX_DROP))
    return gradient


def _composed_gradient(grad: Tensor, log_probs: Tensor, targets: Tensor, call: _Call) -> Tensor:
    """For a backward pass that is itself differentiated, batched or traced."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        alias = log_probs.view_as(log_probs)  # so that the user's hooks stay silent
        losses, _ = torch.ops.aten._ctc_loss.Tensor(alias, targets, *call[:2], call.blank, call.zero_infinity)
    if call.reduction == MEAN:
        grad = grad / len(losses) / call.target_lengths.clamp(min=1)
    return torch.autograd.grad(losses, alias, grad.expand_as(losses), create_graph=create_graph)[0]


def _goes_to_cudnn(log_probs: Tensor, targets: Tensor, inputs: Lengths, labels: Lengths, blank: int) -> bool:
    """Stock asks twice, by different rules: with the lengths as tensors, and then as lists."""
    if not (log_probs.is_cuda and targets.dtype is torch.int32):
        return False
    native: Any = torch
    asks = partial(native._use_cudnn_ctc_loss, log_probs, targets)
    if isinstance(inputs, Tensor) and asks(inputs, labels, blank):
        return True
    return targets.is_cpu and asks(_on_host(inputs), _on_host(labels), blank)


def _as_cudnn(log_probs: Tensor, call: _Call) -> tuple[Tensor, _Call]:
    """Scripts rely on what cuDNN forgives: raw logits, masked labels, and targets that cannot fit.

    A log-softmax keeps its bits here.
    """
    log_sums = log_probs.detach().logsumexp(2, keepdim=True)
    log_probs = log_probs - log_sums.masked_fill_(log_sums.abs() < _NORMALISED, 0)
    return log_probs.clamp(min=_LOWEST), call._replace(zero_infinity=True)


class CtcLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, targets: Tensor, call: _Call) -> Tensor:
        ctx.save_for_backward(log_probs, targets)
        ctx.call = call
        return _loss(log_probs, targets, call)

    @staticmethod
    @never_compiled
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        log_probs, targets = ctx.saved_tensors
        gradient = _gradient if is_plain_backward(grad) else _composed_gradient
        with torch._C.DisableTorchFunction():
            return gradient(grad, log_probs, targets, ctx.call), None, None


def _fused(
    stock: Callable[..., Tensor],
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: int = MEAN,
    zero_infinity: bool = False,
) -> Tensor:
    is_batched = log_probs.dim() == 3
    if not is_batched:
        log_probs = log_probs.unsqueeze(1)
    call = _describe(log_probs, targets, input_lengths, target_lengths, blank, reduction, zero_infinity)
    if _goes_to_cudnn(log_probs, targets, input_lengths, target_lengths, blank):
        log_probs, call = _as_cudnn(log_probs, call)
    targets = targets.to(log_probs.device, torch.int64)
    if torch.is_grad_enabled() and log_probs.requires_grad:
        function: Any = CtcLoss
        loss: Tensor = function.apply(log_probs, targets, call)
    else:
        loss = _loss(log_probs, targets, call)
    return loss if is_batched or reduction != NONE else loss.squeeze(0)


def _unfused(
    stock: Callable[..., Tensor],
    log_probs: Tensor,
    targets: Tensor,
    inputs: Tensor,
    labels: Tensor,
    *options: Any,
) -> Tensor:
    """Under a dispatch mode, such as our tracer, stock stops taking lengths from the CPU for a GPU's loss."""
    if log_probs.is_cuda:
        inputs, labels = inputs.to(log_probs.device), labels.to(log_probs.device)
    return stock(log_probs, targets, inputs, labels, *options)


def _forward(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int = 0,
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    # Here an infinite loss stays: stock's composition replaces it.
    call = _describe(log_probs, targets, input_lengths, target_lengths, blank, NONE, False)
    log_alpha = log_probs.new_empty(log_probs.shape[1], log_probs.shape[0], 2 * call.longest_target + 1)
    return _loss(log_probs, targets, call, log_alpha), log_alpha


def _backward(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    loss: Tensor,
    log_alpha: Tensor,
    blank: int,
    zero_infinity: bool = False,
) -> Tensor:
    call = _describe(log_probs, targets, input_lengths, target_lengths, blank, NONE, zero_infinity)
    return _gradient(grad, log_probs, targets, call)


def _cudnn(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int,
    deterministic: bool,
    zero_infinity: bool,
) -> tuple[Tensor, Tensor]:
    """The losses, and their gradients."""
    require(
        log_probs.dtype is torch.float32
        and targets.dtype is torch.int32
        and targets.dim() == 1
        and blank == 0
    )
    call = _describe(log_probs, targets, input_lengths, target_lengths, blank, NONE, zero_infinity)
    log_probs, call = _as_cudnn(log_probs, call)
    targets = targets.to(log_probs.device)
    loss = _loss(log_probs, targets, call)
    return loss, _gradient(torch.ones_like(loss), log_probs, targets, call)


def install(overrides: Overrides) -> None:
    add_fused(overrides, "ctc_loss.IntList", _fused)
    add_fused(overrides, "ctc_loss.Tensor", _fused, _unfused)
    # Their other overloads call these.
    overrides.add("_ctc_loss", _forward)
    overrides.add("_ctc_loss_backward", _backward)
    for name in ("_cudnn_ctc_loss", "_cudnn_ctc_loss.Tensor") if "CUDA" in DEVICE_KEYS else ():
        overrides.register(
            name, "CUDA", with_fallback(_cudnn, torch.library.get_kernel(f"aten::{name}", "CUDA"))
        )
