"""The time and memory of an indexed op under samebits, at one size and at ten times that size."""

from __future__ import annotations

import torch
from cases import GROWING_CASES
from cases.workload import SPREADS
from clocks import gpu_milliseconds, milliseconds
from memory import results_and_memory
from modes import checked_call, under_samebits
from results import Row

SIZES = {"small": 1, "large": 10}
TURNS, SECONDS_FOR_A_TURN = 3, 0.02
CASES = {f"{op}, {spread}": (make, spread) for op, make in GROWING_CASES.items() for spread in SPREADS}


def measure(name: str, device: str) -> Row:
    make, spread = CASES[name]
    torch.manual_seed(0)
    workloads = {size: make(times, spread, device) for size, times in SIZES.items()}
    with under_samebits():
        calls = {size: checked_call(workload, "samebits") for size, workload in workloads.items()}
        turns = [
            {size: milliseconds(call, device, SECONDS_FOR_A_TURN) for size, call in calls.items()}
            for _ in range(TURNS)
        ]
        row: Row = {}
        for size, call in calls.items():
            row[size] = {"ms": min(turn[size] for turn in turns), **results_and_memory(call, device)[1]}
            if device == "cuda":
                row[size]["gpu_ms"] = gpu_milliseconds(call)
    # Leaving the caches costs stock too, and its ratio shows how much.
    for size, workload in workloads.items():
        row[size]["stock_ms"] = milliseconds(checked_call(workload, "stock"), device, SECONDS_FOR_A_TURN)
    return row
