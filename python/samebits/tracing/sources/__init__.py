"""Hooks that take notes on the sources of chance outside the framework, and that pin them."""

from __future__ import annotations

from samebits import _frames, _intercept
from samebits.tracing.sources import (
    _allocations,
    _arrivals,
    _clocks,
    _draws,
    _finish_order,
    _hash_order,
    _leftovers,
    _listings,
    _numpy_generators,
    _python_generators,
    _queues,
    _system,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from samebits._patches import Patches


def install(patches: Patches) -> None:
    _intercept.select_users(_frames.is_users)
    _draws.install(patches)
    _python_generators.install(patches)
    _numpy_generators.install(patches)
    _hash_order.install(patches)
    _listings.install(patches)
    _clocks.install(patches)
    _system.install(patches)
    _allocations.install(patches)
    _arrivals.install(patches)
    _queues.install(patches)
    _finish_order.install(patches)
    _leftovers.install(patches)
