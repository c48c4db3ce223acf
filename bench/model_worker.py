"""One of two processes that take turns at training. Like train.py, it knows nothing of samebits."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable

import torch
from train import TASKS, Task, Training, seed_all
from workers import serve

STEPS_IN_TURN = 3


class Trainer:
    def __init__(self, tasks: dict[str, Callable[[], Task]], device: str) -> None:
        self._tasks, self._device = tasks, device
        self._training: Training | None = None

    def load(self, name: str) -> None:
        # The weights stay as they are, since the work of a detector's step depends on them.
        self._training = Training(self._tasks[name], self._device, learning_rate=0.0)
        self.take_turn()
        if self._device == "cuda":
            torch.cuda.reset_peak_memory_stats()

    def take_turn(self) -> float:
        """Milliseconds a step. The first step is left out, as it wakes this process up."""
        assert self._training
        seed_all()  # Every turn then drops the same layers and samples the same boxes.
        self._training.step()
        start = time.perf_counter()
        for _ in range(STEPS_IN_TURN):
            self._training.step()
        return (time.perf_counter() - start) * 1e3 / STEPS_IN_TURN

    def unload(self) -> int:
        """The peak bytes on the GPU during the timed turns."""
        peak = torch.cuda.max_memory_allocated() if self._device == "cuda" else 0
        self._training = None
        gc.collect()
        torch.cuda.empty_cache()
        return peak

    def serve(self) -> None:
        serve(self.load, self.take_turn, self.unload)


if __name__ == "__main__":
    Trainer(TASKS, "cuda").serve()
