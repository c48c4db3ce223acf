"""Where an equation comes from: the user's line and module. A gradient has those of its forward pass."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from jax._src import source_info_util

from samebits import _frames, _trace
from samebits.jax.tracing import jaxprs, keras_layers

_USER, _LIBRARY, _NEITHER = range(3)
_FRAMEWORK = tuple(f"-packages/{name}/" for name in ("jaxlib", "flax", "keras"))


class Site(NamedTuple):
    file: str = ""
    line: int = 0
    inner_file: str = ""  # in the library between the user's code and the framework
    inner_line: int = 0
    scopes: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # of the objects being called, outermost first
    is_backward: bool = False


@functools.cache
def _kind_of(file: str) -> int:
    if file.startswith(jaxprs.JAX_FOLDER) or any(part in file for part in _FRAMEWORK):
        return _NEITHER
    return _USER if _frames.is_users_file(file) else _LIBRARY if _frames.is_library_file(file) else _NEITHER


def _calls_in(traceback: Any) -> list[tuple[CodeType, int]]:
    return list(zip(*traceback.raw_frames(), strict=True)) if traceback else []


def _line_of(traceback: Any, code: CodeType, offset: int) -> tuple[str, int]:
    return code.co_filename, traceback.code_addr2line(code, offset)


def _classes_in(calls: list[tuple[CodeType, int]]) -> Iterator[str]:
    """For modules that leave no scope, as those of Flax NNX."""
    for code, _ in reversed(calls):
        file = code.co_filename
        if code.co_name == "__call__" and (_kind_of(file) != _NEITHER or f"{os.sep}nn{os.sep}" in file):
            yield code.co_qualname.split(".")[-2:][0]


def _layers_in(scopes: tuple[str, ...]) -> list[keras_layers.Layer]:
    return [keras_layers.by_scope[scope] for scope in scopes if scope in keras_layers.by_scope]


def _lines(traceback: Any, calls: list[tuple[CodeType, int]], outer: Site, scopes: tuple[str, ...]) -> Any:
    layers = _layers_in(scopes)
    # A layer that another one of Keras's has called, as in a Sequential, is known by the line that built it.
    built = layers[-1].built_at if len(layers) > 1 else None
    inner, layers_passed = ("", 0), 0
    for code, offset in calls:
        kind = _kind_of(code.co_filename)
        layers_passed += code is keras_layers.CALL_CODE
        if built and layers_passed == 2:
            return *built, *inner
        if kind == _USER:
            return *_line_of(traceback, code, offset), *inner
        if kind == _LIBRARY and not inner[0]:
            inner = _line_of(traceback, code, offset)
    if not outer.file:
        return *inner, "", 0
    return *outer[:2], *(inner if inner[0] else outer[2:4])


def _locate(source: Any, outer: Site) -> Site:
    stack = source.name_stack
    scopes = (*outer.scopes, *(part.name for part in stack.stack if isinstance(part, source_info_util.Scope)))
    calls = _calls_in(source.traceback)
    file, line, inner_file, inner_line = _lines(source.traceback, calls, outer, scopes)
    is_backward = outer.is_backward or jaxprs.is_transformed(stack, "transpose")
    return Site(
        file, line, inner_file, inner_line, scopes, (*outer.classes, *_classes_in(calls)), is_backward
    )


def here() -> Site:
    """Of the program that is about to run."""
    return _locate(source_info_util.current(), Site())


def of_equation(equation: Any, body: Any, outer: Site) -> Site:
    """`outer` is the site of the call or the equation that runs `body`."""
    if jaxprs.is_shared(body) and outer.file and not jaxprs.is_backward(equation):
        return outer
    return _locate(equation.source_info, outer)


def calling_functions() -> str:
    """The user's, without their lines, so that a comment added between two recordings changes nothing."""
    frames = _frames.callers()
    return " ".join(frame.f_code.co_name for frame in frames if _kind_of(frame.f_code.co_filename) == _USER)


def _module_of(site: Site) -> str:
    """Its name within the outermost."""
    names = [layer.name for layer in _layers_in(site.scopes)] or site.scopes or site.classes
    return "/".join(names[1:] or names)


@functools.cache
def number_of(site: Site) -> int:
    return _trace.place(site.file, site.line, site.inner_file, site.inner_line, _module_of(site))
