"""Puts Keras 3 under a run. Its initialisers and layers take their seeds from Python's `random`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

from samebits import _frames, _notes
from samebits._patches import Patches
from samebits.keras import _datasets


def _share_generator_of_callbacks(patches: Patches, seeds: Any) -> None:
    """Keras keeps a global generator for each thread, and which one runs a tf.py_function is a race."""
    of_callbacks = functools.cache(seeds.SeedGenerator)

    def choose(stock: Callable[[], Any]) -> Any:
        modules = map(_frames.module_of, _frames.callers())
        return of_callbacks() if "tensorflow.python.ops.script_ops" in modules else stock()

    patches.wrap(seeds, "global_seed_generator", choose)


def _explain_jit(patches: Patches, model_class: type) -> None:
    """In deterministic mode Keras leaves XLA out, and would blame the model for that."""

    def set_jit(stock: Callable[..., None], model: Any, wanted: Any) -> None:
        if wanted and (frame := _frames.blamed()):
            _notes.note("switch", _frames.place(frame), "jit_compile=True")
        stock(model, False)

    owner = next(each for each in model_class.__mro__ if "jit_compile" in vars(each))
    patches.wrap_setter(owner, "jit_compile", set_jit)


def install(patches: Patches, keras: Any) -> None:
    _datasets.install(patches, import_module("keras.src.trainers.data_adapters.py_dataset_adapter"))
    if keras.backend.backend() == "tensorflow":
        _share_generator_of_callbacks(patches, import_module("keras.src.random.seed_generator"))
        _explain_jit(patches, keras.Model)
