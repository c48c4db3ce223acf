"""Notes on PyTorch's generators: their seeds, and draws from one that is unseeded or shared."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from samebits import _frames, _launch, _roles, _run, _trace
from samebits._patches import Patches
from samebits.torch.tracing import tensors
from samebits.tracing import notebook, session

_SUBJECT = "PyTorch's generator"
_SEEDS_REMEMBERED = 1 << 12

_manual_seed = torch.Generator.manual_seed
_seeds_from_start: set[int] = set()
_drawing_roles: dict[int, bytes | None] = {}  # by seed: the one role that has drawn, or None for several
_pin_lock = threading.RLock()
_has_looked_without_ops = False


def _is_unseeded(generator: torch.Generator) -> bool:
    return generator.initial_seed() in _seeds_from_start


def state_of(generator: torch.Generator) -> bytes:
    with tensors.unobserved():
        return _trace.digest(generator.get_state())


def defaults() -> list[torch.Generator]:
    can_read_gpu = torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing()
    on_gpu = [torch.cuda.default_generators[torch.cuda.current_device()]] if can_read_gpu else []
    return [torch.default_generator, *on_gpu]


def _note_draw(generator: torch.Generator, at: notebook.Place, state: bytes) -> None:
    if _is_unseeded(generator):
        notebook.note("unseeded-draw", _SUBJECT, at, run_cures=True)
    role, seed = _roles.current(), generator.initial_seed()
    if role.is_sample:
        return
    if len(_drawing_roles) > _SEEDS_REMEMBERED:  # a script may seed anew at each step
        _drawing_roles.clear()
    if _drawing_roles.setdefault(seed, role.identity) != role.identity:
        _drawing_roles[seed] = None
        notebook.note("shared-draw", _SUBJECT, at, state)


@contextlib.contextmanager
def _pinned(generators: list[torch.Generator], at: notebook.Place) -> Iterator[None]:
    with _pin_lock:
        with tensors.unobserved():
            states = [generator.get_state() for generator in generators]
        for generator in generators:
            _manual_seed(generator, notebook.pinned_bits("draw", at, 63))
        try:
            yield
        finally:
            with tensors.unobserved():
                for generator, state in zip(generators, states, strict=True):
                    generator.set_state(state)


def draw(
    run: Callable[[], Any], generators: list[torch.Generator], at: notebook.Place
) -> tuple[Any, bytes | None]:
    """Runs an op that may draw from these. If it does, also returns the state that it found."""
    if notebook.is_pinned("shared-draw", at) or (
        notebook.is_pinned("unseeded-draw", at) and any(map(_is_unseeded, generators))
    ):
        with _pinned(generators, at):
            return run(), None
    before = [state_of(generator) for generator in generators]
    result = run()
    for generator, state in zip(generators, before, strict=True):
        if state_of(generator) != state:
            _note_draw(generator, at, state)
            return result, state
    return result, None


def note_unseeded_without_ops(at: notebook.Place = ("", 0)) -> None:
    """Without a trace of ops, a generator's state can tell that it was drawn from, but not where."""
    global _has_looked_without_ops
    generator = torch.default_generator
    if not (session.traces_ops or _has_looked_without_ops) and _is_unseeded(generator):
        fresh = _manual_seed(torch.Generator(), generator.initial_seed())
        if state_of(generator) != state_of(fresh):
            _has_looked_without_ops = True
            notebook.note("unseeded-draw", _SUBJECT, at, run_cures=True)


def _seed_by_hand(stock: Callable[..., Any], generator: torch.Generator, seed: Any) -> Any:
    if _frames.package_of(sys._getframe(2)) == "samebits":  # `run` is at work, and not the script
        return stock(generator, seed)
    at = notebook.here()
    if generator is torch.default_generator:
        note_unseeded_without_ops(at)
    is_default = any(generator is each for each in (torch.default_generator, *torch.cuda.default_generators))
    result = stock(generator, seed)
    if notebook.is_pinned("seed", at):
        _manual_seed(generator, notebook.pinned_bits("seed", at, 63))
    else:
        subject = _SUBJECT if is_default else "a torch.Generator"
        notebook.note("seed", subject, at, str(generator.initial_seed()).encode())
    return result


def _seed_from_system(stock: Callable[..., int], generator: torch.Generator) -> int:
    at = notebook.here()
    if notebook.is_pinned("entropy", at):
        return _manual_seed(generator, notebook.pinned_bits("entropy", at, 63)).initial_seed()
    notebook.note("entropy", "torch.seed()", at, run_cures=True)
    return stock(generator)


def _remember_seeds(*generators: torch.Generator) -> None:
    if not _run.is_fixing():
        seeds = (generator.initial_seed() for generator in generators)
        _seeds_from_start.update(seed for seed in seeds if not _launch.is_own_seed(seed))


def install(patches: Patches) -> None:
    patches.wrap_native(torch.Generator, "manual_seed", _seed_by_hand, module="torch")
    patches.wrap_native(torch.Generator, "seed", _seed_from_system, module="torch")
    _remember_seeds(torch.default_generator)
    # Runs when CUDA starts, before the seeds that the script has queued.
    torch.cuda._lazy_call(lambda: _remember_seeds(*torch.cuda.default_generators))
    os.register_at_fork(after_in_child=_drawing_roles.clear)
