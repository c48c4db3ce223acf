from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from cases.workload import BF16, Cases, Workload, backward_of, scaled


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


FEATURES = (16, 256, 64, 64)

CASES: Cases = {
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
}

MORE_CASES: Cases = {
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
    "nearest odd bwd": partial(resize, (17, 251, 61, 67), mode="nearest", size=(123, 131)),
    "bicubic odd bwd": partial(resize, (17, 133, 61, 67), mode="bicubic", size=(139, 151)),
    "trilinear odd bwd": partial(resize, (9, 29, 27, 33, 31), mode="trilinear", size=(55, 67, 61)),
    "antialias odd bwd": partial(resize, (65, 3, 375, 501), mode="bilinear", size=(223, 227), antialias=True),
}

TINY_CASES: Cases = {"bilinear x2 bwd": partial(resize, (8, 2, 4, 4), mode="bilinear", scale_factor=2)}
