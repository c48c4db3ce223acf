"""Calls of Keras's layers: which one is running, and what a model gives in eager evaluation."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record

from samebits._patches import Patches
from samebits.keras import _layers
from samebits.tensorflow.tracing import checkpoints, places, tensors


def _is_eager_model(layer: Any) -> bool:
    return bool(tf.executing_eagerly() and checkpoints.is_in_own_lane() and layer.built and layer.weights)


def _call(stock: Callable[..., Any], layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    layers = places.running.layers
    layers.append((layer, sys._getframe()))
    try:
        result = stock(layer, *args, **kwargs)
    finally:
        layers.pop()
    if not layers and _is_eager_model(layer):
        if record.could_possibly_record():
            places.running.has_taped_a_model = True
        else:
            checkpoints.record_outputs(tensors.snapshots(tensors.within(result)))
    return result


def install(patches: Patches) -> None:
    def patch_keras(module: Any) -> None:
        if module.backend.backend() == "tensorflow":
            _layers.watch(patches, module.Layer)
            patches.wrap(module.Layer, "__call__", _call)

    def patch_tf_keras(module: Any) -> None:
        _layers.watch(patches, module.version_utils.LayerVersionSelector)
        patches.wrap(module.Layer, "__call__", _call)

    # Not the packages themselves: those are half loaded when they import TensorFlow.
    patches.after_import("keras.src.layers.layer", patch_keras)
    patches.after_import("tf_keras.src.engine.base_layer", patch_tf_keras)
