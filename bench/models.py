"""Runs train.py twice as it is and twice under `samebits run`, and compares the four trainings of each model.

Other arguments go to train.py. The exit status is 1 unless samebits repeats, with losses near stock's.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# Rounding alone soon parts the losses of a deep net with random weights, so their gap, as a share of how far
# the loss moves, may be wide. The first gradient comes before that.
LOSS_GAP_ALLOWED, FIRST_NORM_GAP_ALLOWED = 0.25, 0.02

Training = dict[str, Any]


def trainings(command: list[str]) -> list[Training]:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def loss_gap(one: Training, other: Training) -> float:
    span = max(other["losses"]) - min(other["losses"])
    gaps = [abs(a - b) / span for a, b in zip(one["losses"], other["losses"], strict=True)]
    return float("inf") if any(gap != gap for gap in gaps) else float(max(gaps))


def repeats(one: Training, other: Training) -> bool:
    return all(one[key] == other[key] for key in ("losses", "last_gradients"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--together", action="store_true", help="two processes at a time")
    options, passed_on = parser.parse_known_args()
    plain = [sys.executable, str(Path(__file__).with_name("train.py")), *passed_on]
    with ThreadPoolExecutor(2 if options.together else 1) as pool:
        runs = list(pool.map(trainings, [plain, ["samebits", "run", "--", *plain]] * 2))
    columns = ["Model", "Stock", "samebits", "Loss", "Loss gap", "Stock's own", "First gradient gap"]
    columns += ["Peak memory"]
    print("|", " | ".join(columns), "|\n|" + " --- |" * len(columns))
    passed = True
    for stock, ours, stock_again, ours_again in zip(*runs, strict=True):
        gap, stock_gap = loss_gap(ours, stock), loss_gap(stock_again, stock)
        norm_gap = abs(ours["gradient_norms"][0] / stock["gradient_norms"][0] - 1)
        passed &= repeats(ours, ours_again) and gap <= LOSS_GAP_ALLOWED and norm_gap <= FIRST_NORM_GAP_ALLOWED
        pairs = (stock, stock_again), (ours, ours_again)
        cells = [
            stock["model"],
            *("repeats" if repeats(*pair) else "differs" for pair in pairs),
            f"{ours['losses'][0]:.4g} to {ours['losses'][-1]:.4g}",
            f"{gap:.1e}",
            f"{stock_gap:.1e}",
            f"{norm_gap:.1e}",
            f"{ours['peak_bytes'] / stock['peak_bytes']:.2f}x",
        ]
        print("|", " | ".join(cells), "|")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
