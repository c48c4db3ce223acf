"""Ways to time a call, all in milliseconds."""

from __future__ import annotations

import functools
import statistics
import time
from collections.abc import Callable

import torch
from modes import MODES

Timed = Callable[[], object]

FEWEST_CALLS, MOST_CALLS = 3, 22
TURNS = 3
QUEUED_CALLS, QUEUED_ROUNDS = 8, 3


def wall_milliseconds(call: Timed, device: str, calls: int = 1) -> float:
    """The mean, from an idle device to an idle one."""
    if device == "cuda":
        torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    if device == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3 / calls


def median_milliseconds(call: Timed, calls: int, device: str, wait: bool) -> float:
    """On a GPU, calls are queued one behind another, as in a training, unless `wait` is set."""
    if device == "cpu" or wait:
        return statistics.median(wall_milliseconds(call, device) for _ in range(calls))
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2 * calls)]
    pairs = list(zip(events[::2], events[1::2], strict=True))
    for start, end in pairs:
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in pairs))


def best_round(time_round: Callable[[], float], seconds: float) -> float:
    """A busy host only ever adds time, and often does so for a whole round."""
    end = time.monotonic() + seconds
    best = time_round()
    while time.monotonic() < end:
        best = min(best, time_round())
    return best


def milliseconds(call: Timed, device: str, seconds: float, wait: bool = False) -> float:
    """Of a call that has run before. One that outlasts `seconds` is timed once."""
    first = wall_milliseconds(call, device)
    if first > seconds * 1e3:
        return first
    calls = max(FEWEST_CALLS, min(MOST_CALLS, int(seconds * 1e3 / first)))
    return best_round(lambda: median_milliseconds(call, calls, device, wait), seconds)


def best_in_turns(calls: dict[str, Timed], time_turn: Callable[[Timed], float]) -> dict[str, float]:
    """By mode. The modes take turns, so that a busy spell favours none."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(TURNS):
        for mode, call in calls.items():
            with MODES[mode]():
                best[mode] = min(best[mode], time_turn(call))
    return best


@functools.cache
def _cycles_per_millisecond() -> float:
    cycles = 5_000_000
    return cycles / median_milliseconds(lambda: torch.cuda._sleep(cycles), 3, "cuda", wait=False)


def _behind_sleep(call: Timed, sleep_milliseconds: float) -> float | None:
    """None if the GPU woke before the host had issued every call."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(int(sleep_milliseconds * _cycles_per_millisecond()))
    start.record()
    for _ in range(QUEUED_CALLS):
        call()
    end.record()
    woke_early = start.query()
    torch.cuda.synchronize()
    return None if woke_early else float(start.elapsed_time(end)) / QUEUED_CALLS


def gpu_milliseconds(call: Timed) -> float | None:
    """The GPU's own time, with the host's taken out. None for a call that waits for the GPU."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(QUEUED_CALLS):
        call()
    issuing = (time.perf_counter() - start) * 1e3
    torch.cuda.synchronize()
    rounds = [_behind_sleep(call, 2 * issuing + 5) for _ in range(QUEUED_ROUNDS)]
    return min((each for each in rounds if each is not None), default=None)
