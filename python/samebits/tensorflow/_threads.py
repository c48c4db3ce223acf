"""How many threads TensorFlow takes, given the count that it was configured with, or 0."""

from __future__ import annotations

import os


def _count(configured: int, variable: str) -> int:
    value = os.environ.get(variable, "").strip()
    return configured or (int(value) if value.isdecimal() else 0) or len(os.sched_getaffinity(0))


def within_ops(configured: int) -> int:
    return _count(configured, "TF_NUM_INTRAOP_THREADS")


def between_ops(configured: int) -> int:
    return _count(configured, "TF_NUM_INTEROP_THREADS")
