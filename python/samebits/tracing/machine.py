"""The facts about a process that belong to no framework, and when facts are recorded."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable, Iterator

from samebits import _trace


def _processor() -> str:
    try:
        with open("/proc/cpuinfo", errors="replace") as lines:
            names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
            return next(names, platform.machine())
    except OSError:
        return platform.machine()


def facts() -> Iterator[tuple[str, object]]:
    yield "Python", platform.python_version()
    yield "NumPy", getattr(sys.modules.get("numpy"), "__version__", "")
    yield "processor", _processor()


def recorder_of(read_facts: Callable[[], Iterator[tuple[str, object]]]) -> Callable[[], None]:
    """It acts once in a process. Call it when that has begun to compute: scripts change their settings."""
    recorded_by = None

    def record() -> None:
        nonlocal recorded_by
        if recorded_by != os.getpid():
            recorded_by = os.getpid()
            for name, value in read_facts():
                _trace.fact(name, str(value))

    return record
