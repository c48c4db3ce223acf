from __future__ import annotations

from functools import partial
from typing import Any

import torch

from cases.workload import Cases, GrowingCases, Workload, draw_rows, gradients_of, scaled


def pool(
    op: str,
    shape: tuple[int, ...],
    count: int,
    device: str,
    sides: tuple[int, int] = (8, 100),
    bins: int = 7,
    crowded: bool = False,
    dtype: torch.dtype = torch.float32,
    **options: Any,
) -> Workload:
    """Each side's length is uniform within `sides`. Crowded boxes all lie on one spot of one image."""
    import torchvision

    x = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    count = scaled(count, device)
    size = torch.empty(count, 2).uniform_(*sides)
    corner = torch.rand(count, 2) * (2 if crowded else torch.tensor(shape[:1:-1]) - size)
    image = torch.randint(1 if crowded else len(x), (count, 1))
    boxes = torch.cat([image, corner, corner + size], 1).to(x)
    forward = partial(getattr(torchvision.ops, op), output_size=bins, **options)
    return gradients_of(forward, x.requires_grad_(), boxes, also_reads=(boxes,))


def growing_roi_align(times: int, spread: str, device: str) -> Workload:
    """The spread is that of the boxes over the images and the places in them."""
    import torchvision

    side, places = 16, 48
    x = torch.randn(scaled(8, device) * times, 64, places + side, places + side, device=device)
    spot = draw_rows(spread, len(x) * places**2, scaled(512 * times, device), device)
    corner = torch.stack([spot % places, spot // places % places], 1)
    boxes = torch.cat([spot[:, None] // places**2, corner, corner + side], 1).to(x)
    forward = partial(torchvision.ops.roi_align, output_size=7, sampling_ratio=2)
    return gradients_of(forward, x.requires_grad_(), boxes, also_reads=(boxes,))


FEATURES = (8, 256, 200, 200)
SCORE_MAPS = (8, 21 * 49, 38, 63)

CASES: Cases = {"roi_align bwd": partial(pool, "roi_align", FEATURES, 512, sampling_ratio=2)}

MORE_CASES: Cases = {
    "roi_align odd bwd": partial(pool, "roi_align", (9, 251, 151, 203), 517, sampling_ratio=2),
    "roi_align small boxes bwd": partial(
        pool, "roi_align", (4, 256, 100, 167), 2048, sides=(4, 28), sampling_ratio=2
    ),
    "roi_align adaptive fp16 bwd": partial(
        pool, "roi_align", (8, 133, 67, 101), 512, sides=(4, 60), bins=14, dtype=torch.float16, aligned=True
    ),
    "roi_align crowded bwd": partial(
        pool, "roi_align", (2, 256, 50, 50), 4096, sides=(14, 20), crowded=True, sampling_ratio=2
    ),
    "roi_pool bwd": partial(pool, "roi_pool", (8, 512, 38, 63), 1024, sides=(4, 38)),
    "ps_roi_align bwd": partial(pool, "ps_roi_align", SCORE_MAPS, 2400, sides=(4, 38), sampling_ratio=2),
    "ps_roi_pool bwd": partial(pool, "ps_roi_pool", SCORE_MAPS, 2400, sides=(4, 38)),
}

TINY_CASES: Cases = {"roi_align bwd": partial(pool, "roi_align", (1, 2, 8, 8), 2, sides=(2, 4), bins=2)}

GROWING_CASES: GrowingCases = {"roi_align bwd": growing_roi_align}
