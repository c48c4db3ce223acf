"""How near a call's results are to float64's, and whether they repeat."""

from __future__ import annotations

import math
import time

import torch
from cases.workload import Call
from results import Row
from torch import Tensor

import samebits

MOST_RUNS, SECONDS_FOR_RUNS = 8, 0.7


def _relative_rms(result: Tensor, exact: Tensor) -> float:
    if result.shape != exact.shape:
        raise ValueError(f"a result is {tuple(result.shape)}, and float64's is {tuple(exact.shape)}")
    distance = float(torch.linalg.vector_norm(exact.detach() - result.detach()))
    return distance / (float(torch.linalg.vector_norm(exact.detach())) or 1.0)


def relative_error(results: tuple[Tensor, ...], oracle: tuple[Tensor, ...]) -> float | None:
    """That of the worst floating-point result. None if one is not finite."""
    pairs = zip(results, oracle, strict=True)
    errors = [_relative_rms(result, exact) for result, exact in pairs if exact.is_floating_point()]
    return max(errors) if all(map(math.isfinite, errors)) else None


def repeats(call: Call, results: tuple[Tensor, ...]) -> bool:
    """Whether further runs give `results` again."""
    first, end = samebits.digest(results), time.monotonic() + SECONDS_FOR_RUNS
    for _ in range(MOST_RUNS - 1):
        if samebits.digest(call()) != first:
            return False
        if time.monotonic() > end:
            break
    return True


def broken_promises(row: Row, results: tuple[Tensor, ...]) -> list[str]:
    """A time means nothing unless samebits repeats, and errs at most twice as much as stock, or by 1 ulp."""
    ulp = max(torch.finfo(result.dtype).eps for result in results if result.is_floating_point())
    ours, stock = (row[mode].get("error") for mode in ("samebits", "stock"))
    broken = [] if row["samebits"]["repeats"] else ["samebits does not repeat"]
    if ours is not None and stock is not None and ours > max(2 * stock, ulp):
        broken.append(f"samebits' error is {ours:.1e}, and stock's {stock:.1e}")
    return broken
