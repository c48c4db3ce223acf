"""Puts JAX under a recording. TensorFlow imports JAX too, so nothing here looks for a device."""

from __future__ import annotations

import os

from jax._src import source_info_util

import samebits
from samebits._patches import Patches
from samebits.jax.tracing import callbacks, calls, keras_layers, keras_weights, programs, seeds, steps


def install(patches: Patches) -> None:
    # Or JAX would name our wrappers as the user's code in its messages.
    source_info_util.register_exclusion(os.path.dirname(samebits.__file__) + os.sep)
    for part in (programs, calls, steps, seeds, callbacks, keras_layers, keras_weights):
        part.install(patches)
