"""Times ops under samebits beside stock PyTorch, its deterministic mode, and the memory floor.

It stays in one process, for a profiler. speed.py makes the whole table.
"""

from __future__ import annotations

import argparse
import contextlib
import re
import statistics
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

import machine
import tables
import torch
from accuracy import broken_promises, relative_error, repeats
from cases import CASES, FAMILY_OF, MORE_CASES
from cases.workload import Call, Workload
from clocks import Timed, best_in_turns, gpu_milliseconds, median_milliseconds, milliseconds
from memory import bytes_of, results_and_memory
from modes import MODES, checked_call
from results import NOT_TIMED, RAISES, Results, Row, describe_failure, speed_up

__all__ = ["MODES", "measure", "median_milliseconds"]

SECONDS_FOR_A_TURN = 0.1


@contextlib.contextmanager
def noting_failure(row: Row, what: str) -> Iterator[None]:
    """The times of stock and samebits are worth keeping, whatever else fails."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        row.setdefault("failures", []).append(f"{what}: {describe_failure(error)}")


def examine(row: Row, mode: str, call: Call, oracle: tuple[torch.Tensor, ...], device: str) -> None:
    results, memory = results_and_memory(call, device)
    row[mode] |= memory | {"repeats": repeats(call, results)}
    if oracle:
        with noting_failure(row, f"error of {mode}"):
            row[mode]["error"] = relative_error(results, oracle)
            if row[mode]["error"] is None and row["stock"].get("error") is not None:
                raise ValueError("a result is not finite, though stock's are")
    if mode == "samebits" and (broken := broken_promises(row, results)):
        row.setdefault("failures", []).extend(broken)
    if device == "cuda" and mode != "deterministic":
        with noting_failure(row, f"GPU time of {mode}"):
            row[mode]["gpu_ms"] = gpu_milliseconds(call)


def deterministic_call(workload: Workload) -> Call | None:
    try:
        return checked_call(workload, "deterministic")
    except RuntimeError as error:
        if "deterministic implementation" in str(error):
            return None
        raise


def measure(name: str, device: str, skip_deterministic: str | None = None, wait: bool = False) -> Row:
    def time_turn(call: Timed) -> float:
        return milliseconds(call, device, SECONDS_FOR_A_TURN, wait)

    rate = machine.copy_bytes_per_millisecond(device)
    torch.manual_seed(0)
    workload = (CASES | MORE_CASES)[name](device)
    calls = {}
    for mode in ("stock", "samebits"):
        with MODES[mode]():
            calls[mode] = checked_call(workload, mode)
    row: Row = {"family": FAMILY_OF[name], "direct": workload.direct_call is not None}
    row |= {mode: {"ms": best} for mode, best in best_in_turns({**calls}, time_turn).items()}

    oracle: tuple[torch.Tensor, ...] = ()
    with noting_failure(row, "float64"):
        oracle = workload.in_float64().prepare()()
    for mode, call in calls.items():
        with MODES[mode]():
            examine(row, mode, call, oracle, device)
    moved = bytes_of(workload.inputs) + row["stock"]["result_bytes"]
    row |= {"bytes": moved, "floor_ms": moved / rate, "deterministic": NOT_TIMED}
    if skip_deterministic is None or not re.search(skip_deterministic, name):
        with noting_failure(row, "deterministic mode"), MODES["deterministic"]():
            allowed = deterministic_call(workload)
            row["deterministic"] = {"ms": time_turn(allowed)} if allowed else RAISES
            if allowed:
                examine(row, "deterministic", allowed, oracle, device)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases whose name matches")
    parser.add_argument("--device", choices=machine.devices(), help="only this one")
    parser.add_argument("--more", action="store_true", help="also odd sizes, other dtypes and layouts")
    parser.add_argument("--skip-deterministic", metavar="PATTERN", help="not that mode, for these cases")
    parser.add_argument("--wait", action="store_true", help="time each GPU call from an idle GPU to its end")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    options = parser.parse_args()
    parts = {"ops": CASES, "more": MORE_CASES} if options.more else {"ops": CASES}
    chosen = [(part, name) for part in parts for name in parts[part] if re.search(options.pattern, name)]
    if not chosen:
        parser.error(f"no case matches {options.pattern!r}")
    results = Results()
    for device in [options.device] if options.device else machine.devices():
        print(f"\n{machine.describe(device)}\n\n{tables.header(tables.op_columns(device))}")
        sections = {
            part: results.begin(part, device, machine.describe(device), parts[part]) for part in parts
        }
        speed_ups = []
        for part, name in chosen:
            row = sections[part].rows[name] = measure(name, device, options.skip_deterministic, options.wait)
            speed_ups.append(speed_up(row))
            print(tables.line([name, *tables.op_cells(row, device)]), flush=True)
            if options.json:
                results.save(options.json)
        print(f"\nGeometric mean of stock / samebits: {statistics.geometric_mean(speed_ups):.2f}")
    sys.exit(bool(results.failures()))


if __name__ == "__main__":
    main()
