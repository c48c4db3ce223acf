"""PyTorch's default generators, and `Generator.seed`, through which `torch.seed()` takes entropy too.

A fresh `torch.Generator()` has a constant seed, and keeps it.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch

from samebits import _children, _frames, _launch, _notes, _roles
from samebits._patches import Patches
from samebits.streams import history
from samebits.torch.loading import hooks

_has_been_seeded = False


def _is_unseeded(generator: torch.Generator) -> bool:
    return not _launch.is_own_seed(generator.initial_seed())


def _was_drawn_from(generator: torch.Generator) -> bool:
    fresh = torch.Generator().manual_seed(generator.initial_seed())
    return not torch.equal(generator.get_state(), fresh.get_state())


class _DefaultGenerators:
    """Remembers the seeds that it gave, to tell them from any that the script sets later."""

    def __init__(self) -> None:
        self._given: dict[torch.Generator, tuple[int, int]] = {}

    def _give(self, generator: torch.Generator, role: _roles.Role) -> None:
        seed = _launch.entropy(role.child(f"torch {generator.device}"), 64)
        generator.manual_seed(seed)
        self._given[generator] = (os.getpid(), seed)

    def reseed(self, stock: Callable[..., int], generator: torch.Generator) -> int:
        seed = _roles.next_entropy(f"torch {_frames.site(_frames.caller('torch'))}", 64)
        generator.manual_seed(seed)
        if generator in (torch.default_generator, *torch.cuda.default_generators):
            self._given[generator] = (os.getpid(), seed)
        return seed

    def start(self, *generators: torch.Generator) -> None:
        for generator in filter(_is_unseeded, generators):
            self._give(generator, _roles.of_global_generators)

    def renew(self, role: _roles.Role) -> None:
        for generator, given in list(self._given.items()):
            if given[0] == os.getpid() and given[1] == generator.initial_seed():
                self._give(generator, role)


def _patch_process_groups(patches: Patches) -> None:
    """Ranks that are told their number in an argument look alike until they join their group."""

    def init_process_group(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = stock(*args, **kwargs)
        rank = torch.distributed.get_rank()
        if rank > 0 and _roles.rank_at_start != str(rank):
            _children.become(_roles.process.child("rank", rank))
            _roles.renew_global_generators(_roles.process)
        return result

    distributed = torch.distributed
    patches.wrap_exported(
        distributed.distributed_c10d, "init_process_group", init_process_group, by=distributed
    )


def _seed_by_hand(stock: Callable[..., Any], generator: torch.Generator, *args: Any) -> Any:
    if generator is torch.default_generator:
        history.note_own_seed("torch")
    return stock(generator, *args)


def install(patches: Patches) -> None:
    global _has_been_seeded
    defaults = _DefaultGenerators()
    patches.wrap_native(torch.Generator, "seed", defaults.reseed, module="torch")
    patches.wrap_native(torch.Generator, "manual_seed", _seed_by_hand, module="torch")

    if (
        not _has_been_seeded
        and _is_unseeded(torch.default_generator)
        and _was_drawn_from(torch.default_generator)
    ):
        _notes.note("late-draws", "PyTorch")
    _has_been_seeded = True
    defaults.start(torch.default_generator)
    _roles.renewals.append(defaults.renew)

    def start_cuda_generators() -> None:
        defaults.start(*torch.cuda.default_generators)

    # Runs when CUDA starts: in the process that starts it, and before the seeds that the script has queued.
    torch.cuda._lazy_call(patches.while_active(start_cuda_generators))
    if torch.distributed.is_available():
        _patch_process_groups(patches)
    hooks.install(patches)
