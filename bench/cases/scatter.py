from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from cases.workload import BF16, Cases, GrowingCases, Workload, backward_of, call_of, draw_rows, scaled


def index_add(
    rows: int, width: int, into: int, spread: str, device: str, dtype: torch.dtype = torch.float32
) -> Workload:
    rows, into = scaled(rows, device), scaled(into, device)
    source, index = (
        torch.randn(rows, width, device=device, dtype=dtype),
        draw_rows(spread, into, rows, device),
    )
    return call_of(
        lambda terms: terms.new_zeros(into, width).index_add_(0, index, terms), source, reads=(source, index)
    )


def scatter(
    rows: int, width: int, into: int, per_element: bool, reduce: str, device: str, spread: str = "uniform"
) -> Workload:
    rows, into = scaled(rows, device), scaled(into, device)
    source = torch.randn(rows, width, device=device)
    stored = draw_rows(spread, into, rows * (width if per_element else 1), device).view(rows, -1)
    index = stored.expand(rows, width)

    def call(terms: Tensor) -> Tensor:
        target = terms.new_zeros(into, width)
        if reduce == "sum":
            return target.scatter_add_(0, index, terms)
        if reduce == "assign":
            return target.scatter_(0, index, terms)
        return target.scatter_reduce_(0, index, terms, reduce, include_self=False)

    return call_of(call, source, reads=(source, stored))


def lookup(
    ids: int,
    shape: tuple[int, int],
    function: Callable[[Tensor, Tensor], Tensor],
    device: str,
    spread: str = "skewed",
) -> Workload:
    index = draw_rows(spread, shape[0], scaled(ids, device), device)
    return backward_of(lambda table: function(index, table), torch.randn(shape, device=device), index)


def subscript(index: Tensor, table: Tensor) -> Tensor:
    return table[index]


CASES: Cases = {
    "index_add uniform": partial(index_add, 2_000_000, 128, 100_000, "uniform"),
    "index_add skewed": partial(index_add, 2_000_000, 128, 100_000, "skewed"),
    "index_add scalars": partial(index_add, 16_000_000, 1, 1_000_000, "uniform"),
    "scatter_add rows": partial(scatter, 2_000_000, 64, 100_000, False, "sum"),
    "scatter_add elements": partial(scatter, 500_000, 64, 50_000, True, "sum"),
    "scatter_reduce mean": partial(scatter, 2_000_000, 64, 100_000, False, "mean"),
    "embedding bwd": partial(lookup, 65_536, (50257, 768), F.embedding),
}

MORE_CASES: Cases = {
    "index_add one hot row": partial(index_add, 2_000_000, 128, 100_000, "equal"),
    "index_add one hot scalar": partial(index_add, 16_000_000, 1, 1_000_000, "equal"),
    "index_add width 67": partial(index_add, 2_000_000, 67, 100_000, "uniform"),
    "index_add bf16": partial(index_add, 2_000_000, 128, 100_000, "uniform", **BF16),
    "index_add scalars odd": partial(index_add, 15_000_017, 1, 777_777, "uniform"),
    "scatter_add rows odd": partial(scatter, 1_900_009, 61, 99_991, False, "sum"),
    "scatter_add elements odd": partial(scatter, 490_001, 61, 49_999, True, "sum"),
    "scatter_reduce mean odd": partial(scatter, 1_900_009, 61, 99_991, False, "mean"),
    "embedding odd bwd": partial(lookup, 61_003, (30_011, 771), F.embedding),
    "scatter assign rows": partial(scatter, 500_000, 64, 500_000, False, "assign"),
    "scatter_reduce amax": partial(scatter, 2_000_000, 64, 100_000, False, "amax"),
    "index bwd": partial(lookup, 65_536, (50257, 768), subscript),
}

TINY_CASES: Cases = {
    "index_add": partial(index_add, 64, 8, 16, "uniform"),
    "scatter_add elements": partial(scatter, 64, 8, 16, True, "sum"),
    "embedding bwd": partial(lookup, 64, (16, 8), F.embedding),
}

GROWING_CASES: GrowingCases = {
    "index_add rows": lambda times, spread, device: index_add(
        200_000 * times, 64, 10_000 * times, spread, device
    ),
    "index_add scalars": lambda times, spread, device: index_add(
        1_600_000 * times, 1, 100_000 * times, spread, device
    ),
    "scatter_add elements": lambda times, spread, device: scatter(
        50_000 * times, 64, 5_000 * times, True, "sum", device, spread
    ),
    "scatter_reduce mean": lambda times, spread, device: scatter(
        200_000 * times, 64, 10_000 * times, False, "mean", device, spread
    ),
    "embedding bwd": lambda times, spread, device: lookup(
        32_768 * times, (scaled(5_000 * times, device), 256), F.embedding, device, spread
    ),
    "index bwd": lambda times, spread, device: lookup(
        32_768 * times, (scaled(5_000 * times, device), 256), subscript, device, spread
    ),
}
