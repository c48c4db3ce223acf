"""Queues that the user's code reads, and that several producers fill."""

from __future__ import annotations

import functools
import sys
import time

from samebits import _roles
from samebits.tracing import notebook
from samebits.tracing.sources import _blame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from samebits._patches import Patches

_LEDGER = "_samebits_ledger"
# A pinned reader takes the producers to be done, or blocked, after this long with no new item.
_QUIET_SECONDS = 0.25
_MOST_ITEMS_AWAITED = 10_000


class _Ledger:
    """Who put each waiting item, and as which of theirs. The queue's own lock guards it."""

    def __init__(self) -> None:
        self.stamps: Any = sys.modules["collections"].deque()
        self.counts: dict[bytes, int] = {}
        self.is_sorted = False


def _make(stock: Callable[..., None], queue: Any, /, *args: Any, **kwargs: Any) -> None:
    stock(queue, *args, **kwargs)
    if type(queue) is sys.modules["queue"].Queue and _blame.calling_user():
        setattr(queue, _LEDGER, _Ledger())


def _store(stock: Callable[..., None], queue: Any, item: object) -> None:
    stock(queue, item)
    if ledger := getattr(queue, _LEDGER, None):
        producer = _roles.current().identity
        ledger.counts[producer] = count = ledger.counts.get(producer, 0) + 1
        # None is the usual sign to stop, and has to stay behind the work.
        ledger.stamps.append((item is None, count, producer))
        ledger.is_sorted = False


def _take(stock: Callable[..., Any], queue: Any) -> Any:
    item = stock(queue)
    ledger = getattr(queue, _LEDGER, None)
    if ledger and ledger.stamps:
        _, _, producer = ledger.stamps.popleft()
        # The first item counts too, although its rivals have yet to show themselves.
        may_race = len(ledger.counts) > 1 or producer != _roles.current().identity
        if may_race and (user := _blame.calling_user("queue")):
            notebook.note("arrival", "Queue.get()", notebook.place_of(user), producer)
    return item


def _sort_when_quiet(queue: Any, ledger: _Ledger) -> None:
    while not ledger.is_sorted and queue.qsize() < _MOST_ITEMS_AWAITED:
        ledger.is_sorted = True
        time.sleep(_QUIET_SECONDS)
    with queue.mutex:
        pairs = sorted(zip(ledger.stamps, queue.queue, strict=False), key=lambda pair: pair[0])
        for position, (stamp, item) in enumerate(pairs):
            ledger.stamps[position], queue.queue[position] = stamp, item


def _get(stock: Callable[..., Any], queue: Any, /, *args: Any, **kwargs: Any) -> Any:
    ledger = getattr(queue, _LEDGER, None)
    user = ledger and not ledger.is_sorted and _blame.calling_user("queue")
    if ledger and user and notebook.is_pinned("arrival", notebook.place_of(user)):
        _sort_when_quiet(queue, ledger)
    return stock(queue, *args, **kwargs)


def _patch_queue(patches: Patches, module: Any) -> None:
    patches.wrap(module.Queue, "__init__", _make)
    patches.wrap(module.Queue, "_put", _store)
    patches.wrap(module.Queue, "_get", _take)
    patches.wrap(module.Queue, "get", _get)


def _get_from_processes(stock: Callable[..., Any], queue: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Its items do not say who sent them, so there is neither a value nor a pin."""
    user = _blame.calling_user("multiprocessing")
    if user and len(sys.modules["multiprocessing.process"]._children) > 1:
        notebook.note("arrival", "multiprocessing.Queue.get()", notebook.place_of(user))
    return stock(queue, *args, **kwargs)


def install(patches: Patches) -> None:
    patches.after_import("queue", functools.partial(_patch_queue, patches))
    patches.after_import(
        "multiprocessing.queues", lambda module: patches.wrap(module.Queue, "get", _get_from_processes)
    )
