"""What a process ran on, so that traces from two machines can be told apart."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

import jax

from samebits.tracing import machine

_SETTINGS = (
    "jax_enable_x64",
    "jax_default_matmul_precision",
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
)


def _xla_flags() -> str:
    """Without paths, such as a dump's, which change no result and may name the user."""
    return " ".join(flag for flag in os.environ.get("XLA_FLAGS", "").split() if os.sep not in flag)


def _facts() -> Iterator[tuple[str, object]]:
    yield "cores", len(os.sched_getaffinity(0))
    for title, module in (("JAX", "jax"), ("jaxlib", "jaxlib.version"), ("Keras", "keras")):
        yield title, getattr(sys.modules.get(module), "__version__", "")
    yield from machine.facts()
    yield "JAX's devices", f"{jax.device_count()} of {jax.local_devices()[0].device_kind}"
    for name in _SETTINGS:
        yield name, getattr(jax.config, name, "")
    yield "XLA_FLAGS", _xla_flags()


record = machine.recorder_of(_facts)
