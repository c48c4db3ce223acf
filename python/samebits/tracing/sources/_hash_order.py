"""Sets that the user's own code iterates, and hashes that it takes."""

from __future__ import annotations

import itertools
import sys

from samebits import _intercept, _launch
from samebits.tracing import notebook
from samebits.tracing.sources import _hashes, _lanes, _native, _order_use

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from samebits._patches import Patches

# Enough to tell two orders apart, and it keeps next(iter(a_large_set)) cheap.
_ITEMS_NOTED = 32
_SUBJECTS = {_hashes.HASH_SEED: "a set of strings", _hashes.ADDRESS: "a set of objects hashed by address"}


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _note_order(frame: FrameType, items: list[Any], use: int) -> bool:
    """Says whether the line is pinned."""
    types = set(map(type, items))
    if types == {int}:
        return False
    dependence = _hashes.HASH_SEED if types == {str} else _hashes.dependence_of_all(items)
    if dependence == _hashes.CONSTANT:
        return False
    by_seed = dependence == _hashes.HASH_SEED
    order = (
        _encoded("\0".join(items if types == {str} else map(_hashes.stable_name, items))) if by_seed else None
    )
    at = notebook.place_of(frame)
    is_risk = use == _order_use.USED
    notebook.note("set-order", _SUBJECTS[dependence], at, order, run_cures=by_seed, is_risk=is_risk)
    return notebook.is_pinned("set-order", at)


def _pinned_order(items: Any) -> list[Any] | None:
    """Takes the note, for a handler's caller."""
    frame = sys._getframe(2)
    use = _order_use.of_set(frame)
    if use and _note_order(frame, list(itertools.islice(items, _ITEMS_NOTED)), use):
        return sorted(items, key=_hashes.stable_name)
    return None


def _iterate(items: Any) -> Any:
    ordered = _pinned_order(items)
    return _native.PROCEED if ordered is None else iter(ordered)


def _from_keys(owner: Any, items: Any, /, *rest: object) -> Any:
    ordered = _pinned_order(items)
    return _native.PROCEED if ordered is None else owner.fromkeys(ordered, *rest)


def _make_list(owner: object, items: Any, /, *args: object, **kwargs: object) -> Any:
    ordered = None if args or kwargs else _pinned_order(items)
    return _native.PROCEED if ordered is None else ordered


def _extend(target: list[Any], items: Any) -> Any:
    ordered = _pinned_order(items)
    return _native.PROCEED if ordered is None else list.extend(target, ordered)


def _sorted(module: object, items: Any, /, *args: Any, **kwargs: Any) -> Any:
    ordered = _pinned_order(items)
    return _native.PROCEED if ordered is None else sorted(ordered, *args, **kwargs)


def _pop(items: set[Any]) -> Any:
    item = set.pop(items)
    if not _note_order(sys._getframe(1), [item], _order_use.USED):
        return item
    set.add(items, item)
    # Sorted once for a loop that empties the set, rather than once for each item.
    remaining: list[Any] = _lanes.own("popped set", list)
    if len(remaining) != len(items) or not items.issuperset(remaining[-_ITEMS_NOTED:]):
        remaining[:] = sorted(items, key=_hashes.stable_name, reverse=True)
    set.remove(items, remaining[-1])
    return remaining.pop()


def _hash(module: object, item: object) -> Any:
    frame = sys._getframe(1)
    # A class's own hash matters only through a set, which is noted where it is iterated.
    if frame.f_code.co_name == "__hash__":
        return _native.PROCEED
    result = hash(item)
    if _hashes.dependence(item) != _hashes.HASH_SEED:
        return result
    at = notebook.place_of(frame)
    notebook.note("set-order", "hash() of a string", at, b"%d" % result, run_cures=True, is_risk=True)
    if notebook.is_pinned("set-order", at):
        stable = _launch.child_role(bytes(16), _encoded(_hashes.stable_name(item)), 0)
        return int.from_bytes(stable[:8], "little", signed=True)
    return result


def install(patches: Patches) -> None:
    on_sets = _intercept.USERS_CALLS_ON_SETS
    _native.hook_slot(patches, set, "__iter__", _iterate, on_sets)
    _native.hook_slot(patches, frozenset, "__iter__", _iterate, on_sets)
    _native.hook(patches, hash, _hash, _intercept.USERS_CALLS)
    # These read a set's table without an iterator.
    _native.hook(patches, set.pop, _pop, on_sets)
    _native.hook(patches, dict.fromkeys, _from_keys, on_sets)
    if sys.version_info >= (3, 13):
        _native.hook_slot(patches, list, "__call__", _make_list, on_sets)
        _native.hook(patches, list.extend, _extend, on_sets)
        _native.hook(patches, sorted, _sorted, on_sets)
