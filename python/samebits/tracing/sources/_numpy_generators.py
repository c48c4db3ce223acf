"""NumPy's generators. Only the outermost call is seen, which hides the entropy that RandomState(1) drops."""

from __future__ import annotations

import functools
import sys

from samebits import _frames, _numpy_random
from samebits.tracing import notebook
from samebits.tracing.sources import _blame, _draws, _native
from samebits.tracing.sources._python_generators import is_loaders_seeding, seed_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from samebits._patches import Patches

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_NOT_DRAWS = ("seed", "get_state", "set_state", "spawn")
_SEED_KEYWORDS = ("seed", "entropy", "key")


def _flattened(seed: Any) -> bytes:
    if type(seed).__module__ == "numpy":
        seed = seed.tolist()
    if isinstance(seed, (list, tuple)):
        return b",".join(map(_flattened, seed))
    # Not the repr of just anything: a tensor's would run ops.
    return seed_bytes(seed if isinstance(seed, (int, str, range)) else type(seed))


def _pass_on(*args: object, **kwargs: object) -> Any:
    """For calls that make generators out of another's state. Being hooked hides those."""
    return _native.PROCEED


class _Hooks:
    def __init__(self, random: Any) -> None:
        # These were noted where they were made.
        self._carriers = (
            random.BitGenerator,
            random.Generator,
            random.RandomState,
            random.bit_generator.ISeedSequence,
        )
        generator = random.mtrand._rand
        self.shared = _draws.GlobalGenerator(
            generator, "NumPy's global generator", lambda: _numpy_random.position(generator._bit_generator)
        )
        if _numpy_random.is_unseeded(random, generator._bit_generator):
            self.shared.mark_unseeded()

    def _seeding(
        self,
        stock: Callable[..., Any],
        subjects: tuple[str, str],
        frame: FrameType | None,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        """`subjects` are those of a call without a seed and with one."""
        given = (*args[:1], *map(kwargs.get, _SEED_KEYWORDS))
        seed = next((value for value in given if value is not None), None)
        caller = _draws.caller_beyond_random(frame)
        at = _blame.served_line(caller)
        if caller is None or at is None or isinstance(seed, self._carriers) or is_loaders_seeding(caller):
            return _native.PROCEED
        if seed is not None:
            notebook.note("seed", subjects[1], at, _flattened(seed))
        elif _draws.run_gives_entropy() or _frames.module_of(caller) == "numpy.random._pickle":
            return _native.PROCEED
        else:
            notebook.note("entropy", subjects[0], at, run_cures=True)
        kind = "entropy" if seed is None else "seed"
        if not notebook.is_pinned(kind, at):
            return _native.PROCEED
        others = {name: value for name, value in kwargs.items() if name not in _SEED_KEYWORDS}
        return stock(notebook.pinned_bits(kind, at, 32), *args[1:], **others)

    def construct(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        subject = f"numpy.random.{owner.__name__}()"
        return self._seeding(owner, (subject, subject), sys._getframe().f_back, args, kwargs)

    def default_rng(self, stock: Any, module: object, /, *args: Any, **kwargs: Any) -> Any:
        subject = "numpy.random.default_rng()"
        return self._seeding(stock, (subject, subject), sys._getframe().f_back, args, kwargs)

    def seed(self, stock: Any, generator: object, /, *args: Any, **kwargs: Any) -> Any:
        _draws.mark_seeded(generator)
        is_global = generator is self.shared.generator
        subjects = (
            ("numpy.random.seed()", self.shared.subject) if is_global else ("numpy.random.RandomState()",) * 2
        )
        stock = functools.partial(stock, generator)
        return self._seeding(stock, subjects, sys._getframe().f_back, args, kwargs)

    def set_bit_generator(self, *args: object, **kwargs: object) -> Any:
        _draws.mark_seeded(self.shared.generator)
        return _native.PROCEED


def _hook(patches: Patches, random: Any) -> None:
    hooks = _Hooks(random)
    legacy = random.RandomState
    for name in (*_BIT_GENERATORS, "RandomState", "SeedSequence"):
        owner = getattr(random, name)
        _native.hook_slot(patches, owner, "__call__", hooks.construct)
        _native.hook(patches, vars(owner).get("jumped"), _pass_on)
    for owner in (random.BitGenerator, random.Generator, random.SeedSequence):
        _native.hook(patches, vars(owner).get("spawn"), _pass_on)
    _native.hook(patches, random.default_rng, functools.partial(hooks.default_rng, random.default_rng))
    _native.hook(patches, legacy.seed, functools.partial(hooks.seed, legacy.seed))
    _native.hook(patches, legacy.get_state, hooks.shared.get_state)
    _native.hook(patches, legacy.set_state, functools.partial(hooks.shared.set_state, legacy.set_state))
    _native.hook(patches, getattr(random, "set_bit_generator", None), hooks.set_bit_generator)

    def hook_draws(owner: Any) -> None:
        for name, method in vars(owner).items():
            if callable(method) and not name.startswith("_") and name not in _NOT_DRAWS:
                subject = f"a numpy.random.{owner.__name__}"
                _draws.hook(patches, method, subject, lambda seed: owner(random.PCG64(seed)))

    hook_draws(legacy)
    hook_draws(random.Generator)


def install(patches: Patches) -> None:
    patches.after_import("numpy.random", functools.partial(_hook, patches))
