"""Python's `random`. Every method of it comes down to those of the native base class."""

from __future__ import annotations

import functools
import os
import sys

from samebits import _frames, _launch
from samebits.tracing import notebook
from samebits.tracing.sources import _blame, _draws, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from samebits._patches import Patches
    from samebits.tracing.notebook import Place

_INSTANCE = "random.Random()"


def seed_bytes(seed: object) -> bytes:
    return b"%x" % seed if isinstance(seed, int) else repr(seed).encode(errors="replace")


def is_loaders_seeding(caller: FrameType | None) -> bool:
    """A loader's worker takes its seeds from PyTorch's generator, which is then the one to blame."""
    return caller is not None and _frames.module_of(caller) == "torch.utils.data._utils.worker"


class _Hooks:
    def __init__(self, random: Any) -> None:
        self._random = random
        self.native = native = random.Random.__base__
        self.shared = _draws.GlobalGenerator(
            random._inst, "Python's global generator", lambda: hash(native.getstate(random._inst))
        )
        self._process = os.getpid()
        if not _launch.twister_has_own_seed(native.getstate(random._inst)):
            self.shared.mark_unseeded()

    def seed(self, generator: object, seed: object = None, /, *surplus: object) -> Any:
        is_global = generator is self.shared.generator
        _draws.mark_seeded(generator)
        if is_global and self._process != os.getpid():
            self._process = os.getpid()
            if seed is None:  # Python's own reseeding after a fork
                self.shared.mark_unseeded()
                return _native.PROCEED
        caller = _draws.caller_beyond_random(sys._getframe().f_back)
        at = _blame.served_line(caller)
        if caller is None or at is None or surplus or is_loaders_seeding(caller):
            return _native.PROCEED
        if seed is None:
            self._note_entropy(generator, caller, at)
        else:
            notebook.note("seed", self.shared.subject if is_global else _INSTANCE, at, seed_bytes(seed))
        kind = "entropy" if seed is None else "seed"
        if notebook.is_pinned(kind, at):
            return self.native.seed(generator, notebook.pinned_bits(kind, at, 128))
        return _native.PROCEED

    def _note_entropy(self, generator: object, caller: FrameType, at: Place) -> None:
        if generator is self.shared.generator:
            notebook.note("entropy", "random.seed()", at, run_cures=True)
            return
        cures = _launch.seeds_private_generator(
            os.fsencode(_frames.module_of(caller)), _frames.is_users(caller)
        )
        # Unpickling, and code that seeds on the next line, overwrite this entropy unused.
        _draws.on_first_draw(generator, lambda: notebook.note("entropy", _INSTANCE, at, run_cures=cures))

    def make_stand_in(self, seed: int) -> object:
        # gauss() keeps every second number for its next caller, who may be in another lane.
        self._random.Random.gauss_next = property(lambda generator: None, lambda generator, value: None)
        return self.native(seed)


def _hook(patches: Patches, random: Any) -> None:
    hooks = _Hooks(random)
    native = hooks.native
    _native.hook(patches, native.seed, hooks.seed)
    _native.hook(patches, native.getstate, hooks.shared.get_state)
    _native.hook(patches, native.setstate, functools.partial(hooks.shared.set_state, native.setstate))
    for method in (native.random, native.getrandbits):
        _draws.hook(patches, method, _INSTANCE, hooks.make_stand_in)


def install(patches: Patches) -> None:
    patches.after_import("random", functools.partial(_hook, patches))
