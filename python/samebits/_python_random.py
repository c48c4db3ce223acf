"""Python's `random`: the global generator, and unseeded instances of `Random`."""

from __future__ import annotations

import os

from samebits import _frames, _launch, _notes, _roles
from samebits.streams import history

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from samebits._patches import Patches

# As much as Python takes from the system. A shorter key would look like a script's own seed.
_WORDS = 624
_BITS = _WORDS * 32

_has_been_seeded = False


class _Seeder:
    def __init__(self, random: Any) -> None:
        self._global = random._inst
        self._stock_seed = random._inst.seed
        self._stock_state = random._inst.getstate
        self.origin = _roles.Origin(self._global, lambda: hash(self._stock_state()[1]))

    def renew(self, role: _roles.Role) -> None:
        if self.origin.is_entropy():
            self._stock_seed(_launch.entropy(role.child("random"), _BITS))

    def start(self) -> None:
        global _has_been_seeded
        words = self._stock_state()[1]
        self.origin.record(is_entropy=not _launch.twister_has_own_seed(words))
        # The last word is the position, which a seed leaves at the end.
        if not _has_been_seeded and self.origin.is_entropy() and words[-1] != _WORDS:
            _notes.note("late-draws", "Python")
        _has_been_seeded = True
        self.renew(_roles.of_global_generators)

    def after_fork(self) -> None:
        # Python has just reseeded it from the system, whatever the script's seed was.
        self.origin.record(is_entropy=True)
        self.renew(_roles.of_global_generators)

    def seed(
        self, stock: Callable[..., None], generator: Any, a: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        if generator is self._global:
            self.origin.record(is_entropy=a is None)
            history.note_own_seed("random")
        if a is None:
            caller = _frames.caller("random")
            if generator is self._global or (
                caller
                and _launch.seeds_private_generator(
                    os.fsencode(_frames.module_of(caller)), _frames.is_users(caller)
                )
            ):
                a = _roles.next_entropy(f"random {_frames.site(caller)}", _BITS)
        stock(generator, a, *args, **kwargs)


def install(patches: Patches, random: Any) -> None:
    seeder = _Seeder(random)
    methods: dict[str, Callable[..., Any]] = {
        "seed": seeder.seed,
        "getstate": seeder.origin.get_state,
        "setstate": seeder.origin.set_state,
    }
    for name, around in methods.items():
        patches.wrap(random.Random, name, around)
        patches.replace(random, name, getattr(random._inst, name))
    # Registered after random's own handler and the one that names the child, so it runs after both.
    os.register_at_fork(after_in_child=patches.while_active(seeder.after_fork))
    _roles.renewals.append(seeder.renew)
    seeder.start()
