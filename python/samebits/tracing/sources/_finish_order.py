"""Threads and thread-pool tasks that the user's code starts. They may, say, append to one list."""

from __future__ import annotations

import itertools
import os
import sys

from samebits import _intercept
from samebits.tracing import notebook
from samebits.tracing.sources import _blame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from samebits._patches import Patches
    from samebits.tracing.notebook import Place

# If none finishes for this long, they are taken to be waiting for each other.
_PATIENCE_SECONDS = 5


class _Line:
    """All that one line has started. If it is pinned, each waits for those before it."""

    def __init__(self, subject: str, at: Place) -> None:
        self._subject, self._at = subject, at
        self._tickets, self._ranks = itertools.count(), itertools.count()
        self._takes_turns = notebook.is_pinned("finish-order", at)
        self._progress = sys.modules["threading"].Condition()
        self._turn = 0
        self._left_early: set[int] = set()

    def take_ticket(self) -> int:
        return next(self._tickets)

    def run(self, ticket: int, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._takes_turns:
            with self._progress:
                while self._takes_turns and self._turn < ticket:
                    if not self._progress.wait(_PATIENCE_SECONDS):
                        self._takes_turns = False
        try:
            return function(*args, **kwargs)
        finally:
            notebook.note("finish-order", self._subject, self._at, b"%d" % next(self._ranks))
            self.leave(ticket)

    def leave(self, ticket: int) -> None:
        if self._takes_turns:
            with self._progress:
                self._left_early.add(ticket)
                while self._turn in self._left_early:
                    self._left_early.remove(self._turn)
                    self._turn += 1
                self._progress.notify_all()

    def in_turn(self, ticket: int, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: self.run(ticket, function, *args, **kwargs)


_lines: dict[Place, _Line] = {}


def _users_line(subject: str, *through: str) -> _Line | None:
    user = _blame.calling_user(*through)
    if user is None:
        return None
    # From here on the main thread may race for a generator too, and its pins must hold from its first draw.
    _intercept.select_every_draw()
    at = notebook.place_of(user)
    return _lines.get(at) or _lines.setdefault(at, _Line(subject, at))


def _start_thread(stock: Callable[..., None], thread: Any) -> None:
    line = _users_line("threads") if getattr(thread, "_ident", 0) is None else None
    if line and "run" not in vars(thread):
        run = line.in_turn(line.take_ticket(), thread.run)

        def run_once() -> None:
            del thread.run
            run()

        thread.run = run_once
    stock(thread)


def _submit(stock: Callable[..., Any], executor: object, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    line = _users_line("a thread pool's tasks", "concurrent", "asyncio", "tqdm")
    if line is None:
        return stock(executor, function, *args, **kwargs)
    ticket = line.take_ticket()
    future = stock(executor, line.in_turn(ticket, function), *args, **kwargs)
    future.add_done_callback(lambda done: line.leave(ticket) if done.cancelled() else None)
    return future


def _line_for_pool(pool: object) -> _Line | None:
    is_of_threads = isinstance(pool, sys.modules["multiprocessing.pool"].ThreadPool)
    return _users_line("a thread pool's tasks", "multiprocessing") if is_of_threads else None


def _apply_async(stock: Callable[..., Any], pool: object, func: Any, *args: Any, **kwargs: Any) -> Any:
    line = _line_for_pool(pool)
    return stock(pool, line.in_turn(line.take_ticket(), func) if line else func, *args, **kwargs)


def _with_turns(line: _Line, jobs: Iterable[Any]) -> Iterator[Any]:
    for job in jobs:
        # Within the task that `_tasks` has made, so that the note falls in the task's lane.
        task = job[2]
        task.function = line.in_turn(line.take_ticket(), task.function)
        yield job


def _generate_tasks(stock: Callable[..., Iterable[Any]], pool: object, *args: Any) -> Iterable[Any]:
    line = _line_for_pool(pool)
    return _with_turns(line, stock(pool, *args)) if line else stock(pool, *args)


def install(patches: Patches) -> None:
    def patch_pool(module: Any) -> None:
        patches.wrap(module.Pool, "apply_async", _apply_async)
        patches.wrap(module.Pool, "_guarded_task_generation", _generate_tasks)

    os.register_at_fork(after_in_child=_lines.clear)
    patches.after_import("threading", lambda module: patches.wrap(module.Thread, "start", _start_thread))
    patches.after_import("multiprocessing.pool", patch_pool)
    patches.after_import(
        "concurrent.futures.thread", lambda module: patches.wrap(module.ThreadPoolExecutor, "submit", _submit)
    )
