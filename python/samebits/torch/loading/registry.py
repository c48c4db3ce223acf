"""The live loaders, their part of a saved state, and finding each one's part again in another process."""

from __future__ import annotations

import itertools
import sys
import weakref
from typing import Any

from torch.utils.data import IterableDataset

from samebits import _launch, _notes
from samebits.streams import keys, kinds, paths
from samebits.torch.loading import passes


class Record:
    def __init__(self, loader: Any) -> None:
        address, records = id(loader), _records
        self.loader = weakref.ref(loader, lambda _: records.pop(address, None))
        self.passes = 0
        self.moving: set[str] = set()  # see sampling.steadied
        self.iterator: weakref.ref[Any] | None = None
        self.resumed: dict[str, Any] | None = None  # the pass that its next iter() takes up

    def take(self, part: dict[str, Any]) -> None:
        self.passes, self.moving = part["passes"], set(part["moving"])


_records: dict[int, Record] = {}  # by address, as a loader need not be hashable
# The parts of a loaded state that wait for their loader's next iter().
_waiting: list[dict[str, Any]] = []


def record_of(loader: Any) -> Record:
    return _records.get(id(loader)) or _records.setdefault(id(loader), Record(loader))


def forget_all() -> None:
    _records.clear()
    _waiting.clear()


def live() -> list[Any]:
    return [loader for record in list(_records.values()) if (loader := record.loader()) is not None]


def has_sample_streams(loader: Any) -> bool:
    """The workers of an iterable data set share it out by drawing equal numbers, so those are left alone."""
    return not (isinstance(loader.dataset, IterableDataset) or _launch.keeps_worker_streams())


def length_of(dataset: Any) -> int | None:
    try:
        return len(dataset)
    except Exception:  # A loader does not need it, so a data set may raise what it likes.
        return None


def title_of(loader: Any) -> str:
    dataset, sampler = loader.dataset, passes.sampler_of(loader)
    length = "" if (count := length_of(dataset)) is None else f" of {count}"
    size = getattr(sampler, "batch_size", None)
    return f"{type(dataset).__name__}{length}" + (f" in batches of {size}" if size else "")


def _pass_under_way(loader: Any) -> passes.Pass | None:
    reference = record_of(loader).iterator
    iterator = reference() if reference else None
    current: passes.Pass | None = getattr(iterator, "_samebits_pass", None)
    # With persistent workers, the loader holds on to an iterator that the script has left. The count is
    # asked of the attribute, since from Python 3.14 on a local that is passed adds nothing to it.
    is_left = loader._iterator is iterator and sys.getrefcount(loader._iterator) <= 3
    return None if current is None or current.is_over() or is_left else current


def _mode_of(loader: Any) -> str:
    if has_sample_streams(loader):
        return "a stream for each sample"
    return f"a stream for each of {loader.num_workers} workers"


def _namesakes(loader: Any, loaders: list[Any]) -> list[Any]:
    title = title_of(loader)
    # Accelerate's second loader stands for its first.
    originals = [each for each in loaders if passes.sampler_of(each) is each._index_sampler]
    return [each for each in originals if title_of(each) == title]


def _ordinal_of(loader: Any) -> int:
    sampler = passes.sampler_of(loader)
    alike = _namesakes(loader, live())
    same = (at for at, each in enumerate(alike) if each is loader)
    wrapped = (at for at, each in enumerate(alike) if each._index_sampler is sampler)
    return next(itertools.chain(same, wrapped), 0)


def generators_of(loader: Any) -> dict[str, Any]:
    return paths.find(passes.roots_of(loader))


def _describe(loader: Any, current: passes.Pass | None) -> dict[str, Any]:
    if current and not getattr(loader, "in_order", True) and loader.num_workers:
        raise ValueError(f"samebits: {title_of(loader)} has in_order=False, so it has no position to save")
    if loader.persistent_workers and not has_sample_streams(loader):
        _notes.note("persistent", title_of(loader))
    return {
        "title": title_of(loader),
        "dataset": type(loader.dataset).__name__,
        "ordinal": _ordinal_of(loader),
        "mode": _mode_of(loader),
        "passes": record_of(loader).passes,
        "moving": sorted(record_of(loader).moving),
        "generators": {path: keys.describe(each) for path, each in generators_of(loader).items()},
        "pass": current.describe() if current else record_of(loader).resumed,
    }


def describe_all() -> list[dict[str, Any]]:
    parts = {(part["title"], part["ordinal"]): part for part in _waiting}
    for loader in live():
        part = _describe(loader, _pass_under_way(loader))
        name = part["title"], part["ordinal"]
        if not parts.get(name, {}).get("pass"):
            parts[name] = part
    return list(parts.values())


def _is_for(part: dict[str, Any], loader: Any) -> bool:
    return (part["title"], part["ordinal"]) == (title_of(loader), _ordinal_of(loader))


def _writes_for(part: dict[str, Any], loader: Any) -> list[tuple[Any, list[Any]]]:
    if part["pass"] and part["mode"] != _mode_of(loader):
        raise ValueError(f"{part['title']} had {part['mode']}, and now has {_mode_of(loader)}")
    roots, writes = passes.roots_of(loader), []
    for path, entry in part["generators"].items():
        generator, title = paths.follow(roots, path), entry[0]
        if generator is not None and kinds.of(generator).title == title:
            writes.append((generator, entry))
        elif generator is not None or not path.startswith("sampler"):  # It may make one as it goes.
            raise ValueError(f"{part['title']} had a {title} at {paths.readable(path)}, and now has none")
    return writes


def _refuse_stranger(parts: list[dict[str, Any]], loader: Any) -> None:
    """For a loader that has no part. It may be one that was under way, and has been changed."""
    for part in parts:
        if part["pass"] and part["dataset"] == type(loader.dataset).__name__:
            raise ValueError(f"its loader had {part['title']}, and this one has {title_of(loader)}")


class Restoration:
    """Checks everything, and changes nothing until it is applied."""

    def __init__(self, parts: list[dict[str, Any]]) -> None:
        loaders = live()
        self._pairs = [(part, loader) for part in parts for loader in loaders if _is_for(part, loader)]
        self._unclaimed = [part for part in parts if not any(part is own for own, _ in self._pairs)]
        for loader in loaders:
            if not any(loader is own for _, own in self._pairs):
                _refuse_stranger(self._unclaimed, loader)
        self.writes = [write for part, loader in self._pairs for write in _writes_for(part, loader)]

    def apply(self) -> None:
        for record in list(_records.values()):
            record.resumed = None
        for part, loader in self._pairs:
            record, current = record_of(loader), _pass_under_way(loader)
            record.take(part)
            # A script that peeks at a batch, and keeps the iterator, has done so again.
            if current and current.describe() == part["pass"]:
                continue
            if current and part["pass"]:
                current.is_outdated = True
            record.resumed, record.iterator = part["pass"], None
        _waiting[:] = self._unclaimed


def take_resumed_pass(loader: Any) -> dict[str, Any] | None:
    own = record_of(loader)
    try:
        if part := next((part for part in _waiting if _is_for(part, loader)), None):
            keys.restore_all(_writes_for(part, loader))
            _waiting.remove(part)
            own.take(part)
            own.resumed = part["pass"]
        elif not own.passes:
            _refuse_stranger(_waiting, loader)
    except ValueError as error:
        raise ValueError(f"samebits: the loaded state does not fit: {error}") from None
    sampler = passes.sampler_of(loader)
    if sampler is not loader._index_sampler:
        own = next((record_of(each) for each in live() if each._index_sampler is sampler), own)
    resumed, own.resumed = own.resumed, None
    return resumed
