from __future__ import annotations

import importlib.util
from functools import partial

import torch
from torch import Tensor

from cases.workload import Cases, Workload, gradients_of, scaled


def deform_conv(
    shape: tuple[int, ...], filters: int, device: str, groups: int = 1, has_mask: bool = False
) -> Workload:
    vision = importlib.import_module("torchvision.ops")
    batch, channels, *sizes = scaled(shape[0], device), *shape[1:]
    shapes = [(batch, channels, *sizes), (batch, 18 * groups, *sizes), (filters, channels // groups, 3, 3)]
    shapes += [(batch, 9 * groups, *sizes)] * has_mask
    leaves = [torch.randn(each, device=device, requires_grad=True) for each in shapes]

    def forward(x: Tensor, offset: Tensor, weight: Tensor, mask: Tensor | None = None) -> Tensor:
        y: Tensor = vision.deform_conv2d(x, offset, weight, padding=1, mask=mask)
        return y

    return gradients_of(forward, *leaves, also_reads=tuple(leaves))


CASES: Cases = {"deform_conv2d bwd": partial(deform_conv, (8, 64, 96, 96), 64)}

MORE_CASES: Cases = {
    "deform_conv2d odd bwd": partial(deform_conv, (9, 61, 89, 101), 67),
    "deform_conv2d groups mask bwd": partial(deform_conv, (8, 256, 50, 67), 256, groups=4, has_mask=True),
}

TINY_CASES: Cases = {"deform_conv2d bwd": partial(deform_conv, (1, 2, 4, 4), 2)}
