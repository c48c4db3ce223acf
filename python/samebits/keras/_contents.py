"""The containers and arrays within a data set, and copies of them that can be put back in place."""

from __future__ import annotations

import collections
import functools
import operator
import sys
from collections.abc import Iterator
from typing import Any

import numpy

from samebits import _frames

_CONTAINERS = (list, dict, set, collections.deque)

# A copy is made for each round of batches. What exceeds these is the data, and not a position in it.
_MOST_PARTS, _LONGEST_ENTERED, _MOST_ARRAY_BYTES = 10_000, 256, 16 << 20


@functools.lru_cache(maxsize=4096)
def _is_users(cls: type) -> bool:
    """A library's objects have caches and locks, which must not be wound back."""
    modules = {base.__module__ for base in cls.__mro__[:-1]} - {"abc", "typing"}
    files = [getattr(sys.modules.get(name), "__file__", None) for name in modules - {"__main__"}]
    return bool(modules) and all(file and _frames.is_users_file(file) for file in files)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _parts(dataset: object) -> list[Any]:
    """The nearest first."""
    attributes = getattr(dataset, "__dict__", {})
    found, seen = [attributes], {id(attributes)}
    for part in found:
        cls: Any = type(part)
        if issubclass(cls, (*_CONTAINERS, tuple)):
            inner = _items(part) if len(part) <= _LONGEST_ENTERED or part is attributes else []
        else:
            inner = [vars(part)] if _is_users(cls) and cls.__dictoffset__ else []
        for each in inner:
            if id(each) not in seen and len(found) < _MOST_PARTS:
                seen.add(id(each))
                found.append(each)
    return found


def holds_iterator(dataset: object) -> bool:
    """An iterator's position can be neither read nor put back."""
    return any(issubclass(type(part), Iterator) for part in _parts(dataset))


def _refill(container: Any, items: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)


class Contents:
    def __init__(self, dataset: object) -> None:
        parts = _parts(dataset)
        self._containers = [(part, _items(part)) for part in parts if issubclass(type(part), _CONTAINERS)]
        self._arrays: list[tuple[Any, Any]] = []
        room = _MOST_ARRAY_BYTES
        arrays = (part for part in parts if type(part) is numpy.ndarray and part.flags.writeable)
        for array in sorted(arrays, key=lambda array: array.nbytes):
            if (room := room - array.nbytes) >= 0:
                self._arrays.append((array, array.copy()))

    def _changed_containers(self) -> Iterator[tuple[Any, list[Any]]]:
        for container, saved in self._containers:
            items = _items(container)
            if len(items) != len(saved) or not all(map(operator.is_, items, saved)):
                yield container, saved

    def _changed_arrays(self) -> Iterator[tuple[Any, Any]]:
        return ((array, saved) for array, saved in self._arrays if array.tobytes() != saved.tobytes())

    def have_changed(self) -> bool:
        return any(self._changed_containers()) or any(self._changed_arrays())

    def restore(self) -> None:
        for container, saved in self._changed_containers():
            _refill(container, saved)
        for array, saved in self._changed_arrays():
            array[...] = saved
