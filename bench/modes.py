"""The three ways in which an op is run."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator

import torch
import torch._functorch.config
from cases.workload import Call, Workload

import samebits


@contextlib.contextmanager
def deterministic_mode() -> Iterator[None]:
    # It compiles roi_align, and a compiled backward pass could otherwise run only once.
    torch._functorch.config.donated_buffer = False
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@contextlib.contextmanager
def under_samebits() -> Iterator[None]:
    with open(os.devnull, "w") as quiet, contextlib.redirect_stderr(quiet):
        samebits.enable()
    try:
        yield
    finally:
        samebits.disable()


MODES: dict[str, Callable[[], contextlib.AbstractContextManager[None]]] = {
    "stock": contextlib.nullcontext,
    "deterministic": deterministic_mode,
    "samebits": under_samebits,
}


def checked_call(workload: Workload, mode: str) -> Call:
    """Call it under `mode`. It tries the call once, to see that the kernels reached are that mode's."""
    direct_call = workload.direct_call if mode == "samebits" else None
    call = direct_call or workload.prepare()
    before = samebits.kernel_calls()
    call()
    reached = samebits.kernel_calls() != before
    if reached != (mode == "samebits") and (reached or workload.must_reach_our_kernels):
        raise RuntimeError(f"in mode {mode}, samebits' kernels were {'' if reached else 'not '}reached")
    return call
