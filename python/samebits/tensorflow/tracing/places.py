"""Where an op comes from: the user's line and layer or, for a gradient, those of its forward op."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from tensorflow.python import pywrap_tfe
from tensorflow.python.autograph.core import config
from tensorflow.python.autograph.impl import api
from tensorflow.python.eager import backprop, execute
from tensorflow.python.ops import gradients_util

from samebits import _frames, _trace
from samebits._patches import Patches
from samebits.keras import _layers
from samebits.tensorflow.tracing import graphs
from samebits.tracing import notebook

# The user's file and line, those of the library between that and the framework, and the layer.
Site = tuple[str, int, str, int, str]

_FRAMEWORK = ("tensorflow", "keras", "tf_keras", "samebits")
_USER, _LIBRARY, _NEITHER = range(1, 4)
_kinds: dict[str, int] = {}


class _Running(threading.local):
    def __init__(self) -> None:
        self.layers: list[tuple[Any, FrameType]] = []  # each with the frame that stands for its call
        self.differentiated: Site | None = None
        self.has_taped_a_model = False


running = _Running()
# A tape keeps the very tuple of attributes that the op was recorded with, so its address names the op.
_taped: dict[int, Site] = {}

number_of = functools.cache(lambda site: _trace.place(*site))


def _kind_of(frame: FrameType) -> int:
    is_library = _frames.is_installed(frame) and _frames.package_of(frame) not in _FRAMEWORK
    kind = _USER if _frames.is_users(frame) else _LIBRARY if is_library else _NEITHER
    if not frame.f_code.co_filename.startswith("<"):
        _kinds[frame.f_code.co_filename] = kind
    return kind


def _walk(frame: FrameType | None) -> Site:
    layers = running.layers
    name = "/".join(str(getattr(layer, "name", "")) for layer, _ in layers[1:] or layers)
    # A layer that another one of Keras's has called, as in a Sequential, is known by the line that built it.
    built = _layers.built_at(layers[-1][0]) if len(layers) > 1 else None
    inner: notebook.Place = ("", 0)
    while frame is not None:
        if built and frame is layers[-2][1]:
            return (*notebook.as_written(built), *inner, name)
        kind = _kinds.get(frame.f_code.co_filename) or _kind_of(frame)
        if kind == _USER:
            return (*notebook.place_of(frame), *inner, name)
        if kind == _LIBRARY and not inner[0]:
            inner = notebook.place_of(frame)
        frame = frame.f_back
    return (*inner, "", 0, name)


def locate() -> tuple[Site, int]:
    """The site and the flags of the op that is being run, or added to a graph."""
    if running.differentiated:
        return running.differentiated, _trace.OP_BACKWARD
    return _walk(sys._getframe(1)), 0


def here() -> notebook.Place:
    return locate()[0][:2]


def remember(attributes: object, site: Site) -> None:
    _taped[id(attributes)] = site


def _differentiating(site: Site | None, run: Callable[..., Any], *args: Any) -> Any:
    outer = running.differentiated
    running.differentiated = site or outer
    try:
        return run(*args)
    finally:
        running.differentiated = outer


def _record_on_tape(stock: Callable[..., None], op: str, inputs: Any, attributes: Any, outputs: Any) -> None:
    remember(attributes, locate()[0])
    stock(op, inputs, attributes, outputs)


def _gradient_on_tape(op: str, attributes: object, *rest: Any) -> Any:
    return _differentiating(_taped.get(id(attributes)), backprop._gradient_function, op, attributes, *rest)


def _gradient_in_graph(stock: Callable[..., Any], scope: str, op: Any, *rest: Any) -> Any:
    return _differentiating(graphs.contents(op.graph).sites.get(op.name), stock, scope, op, *rest)


def _convert(stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    converted = stock(*args, **kwargs)
    for generated, origin in converted.ag_source_map.items():
        notebook.origins[generated.filename, generated.lineno] = (origin.loc.filename, origin.loc.lineno)
    return converted


def install(patches: Patches) -> None:
    patches.replace(config, "CONVERSION_RULES", (config.DoNotConvert("samebits"), *config.CONVERSION_RULES))
    patches.wrap(api, "_convert_actual", _convert)
    patches.wrap(execute, "record_gradient", _record_on_tape)
    patches.wrap(gradients_util, "_MaybeCompile", _gradient_in_graph)
    pywrap_tfe.TFE_Py_RegisterGradientFunction(_gradient_on_tape)
