from __future__ import annotations

from functools import partial

import torch

from cases.workload import BF16, Cases, Workload, call_of, scaled


def median(shape: tuple[int, ...], dim: int, device: str, dtype: torch.dtype = torch.float32) -> Workload:
    x = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    return call_of(lambda values: values.median(dim), x, reads=(x,))


CASES: Cases = {}

MORE_CASES: Cases = {
    "median rows of 9": partial(median, (1_000_000, 9), 1),
    "median rows of 101": partial(median, (100_000, 101), 1),
    "median rows of 4096 bf16": partial(median, (4096, 4096), 1, **BF16),
    "median rows of 1M": partial(median, (8, 1_000_000), 1),
    "median columns": partial(median, (512, 20_000), 0),
}

TINY_CASES: Cases = {"median": partial(median, (8, 9), 1)}
