"""Compares what a trained Keras model is given from outside JAX, such as an average made with NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from samebits._patches import Patches
from samebits.jax.tracing import marks, steps
from samebits.tracing import progress


def _assign(stock: Callable[..., Any], variable: Any, /, value: Any) -> Any:
    assigned = stock(variable, value)
    if progress.steps_done() and not isinstance(assigned, jax.core.Tracer):
        # `fit` writes back what its steps have returned, metrics too, and those may hold a timing.
        is_written_back = isinstance(value, jax.Array) and (not variable.trainable or marks.is_marked(value))
        if not is_written_back:
            steps.record_outputs("Keras variable", progress.steps_done(), [assigned])
    return assigned


def install(patches: Patches) -> None:
    def patch(module: Any) -> None:
        if module.config.backend() == "jax":
            patches.wrap(module.Variable, "assign", _assign)

    patches.after_import("keras.src.backend.common.variables", patch)
