"""`torch.nn.functional.cross_entropy`, as one forward and one backward kernel.

Stock composes it of other ops, above autograd. So ours stands there too, and serves plain tensors only:
subclasses, modes, function transforms and the compiler get stock's composition, which they understand.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.autograd import forward_ad

from samebits.torch._compiler import never_compiled
from samebits.torch.kernels._launcher import FLOATS, INDEX_DROP, INDEX_ERROR, launch
from samebits.torch.kernels._overrides import DEVICE_KEYS, Overrides, is_refusal, require

# sb_loss_reduction, which are aten's numbers too.
_NONE, _MEAN = 0, 1


def _keys_of(*names: str) -> int:
    keys: Any = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, names[0]))
    for name in names[1:]:
        keys = keys.add(getattr(torch._C.DispatchKey, name))
    return int(keys.raw_repr())


# The dispatch keys of a call that nothing else has a hand in, and those of a plain tensor.
_PLAIN_CALLS = {_keys_of(device, *more) for device in DEVICE_KEYS for more in ((), (f"Autograd{device}",))}
_PLAIN_TENSORS = {
    _keys_of(device, f"Autograd{device}", f"Autocast{device}", "ADInplaceOrView") for device in DEVICE_KEYS
}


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
    shape = logits.shape[:1] + logits.shape[2:] if call.reduction == _NONE and logits.dim() > 1 else ()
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
    grad_logits = logits.new_empty(logits.shape)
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
        native: Any = torch._C
        is_plain = not (
            torch.compiler.is_compiling()
            or native._dispatch_keys(grad).raw_repr() not in _PLAIN_TENSORS
            or torch.is_grad_enabled()
            or forward_ad._current_level >= 0
            or torch._C._len_torch_dispatch_stack()
            or torch._C._are_functorch_transforms_active()
        )
        with torch._C.DisableTorchFunction():
            return *(_gradients if is_plain else _composed_gradients)(ctx, grad), None, None


def _fused(
    stock: Callable[..., torch.Tensor],
    logits: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None = None,
    reduction: int = _MEAN,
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
        logits = logits.clone(memory_format=torch.contiguous_format)
    elif has_backward:
        logits = logits.clone()
    call = _Call(stock, loss_dtype, reduction, ignore_index, label_smoothing)
    if has_backward:
        function: Any = CrossEntropy
        loss: torch.Tensor = function.apply(logits, target, weight, call)
        return loss
    return _loss(logits, target, weight, None, call)


@never_compiled
def _cross_entropy(stock: Any, keys: Any, *args: Any) -> Any:
    composed = functools.partial(stock.call_boxed, keys)
    if keys.raw_repr() in _PLAIN_CALLS and forward_ad._current_level < 0:
        try:
            with torch._C.DisableTorchFunction():
                return _fused(composed, *args)
        except Exception as error:
            if not is_refusal(error):
                raise
    return composed(*args)


@never_compiled
def _per_pixel_nll(
    stock: Any,
    keys: Any,
    input: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None,
    reduction: int,
    ignore_index: int,
) -> Any:
    """The racy step of stock's composition on a GPU. Only its reduction races, so `sum` does that."""
    unreduced = stock.call_boxed(keys, input, target, weight, _NONE, ignore_index)
    if reduction == _NONE:
        return unreduced
    with torch._C.DisableTorchFunction():
        working = _working_dtype(input)
        total, weights = unreduced[0].sum(dtype=working), target != ignore_index
        if weight is not None and weight.numel():
            weights = torch.where(weights, weight.take(target.clamp(0, weight.numel() - 1)), 0)
        divisor = weights.sum(dtype=working)
        return (total / divisor if reduction == _MEAN else total).to(input.dtype), divisor.to(input.dtype)


def install(overrides: Overrides) -> None:
    # In the place of the composition itself, so that exporters still see an op that decomposes.
    composition = torch.library.get_kernel("aten::cross_entropy_loss", "CPU")
    overrides.register(
        "cross_entropy_loss", "CompositeImplicitAutograd", functools.partial(_cross_entropy, composition)
    )
    if "CUDA" in DEVICE_KEYS:
        stock = torch.library.get_kernel("aten::nll_loss2d_forward", "CUDA")
        overrides.register("nll_loss2d_forward", "CUDA", functools.partial(_per_pixel_nll, stock))
