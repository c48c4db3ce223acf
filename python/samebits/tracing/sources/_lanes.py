"""What a pin keeps from call to call. Each thread and task has its own, so that they cannot race for it."""

from __future__ import annotations

from samebits import _roles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Hashable
    from typing import TypeVar

    Kept = TypeVar("Kept")


def own(key: Hashable, make: Callable[[], Kept]) -> Kept:
    kept: dict[Hashable, Kept] = vars(_roles.current()).setdefault("kept_for_pins", {})
    if key not in kept:
        kept[key] = make()
    return kept[key]
