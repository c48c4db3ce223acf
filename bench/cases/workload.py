"""A benchmark case draws its inputs once, and then runs through PyTorch's public API."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

Call = Callable[[], tuple[Tensor, ...]]


@dataclass
class Workload:
    # Given the operands, runs whatever is not timed, such as a forward pass, under the mode being measured.
    stage: Callable[..., Call]
    # Every floating-point tensor that the call depends on, so that the oracle can widen them.
    operands: tuple[Tensor, ...]
    # What must be read. With the call's results, these are the bytes of the memory floor.
    inputs: tuple[Tensor, ...]
    # False where stock repeats, and samebits may leave the call to it.
    must_reach_our_kernels: bool = True
    # Timed as samebits, for a kernel that only `samebits.ops` reaches.
    direct_call: Call | None = None

    def prepare(self) -> Call:
        return self.stage(*self.operands)

    def in_float64(self) -> Workload:
        wide = (each.detach().double().requires_grad_(each.requires_grad) for each in self.operands)
        return replace(self, operands=tuple(wide))


# By name, what makes each case's workload on a device.
Cases = dict[str, Callable[[str], Workload]]
# The same, given a multiple of the smallest size and one of SPREADS.
GrowingCases = dict[str, Callable[[int, str, str], Workload]]
SPREADS = ("uniform", "skewed", "equal")
BF16: dict[str, Any] = {"dtype": torch.bfloat16}


def scaled(count: int, device: str) -> int:
    """The CPU gets an eighth of the batch, rows or elements."""
    return count if device == "cuda" else max(count // 8, 1)


def log_uniform(limit: int, count: int, device: str) -> Tensor:
    return ((torch.rand(count, device=device) * math.log(limit)).exp().long() - 1).clamp(0, limit - 1)


def draw_rows(spread: str, limit: int, count: int, device: str) -> Tensor:
    if spread == "skewed":
        return log_uniform(limit, count, device)
    return torch.randint(limit if spread == "uniform" else 1, (count,), device=device)


def call_of(
    function: Callable[..., Tensor | tuple[Tensor, ...]], *operands: Tensor, reads: tuple[Tensor, ...]
) -> Workload:
    def stage(*operands: Tensor) -> Call:
        def call() -> tuple[Tensor, ...]:
            results = function(*operands)
            return (results,) if isinstance(results, Tensor) else tuple(results)

        return call

    return Workload(stage, operands, reads)


def gradients_of(
    forward: Callable[..., Tensor], *operands: Tensor, also_reads: tuple[Tensor, ...]
) -> Workload:
    """The backward pass alone, to each operand that requires a gradient."""

    def stage(grad: Tensor, *operands: Tensor) -> Call:
        y, leaves = forward(*operands), [each for each in operands if each.requires_grad]
        return lambda: torch.autograd.grad(y, leaves, grad, retain_graph=True)

    grad = torch.randn_like(forward(*operands))
    return Workload(stage, (grad, *operands), (grad, *also_reads))


def backward_of(forward: Callable[[Tensor], Tensor], x: Tensor, *also_reads: Tensor) -> Workload:
    return gradients_of(forward, x.requires_grad_(), also_reads=also_reads)
