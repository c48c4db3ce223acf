from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from cases.workload import BF16, Cases, Workload, backward_of, call_of, gradients_of, scaled


def of_images(
    forward: Callable[..., torch.Tensor],
    shape: tuple[int, ...],
    device: str,
    dtype: torch.dtype = torch.float32,
    nhwc: bool = False,
    **options: Any,
) -> Workload:
    x = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    return backward_of(
        partial(forward, **options), x.movedim(1, -1).contiguous().movedim(-1, 1) if nhwc else x
    )


def unpool(device: str) -> Workload:
    x = torch.randn(scaled(16, device), 64, 256, 256, device=device)
    pooled, indices = F.max_pool2d(x, 2, return_indices=True)
    return call_of(lambda values: F.max_unpool2d(values, indices, [2, 2]), pooled, reads=(pooled, indices))


def fractional(device: str) -> Workload:
    """The windows are drawn once, so that every mode has the same ones."""
    x = torch.randn(scaled(32, device), 128, 94, 94, device=device, requires_grad=True)

    def forward(x: torch.Tensor, draws: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = F.fractional_max_pool2d(x, 2, (66, 66), _random_samples=draws)
        return y

    return gradients_of(forward, x, torch.rand(*x.shape[:2], 2, device=device), also_reads=())


VOLUMES = (8, 32, 64, 64, 64)
adaptive_avg = partial(of_images, F.adaptive_avg_pool2d)
adaptive_max = partial(of_images, F.adaptive_max_pool2d)
avg_3d = partial(of_images, F.avg_pool3d, kernel_size=3, stride=2, padding=1)
max_3d = partial(of_images, F.max_pool3d, kernel_size=3, stride=2, padding=1)

CASES: Cases = {
    "adaptive_avg_pool2d bwd": partial(adaptive_avg, (16, 2048, 32, 32), output_size=6),
    "adaptive_max_pool2d bwd": partial(adaptive_max, (64, 512, 30, 30), output_size=7),
    "max_pool3d bwd": partial(max_3d, VOLUMES),
    "avg_pool3d bwd": partial(avg_3d, VOLUMES),
}

MORE_CASES: Cases = {
    "adaptive_max_pool2d odd bwd": partial(adaptive_max, (56, 509, 29, 37), output_size=(5, 7)),
    "avg_pool3d odd bwd": partial(avg_3d, (9, 33, 51, 57, 75)),
    "adaptive_avg_pool2d odd bwd": partial(adaptive_avg, (16, 720, 65, 47), output_size=3),
    "adaptive_avg_pool2d bwd nhwc bf16": partial(
        adaptive_avg, (16, 2048, 64, 64), output_size=6, nhwc=True, **BF16
    ),
    "avg_pool3d stride 1 bwd": partial(avg_3d, (8, 64, 16, 56, 56), stride=1),
    "max_pool3d odd bwd": partial(max_3d, (8, 33, 31, 57, 75)),
    "max_pool3d stride 1 bwd": partial(max_3d, (8, 192, 16, 28, 28), stride=1),
    "max_pool3d bwd nhwc bf16": partial(max_3d, VOLUMES, kernel_size=2, padding=0, nhwc=True, **BF16),
    "fractional_max_pool2d bwd": fractional,
    "max_unpool2d": unpool,
}

TINY_CASES: Cases = {"adaptive_avg_pool2d bwd": partial(adaptive_avg, (1, 2, 5, 5), output_size=2)}
