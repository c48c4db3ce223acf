from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from cases.workload import BF16, Cases, GrowingCases, Workload, draw_rows, gradients_of, scaled


def grid_sample(
    shape: tuple[int, ...],
    device: str,
    points: tuple[int, ...] | None = None,
    reach: float = 1.0,
    dtype: torch.dtype = torch.float32,
    nhwc: bool = False,
    align_corners: bool = False,
    **options: Any,
) -> Workload:
    """With `points` the grid is uniform within `reach`; without, it is the identity with some noise."""
    batch, axes = scaled(shape[0], device), len(shape) - 2
    x = torch.randn(batch, *shape[1:], device=device, dtype=dtype)
    x = x.contiguous(memory_format=torch.channels_last if nhwc else torch.contiguous_format)
    if points:
        grid = (2 * torch.rand(batch, *points, axes, device=device) - 1) * reach
    else:
        identity = torch.eye(axes, axes + 1, device=device).expand(batch, -1, -1)
        grid = F.affine_grid(identity, list(x.shape), align_corners=align_corners)
        grid += 0.02 * torch.randn_like(grid)
    leaves = (x.requires_grad_(), grid.to(dtype).requires_grad_())
    forward = partial(F.grid_sample, align_corners=align_corners, **options)
    workload = gradients_of(forward, *leaves, also_reads=leaves)
    on_cpu_too = dtype.itemsize >= 4 and options.get("mode") != "nearest"
    return replace(workload, must_reach_our_kernels=device == "cuda" or on_cpu_too)


def growing_grid_sample(times: int, spread: str, device: str) -> Workload:
    """The images grow and the batch does not, so that equal points all meet in one cell."""
    batch, height, width = scaled(8, device), 32 * times, 128
    x = torch.randn(batch, 32, height, width, device=device)
    cell = draw_rows(spread, height * width, batch * height * width, device).view(batch, height, width)
    grid = torch.stack([(cell % width + 0.75) / width, (cell // width + 0.75) / height], -1) * 2 - 1
    leaves = (x.requires_grad_(), grid.requires_grad_())
    return gradients_of(partial(F.grid_sample, align_corners=False), *leaves, also_reads=leaves)


FEATURES = (16, 64, 128, 128)

CASES: Cases = {
    "grid_sample 2d bwd": partial(grid_sample, FEATURES),
    "grid_sample 2d scattered bwd": partial(grid_sample, (32, 32, 100, 150), points=(4000, 4)),
    "grid_sample 3d bwd": partial(grid_sample, (8, 4, 96, 96, 96)),
}

MORE_CASES: Cases = {
    "grid_sample 2d odd bwd": partial(grid_sample, (17, 61, 119, 131)),
    "grid_sample 3d odd bwd": partial(grid_sample, (9, 3, 83, 97, 91)),
    "grid_sample odd border bwd": partial(grid_sample, (8, 3, 375, 1242), padding_mode="border"),
    # In bfloat16, stock's CPU kernels return NaN or crash on this one.
    "grid_sample nhwc bwd, bf16 on a GPU": lambda device: grid_sample(
        FEATURES, device, nhwc=True, **(BF16 if device == "cuda" else {})
    ),
    "grid_sample correlation bwd": partial(grid_sample, (5120, 1, 32, 40), points=(7, 7), align_corners=True),
    "grid_sample one cell bwd": partial(grid_sample, FEATURES, points=(128, 128), reach=0.001),
    "grid_sample bicubic bwd": partial(grid_sample, FEATURES, mode="bicubic"),
    "grid_sample nearest bwd": partial(grid_sample, FEATURES, mode="nearest"),
}

TINY_CASES: Cases = {"grid_sample bwd": partial(grid_sample, (1, 2, 4, 4))}

GROWING_CASES: GrowingCases = {"grid_sample bwd": growing_grid_sample}
