"""Starts and ends this process's recording."""

from __future__ import annotations

import atexit
import functools
import math
import os
import sys
import time

from samebits import _launch, _notes, _roles, _run, _tasks, _trace
from samebits._patches import Patches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FINISHED, _STOPPED, _CRASHED = 1, 2, 3
_FRAMEWORKS = ("torch", "tensorflow", "jax")
_CANNOT_WRITE = 74  # EX_IOERR
# Filling the heap costs time, and memory that is read too early nearly always is so from the start.
_SECONDS_WITH_FILL = 3
_SECONDS_FOR_OTHER_RANKS = 600
_INSTALLED = tuple(os.path.join(prefix, "lib", "python") for prefix in (sys.prefix, sys.base_prefix))

traces_ops = has_pins = False
fill: int | None = None
is_stopped = is_pool_worker = False
_has_ended = False
_rank_in_group = -1  # a forked child, such as a loader's worker, belongs to it too
_fill_ends: float | None = None

# Each is called once, before the trace ends.
finishers: list[Callable[[], None]] = []
# And these after each task that another process has sent.
task_finishers: list[Callable[[], None]] = []

_exit = os._exit


@functools.cache
def _absolute_path(file: str) -> str:
    return file if not file or file.startswith("<") else os.path.abspath(file)


def _report_failure(message: str) -> None:
    _notes.write("samebits: " + _launch.plain(os.fsencode(message)))
    # A check has no use for the rest of the run. A recorded training may be one that matters.
    if _trace.earlier_runs() != (0, 0):
        _exit(_CANNOT_WRITE)


def _begin_process() -> None:
    global _has_ended, is_pool_worker
    _has_ended = is_pool_worker = False
    _trace.begin_process(_rank_in_group)


def join_group(rank: int = -1, rank_count: int = 0) -> None:
    """With no arguments, this process has only begun to."""
    global _rank_in_group
    _rank_in_group = rank
    _trace.join_group(_roles.process.identity, rank, rank_count, _roles.running.task is None)


def _failure_counts() -> bool:
    """A tool or a one-liner may fail as a way of answering."""
    script = (sys.argv or [""])[0]
    has_framework = any(name in sys.modules for name in _FRAMEWORKS)
    return has_framework or (script.endswith(".py") and not script.startswith(_INSTALLED))


def _end(write_end: Callable[[], None]) -> None:
    global _has_ended
    if _has_ended:
        return
    _has_ended = True
    try:
        for finish in finishers:
            finish()
    except BaseException:
        _trace.end_process(_CRASHED, 1)
        raise
    write_end()


def _exit_at_once(status: int) -> None:
    try:
        _end(lambda: _trace.end_process(_CRASHED if status and _failure_counts() else _FINISHED, status))
    finally:
        _exit(status)


def _run_task(stock: Callable[..., Any], task: Any, /, *args: Any, **kwargs: Any) -> Any:
    global is_pool_worker
    try:
        return stock(task, *args, **kwargs)
    finally:
        # A pool kills its workers when it closes.
        if task.sender != os.getpid():
            is_pool_worker = True
            for finish in task_finishers:
                finish()
            _trace.settle()


def after_step(step: int) -> None:
    global _fill_ends, is_stopped
    if _fill_ends is None:
        _fill_ends = math.inf if traces_ops else time.monotonic() + _SECONDS_WITH_FILL
    elif time.monotonic() > _fill_ends:
        _fill_ends = math.inf
        _trace.fill_heap(False)
    if _trace.has_reached_limit(step):
        is_stopped = True
        _end(lambda: _trace.end_process(_STOPPED, 0))
        for stream in (sys.stdout, sys.stderr):
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        # The check kills the whole command, so that no handler saves and no shell script goes on.
        time.sleep(_SECONDS_FOR_OTHER_RANKS)
        _exit(0)


def start(encoded: bytes) -> None:
    global traces_ops, has_pins, fill
    from samebits.tracing import sources

    try:
        traces_ops, has_pins, fill = _trace.start(encoded, _roles.current, _absolute_path, _report_failure)
    except ValueError as error:
        _notes.say_once(f"{error}; this process is not recorded")
        return
    _begin_process()
    _trace.fill_heap(True)
    if _launch.only_observes():
        # The hash seed is ours, and a script that looks for one of its own must find none.
        _hide_hash_seed()
    patches = Patches()
    os.register_at_fork(after_in_child=_begin_process)
    atexit.register(_end, lambda: _trace.end_at_exit(_failure_counts()))
    patches.replace(os, "_exit", _exit_at_once)
    patches.wrap(_tasks.Task, "__call__", _run_task)
    sources.install(patches)
    for framework in _FRAMEWORKS:
        adapter = f"samebits.{framework}.tracing.adapter"
        patches.after_import(framework, functools.partial(_run.adapt, adapter, patches))


def _hide_hash_seed() -> None:
    variables: Any = os.environb
    if _launch.has_derived_hash_seed():
        variables._data.pop(b"PYTHONHASHSEED", None)
