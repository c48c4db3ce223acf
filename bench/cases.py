"""The benchmark cases. Each draws its inputs once, and then runs through PyTorch's public API."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Call = Callable[[], tuple[Tensor, ...]]


@dataclass
class Workload:
    # Runs whatever is not timed, such as a forward pass, under the mode being measured.
    prepare: Callable[[], Call]
    # What must be read. With the call's results, these are the bytes of the memory floor.
    inputs: tuple[Tensor, ...]


def scaled(count: int, device: str) -> int:
    """The CPU gets an eighth of the batch, rows or elements."""
    return count if device == "cuda" else count // 8


def log_uniform(limit: int, count: int, device: str) -> Tensor:
    return ((torch.rand(count, device=device) * math.log(limit)).exp().long() - 1).clamp(0, limit - 1)


def draw_rows(spread: str, limit: int, count: int, device: str) -> Tensor:
    if spread == "skewed":
        return log_uniform(limit, count, device)
    return torch.randint(limit if spread == "uniform" else 1, (count,), device=device)


def backward_of(forward: Callable[[Tensor], Tensor], x: Tensor, *also_read: Tensor) -> Workload:
    x.requires_grad_()
    grad = torch.randn_like(forward(x))

    def prepare() -> Call:
        y = forward(x)
        return lambda: torch.autograd.grad(y, x, grad, retain_graph=True)

    return Workload(prepare, (grad, *also_read))


def resize(
    shape: tuple[int, ...],
    device: str,
    dtype: torch.dtype = torch.float32,
    nhwc: bool = False,
    **options: Any,
) -> Workload:
    x = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    x = x.contiguous(memory_format=torch.channels_last if nhwc else torch.contiguous_format)
    return backward_of(partial(F.interpolate, **options), x)


def cross_entropy(
    shape: tuple[int, ...], device: str, dtype: torch.dtype = torch.float32, nhwc: bool = False
) -> Workload:
    logits = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    logits = logits.contiguous(memory_format=torch.channels_last if nhwc else torch.contiguous_format)
    logits.requires_grad_()
    labels = torch.randint(shape[1], logits.shape[:1] + logits.shape[2:], device=device)
    return Workload(
        lambda: lambda: torch.autograd.grad(F.cross_entropy(logits, labels), logits), (logits, labels)
    )


def index_add(
    rows: int, width: int, into: int, spread: str, device: str, dtype: torch.dtype = torch.float32
) -> Workload:
    rows, into = scaled(rows, device), scaled(into, device)
    source, index = (
        torch.randn(rows, width, device=device, dtype=dtype),
        draw_rows(spread, into, rows, device),
    )
    return Workload(
        lambda: lambda: (source.new_zeros(into, width).index_add_(0, index, source),), (source, index)
    )


def scatter(rows: int, width: int, into: int, per_element: bool, reduce: str, device: str) -> Workload:
    rows, into = scaled(rows, device), scaled(into, device)
    source = torch.randn(rows, width, device=device)
    stored = torch.randint(into, (rows, width if per_element else 1), device=device)
    index = stored.expand(rows, width)

    def call() -> tuple[Tensor, ...]:
        target = source.new_zeros(into, width)
        if reduce == "sum":
            return (target.scatter_add_(0, index, source),)
        if reduce == "assign":
            return (target.scatter_(0, index, source),)
        return (target.scatter_reduce_(0, index, source, reduce, include_self=False),)

    return Workload(lambda: call, (source, stored))


def lookup(
    ids: int, shape: tuple[int, int], function: Callable[[Tensor, Tensor], Tensor], device: str
) -> Workload:
    index = log_uniform(shape[0], scaled(ids, device), device)
    return backward_of(lambda table: function(index, table), torch.randn(shape, device=device), index)


FEATURES = (16, 256, 64, 64)
BF16: dict[str, Any] = {"dtype": torch.bfloat16}

CASES: dict[str, Callable[[str], Workload]] = {
    "bilinear x2 bwd": partial(resize, FEATURES, mode="bilinear", scale_factor=2),
    "bilinear x2 bwd nhwc bf16": partial(
        resize, FEATURES, mode="bilinear", scale_factor=2, nhwc=True, **BF16
    ),
    "bilinear x8 bwd": partial(resize, (16, 21, 64, 64), mode="bilinear", scale_factor=8),
    "nearest x2 bwd": partial(resize, FEATURES, mode="nearest", scale_factor=2),
    "bicubic x2 bwd": partial(resize, FEATURES, mode="bicubic", scale_factor=2),
    "trilinear x2 bwd": partial(resize, (8, 32, 32, 32, 32), mode="trilinear", scale_factor=2),
    "antialias x0.5 bwd": partial(
        resize, (64, 3, 512, 512), mode="bilinear", scale_factor=0.5, antialias=True
    ),
    "cross_entropy 8192x50257": partial(cross_entropy, (8192, 50257)),
    "cross_entropy per pixel": partial(cross_entropy, (16, 21, 512, 512)),
    "index_add uniform": partial(index_add, 2_000_000, 128, 100_000, "uniform"),
    "index_add skewed": partial(index_add, 2_000_000, 128, 100_000, "skewed"),
    "index_add scalars": partial(index_add, 16_000_000, 1, 1_000_000, "uniform"),
    "scatter_add rows": partial(scatter, 2_000_000, 64, 100_000, False, "sum"),
    "scatter_add elements": partial(scatter, 500_000, 64, 50_000, True, "sum"),
    "scatter_reduce mean": partial(scatter, 2_000_000, 64, 100_000, False, "mean"),
    "embedding bwd": partial(lookup, 65_536, (50257, 768), F.embedding),
}

# Odd sizes, other dtypes and layouts, one hot destination, and calls that are all overhead.
MORE_CASES: dict[str, Callable[[str], Workload]] = {
    "bilinear odd bwd": partial(
        resize, (16, 133, 65, 47), mode="bilinear", size=(129, 101), align_corners=True
    ),
    "bilinear x2 bwd bf16": partial(resize, FEATURES, mode="bilinear", scale_factor=2, **BF16),
    "bilinear x4 bwd nhwc 21": partial(
        resize, (16, 21, 128, 128), mode="bilinear", scale_factor=4, nhwc=True
    ),
    "bilinear from 1x1 bwd": partial(resize, (16, 256, 1, 1), mode="bilinear", size=(64, 64)),
    "nearest x2 bwd nhwc fp16": partial(
        resize, FEATURES, mode="nearest", scale_factor=2, nhwc=True, dtype=torch.float16
    ),
    "linear x4 bwd": partial(resize, (32, 128, 4000), mode="linear", scale_factor=4),
    "bilinear tiny bwd": partial(resize, (8, 2, 4, 4), mode="bilinear", scale_factor=2),
    "cross_entropy 8192x50257 bf16": partial(cross_entropy, (8192, 50257), **BF16),
    "cross_entropy per pixel nhwc": partial(cross_entropy, (16, 21, 512, 512), nhwc=True),
    "cross_entropy tiny": partial(cross_entropy, (64, 10)),
    "index_add one hot row": partial(index_add, 2_000_000, 128, 100_000, "equal"),
    "index_add one hot scalar": partial(index_add, 16_000_000, 1, 1_000_000, "equal"),
    "index_add width 67": partial(index_add, 2_000_000, 67, 100_000, "uniform"),
    "index_add bf16": partial(index_add, 2_000_000, 128, 100_000, "uniform", **BF16),
    "index_add tiny": partial(index_add, 64, 8, 16, "uniform"),
    "scatter assign rows": partial(scatter, 500_000, 64, 500_000, False, "assign"),
    "scatter_reduce amax": partial(scatter, 2_000_000, 64, 100_000, False, "amax"),
    "index bwd": partial(lookup, 65_536, (50257, 768), lambda index, table: table[index]),
}
