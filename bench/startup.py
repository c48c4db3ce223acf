"""How long a script takes from its start to its exit, plainly and under `samebits run`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from results import Row
from workers import LAUNCHERS

SCRIPTS = {"an empty script": "", "import torch": "import torch\n"}
# PyTorch's import varies by more than samebits adds to it, so the best turn takes many to find.
FEWEST_TURNS, SECONDS = 12, 1.0


def run_milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return (time.perf_counter() - start) * 1e3


def measure(name: str) -> Row:
    times: dict[str, list[float]] = {mode: [] for mode in LAUNCHERS}
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "script.py")
        script.write_text(SCRIPTS[name])
        end = time.monotonic() + SECONDS
        while len(times["stock"]) < FEWEST_TURNS or time.monotonic() < end:
            for mode, launcher in LAUNCHERS.items():
                times[mode].append(run_milliseconds([*launcher, sys.executable, str(script)]))
    return {mode: {"ms": min(each), "turns_ms": each} for mode, each in times.items()}
