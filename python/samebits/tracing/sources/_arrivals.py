"""Results that the user's code takes in the order in which they are ready."""

from __future__ import annotations

import functools
import itertools
import sys
import time

from samebits.tracing import notebook
from samebits.tracing.sources import _blame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Callable, Iterable, Iterator
    from typing import Any

    from samebits._patches import Patches
    from samebits.tracing.notebook import Place

_submissions = itertools.count()


def _make_future(stock: Callable[..., None], future: Any, /, *args: Any, **kwargs: Any) -> None:
    # As its first attribute, this also orders a set of futures for the pin on sets.
    future._samebits_number = next(_submissions)
    stock(future, *args, **kwargs)


def _as_submitted(futures: Iterable[Any]) -> list[Any]:
    return sorted(set(futures), key=lambda future: getattr(future, "_samebits_number", 0))


def _completed(
    stock: Callable[..., Any], at: Place, fs: Iterable[Any], timeout: float | None
) -> Iterator[Any]:
    # Like the stock function, it lets go of each future that it has yielded, and so of its result.
    futures = _as_submitted(fs)
    positions = {id(future): position for position, future in enumerate(futures)}
    if notebook.is_pinned("arrival", at):
        deadline = None if timeout is None else time.monotonic() + timeout
        futures.reverse()
        while futures:
            yield from stock([futures.pop()], None if deadline is None else deadline - time.monotonic())
        return
    arriving = stock(futures, timeout)
    del futures, fs
    for future in arriving:
        notebook.note("arrival", "as_completed()", at, b"%d" % positions[id(future)])
        yield future


def _as_completed(stock: Callable[..., Any], fs: Iterable[Any], timeout: float | None = None) -> Any:
    user = _blame.calling_user()
    return _completed(stock, notebook.place_of(user), fs, timeout) if user else stock(fs, timeout)


def _wait(
    stock: Callable[..., Any],
    fs: Iterable[Any],
    timeout: float | None = None,
    return_when: str = "ALL_COMPLETED",
) -> Any:
    user = _blame.calling_user()
    if user is None or (timeout is None and return_when != "FIRST_COMPLETED"):
        return stock(fs, timeout, return_when)
    at = notebook.place_of(user)
    futures = _as_submitted(fs)
    if notebook.is_pinned("arrival", at):
        count = 1 if return_when == "FIRST_COMPLETED" else len(futures)
        result = stock(futures[:count])
        result.not_done.update(futures[count:])
    else:
        result = stock(futures, timeout, return_when)
    done = bytes(future in result.done for future in futures)
    notebook.note("arrival", "concurrent.futures.wait()", at, done)
    return result


def _patch_futures(patches: Patches, package: Any) -> None:
    patches.wrap(package.Future, "__init__", _make_future)
    patches.wrap_exported(package._base, "as_completed", _as_completed, by=package)
    patches.wrap_exported(package._base, "wait", _wait, by=package)


def _imap_unordered(stock: Callable[..., Any], pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    user = _blame.calling_user()
    if user and notebook.is_pinned("arrival", notebook.place_of(user)):
        return pool.imap(*args, **kwargs)
    return stock(pool, *args, **kwargs)


def _make_results(stock: Callable[..., None], results: Any, /, *args: Any) -> None:
    if user := _blame.calling_user("multiprocessing", "multiprocess"):
        results._samebits_place = notebook.place_of(user)
    stock(results, *args)


def _add_result(stock: Callable[..., None], results: Any, position: int, result: object) -> None:
    if at := getattr(results, "_samebits_place", None):
        notebook.note("arrival", "imap_unordered()", at, b"%d" % position)
    stock(results, position, result)


def _patch_pool(patches: Patches, module: Any) -> None:
    patches.wrap(module.Pool, "imap_unordered", _imap_unordered)
    patches.wrap(module.IMapIterator, "__init__", _make_results)
    patches.wrap(module.IMapUnorderedIterator, "_set", _add_result)


class _TasksInOrder:
    def __init__(self, tasks: list[Any]) -> None:
        self._tasks = tasks

    def __iter__(self) -> Iterator[Any]:
        return iter(self._tasks)

    async def __aiter__(self) -> AsyncIterator[Any]:
        for task in self._tasks:
            await sys.modules["asyncio"].wait([task])
            yield task


def _as_completed_in_loop(stock: Callable[..., Any], fs: Any, *args: Any, **kwargs: Any) -> Any:
    if user := _blame.calling_user():
        at = notebook.place_of(user)
        # With no value: even the order in which they start is that of a set of addresses.
        notebook.note("arrival", "asyncio.as_completed()", at)
        if notebook.is_pinned("arrival", at):
            return _TasksInOrder(list(map(sys.modules["asyncio"].ensure_future, dict.fromkeys(fs))))
    return stock(fs, *args, **kwargs)


def _patch_asyncio(patches: Patches, package: Any) -> None:
    patches.wrap_exported(package.tasks, "as_completed", _as_completed_in_loop, by=package)


def _make_loader(stock: Callable[..., None], loader: Any, /, *args: Any, **kwargs: Any) -> None:
    stock(loader, *args, **kwargs)
    if not getattr(loader, "in_order", True) and loader.num_workers > 1:
        at = notebook.here()
        notebook.note("arrival", "DataLoader(in_order=False)", at)
        loader.in_order = notebook.is_pinned("arrival", at)


def install(patches: Patches) -> None:
    patches.after_import("concurrent.futures", functools.partial(_patch_futures, patches))
    patches.after_import("multiprocessing.pool", functools.partial(_patch_pool, patches))
    patches.after_import("multiprocess.pool", functools.partial(_patch_pool, patches))
    patches.after_import("asyncio", functools.partial(_patch_asyncio, patches))
    patches.after_import(
        "torch.utils.data.dataloader",
        lambda module: patches.wrap(module.DataLoader, "__init__", _make_loader),
    )
