from __future__ import annotations

from functools import partial

import torch

from cases.workload import BF16, Cases, Workload, call_of, scaled


def cumsum(shape: tuple[int, ...], dim: int, device: str, dtype: torch.dtype = torch.float32) -> Workload:
    x = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    return call_of(lambda terms: terms.cumsum(dim), x, reads=(x,))


CASES: Cases = {"cumsum": partial(cumsum, (64_000_000,), 0)}

MORE_CASES: Cases = {
    "cumsum odd": partial(cumsum, (50_000_027,), 0),
    "cumsum bf16": partial(cumsum, (64_000_000,), 0, **BF16),
    "cumsum rows of 5": partial(cumsum, (8_000_000, 5), 1),
    "cumsum rows of 193": partial(cumsum, (262_144, 193), 1),
    "cumsum rows of 50257": partial(cumsum, (1024, 50257), 1),
    "cumsum columns": partial(cumsum, (8192, 4096), 0),
    "cumsum middle": partial(cumsum, (512, 100, 1000), 1),
    "cumsum three columns": partial(cumsum, (80_000, 3), 0),
}

TINY_CASES: Cases = {"cumsum": partial(cumsum, (64,), 0)}
