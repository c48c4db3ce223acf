"""What a call costs when its tensors are too small to matter."""

from __future__ import annotations

import torch
from cases import TINY_CASES
from clocks import Timed, best_in_turns, best_round, wall_milliseconds
from modes import MODES, checked_call
from results import Row

CALLS_IN_ROUND, SECONDS_FOR_A_TURN = 20, 0.04


def measure(name: str, device: str) -> Row:
    def time_turn(call: Timed) -> float:
        return best_round(lambda: wall_milliseconds(call, device, CALLS_IN_ROUND), SECONDS_FOR_A_TURN)

    torch.manual_seed(0)
    workload = TINY_CASES[name](device)
    calls: dict[str, Timed] = {}
    for mode in ("stock", "samebits"):
        with MODES[mode]():
            calls[mode] = checked_call(workload, mode)
    return {mode: {"ms": best} for mode, best in best_in_turns(calls, time_turn).items()}
