"""Times a model's step in two long-lived processes that take turns, one of them under `samebits run`."""

from __future__ import annotations

import statistics
import time
from pathlib import Path

from results import Row
from workers import LAUNCHERS, Worker, WorkerError

FEWEST_TURNS, SECONDS_FOR_A_MODEL = 6, 4.0
WORKER = Path(__file__).with_name("model_worker.py")


class ModelSteps:
    def __init__(self, script: Path = WORKER) -> None:
        self._workers = {mode: Worker(str(script), launcher) for mode, launcher in LAUNCHERS.items()}

    def measure(self, name: str, seconds: float = SECONDS_FOR_A_MODEL) -> Row:
        try:
            return self._take_turns(name, seconds)
        except WorkerError:
            self.close()  # The other one may still hold the model, or owe a reply.
            raise

    def _take_turns(self, name: str, seconds: float) -> Row:
        for worker in self._workers.values():
            worker.send("load", name)
        for worker in self._workers.values():
            worker.receive()
        times: dict[str, list[float]] = {mode: [] for mode in self._workers}
        order, end = list(self._workers), time.monotonic() + seconds
        while len(times["stock"]) < FEWEST_TURNS or time.monotonic() < end:
            for mode in order:
                times[mode].append(self._workers[mode].ask("take_turn"))
            order.reverse()
        return {
            mode: {
                "ms": statistics.median(times[mode]),
                "turns_ms": times[mode],
                "peak_bytes": worker.ask("unload"),
            }
            for mode, worker in self._workers.items()
        }

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
