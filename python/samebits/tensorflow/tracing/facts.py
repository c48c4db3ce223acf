"""What a process ran on, so that traces from two machines can be told apart."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

import tensorflow as tf
from tensorflow.python.framework import config

from samebits.tensorflow import _threads
from samebits.tracing import machine

# Only these: any other variable may hold a secret.
_VARIABLES = ("TF_ENABLE_ONEDNN_OPTS", "ONEDNN_MAX_CPU_ISA", "NVIDIA_TF32_OVERRIDE")


def threads_within_ops() -> int:
    return _threads.within_ops(config.get_intra_op_parallelism_threads())


def threads_between_ops() -> int:
    return _threads.between_ops(config.get_inter_op_parallelism_threads())


def gpus() -> list[object]:
    return list(config.get_visible_devices("GPU"))


def _facts() -> Iterator[tuple[str, object]]:
    yield "intra-op threads", threads_within_ops()
    yield "TensorFlow", tf.__version__
    for title, module in (("Keras", "keras"), ("tf_keras", "tf_keras")):
        yield title, getattr(sys.modules.get(module), "__version__", "")
    yield from machine.facts()
    yield "op determinism", "on" if config.is_op_determinism_enabled() else "off"
    names = (config.get_device_details(gpu).get("device_name", "") for gpu in gpus())
    yield "TensorFlow's GPU", next(names, "none")
    for name in _VARIABLES:
        yield name, os.environ.get(name, "unset")


record = machine.recorder_of(_facts)
