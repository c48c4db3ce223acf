"""A long-lived process that runs functions on request. If it dies, the next request starts another."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Callable
from typing import Any

from results import describe_failure

LAUNCHERS: dict[str, tuple[str, ...]] = {"stock": (), "samebits": ("samebits", "run", "--")}


class WorkerError(Exception):
    pass


class Worker:
    def __init__(self, script: str, launcher: tuple[str, ...] = ()) -> None:
        self._command = [*launcher, sys.executable, script]
        self._process: subprocess.Popen[str] | None = None

    def send(self, function: str, *arguments: object) -> None:
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, text=True)
        with contextlib.suppress(BrokenPipeError):  # `receive` reports it
            print(json.dumps([function, *arguments]), file=self._process.stdin, flush=True)

    def receive(self) -> Any:
        assert self._process and self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise WorkerError(f"its process ended with status {self.close()}")
        reply = json.loads(line)
        if "failure" in reply:
            if not reply["can_go_on"]:
                self.close()
            raise WorkerError(reply["failure"])
        return reply["value"]

    def ask(self, function: str, *arguments: object) -> Any:
        self.send(function, *arguments)
        return self.receive()

    def close(self) -> int | None:
        process, self._process = self._process, None
        if process is None:
            return None
        process.communicate()
        return process.returncode


def _can_go_on() -> bool:
    """After an illegal access, every CUDA call of the process fails."""
    torch = sys.modules.get("torch")
    try:
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def serve(*functions: Callable[..., object]) -> None:
    by_name = {function.__name__: function for function in functions}
    # What libraries print must reach neither the replies nor the table.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        for request in sys.stdin:
            name, *arguments = json.loads(request)
            try:
                reply = {"value": by_name[name](*arguments)}
            except Exception as error:
                traceback.print_exc()
                reply = {"failure": describe_failure(error), "can_go_on": _can_go_on()}
            print(json.dumps(reply), file=replies, flush=True)
