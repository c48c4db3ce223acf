from __future__ import annotations

from dataclasses import replace
from functools import partial

import torch

from cases.workload import Cases, GrowingCases, Workload, call_of, draw_rows, scaled


def bincount(count: int, bins: int, spread: str, device: str, dtype: torch.dtype = torch.float32) -> Workload:
    index = draw_rows(spread, bins, scaled(count, device), device)
    weights = torch.randn(len(index), device=device, dtype=dtype)
    workload = call_of(lambda terms: torch.bincount(index, terms, bins), weights, reads=(index, weights))
    return replace(workload, must_reach_our_kernels=device == "cuda")


def histc(count: int, bins: int, limit: float, device: str) -> Workload:
    x = torch.randn(scaled(count, device), device=device)
    return call_of(lambda values: values.histc(bins, -limit, limit), x, reads=(x,))


CASES: Cases = {"bincount weighted": partial(bincount, 32_000_000, 4096, "uniform")}

MORE_CASES: Cases = {
    "bincount odd": partial(bincount, 30_000_011, 5003, "uniform"),
    "bincount skewed": partial(bincount, 32_000_000, 4096, "skewed"),
    "bincount one hot bin": partial(bincount, 32_000_000, 4096, "equal"),
    "bincount 1M bins": partial(bincount, 32_000_000, 1_000_000, "uniform"),
    "bincount float64": partial(bincount, 32_000_000, 4096, "uniform", dtype=torch.float64),
    "histc": partial(histc, 64_000_000, 2048, 4),
    "histc own range": partial(histc, 64_000_000, 100, 0),
}

TINY_CASES: Cases = {"bincount": partial(bincount, 64, 4, "uniform")}

GROWING_CASES: GrowingCases = {
    "bincount": lambda times, spread, device: bincount(3_200_000 * times, 4096, spread, device)
}
