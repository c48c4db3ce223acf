"""Where an op comes from: the user's line and module or, in a backward pass, those of its forward op."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import torch

from samebits import _frames, _trace
from samebits.keras import _layers
from samebits.torch.tracing import calls, keras_layers

# The user's file and line, those of the library between that and PyTorch, and the module.
Site = tuple[str, int, str, int, str]
_NOWHERE: Site = ("", 0, "", 0, "")

_USER, _LIBRARY, _NEITHER, _ENGINE = range(1, 5)
_kinds = {torch.autograd.graph.__file__: _ENGINE}

_NODES_REMEMBERED = 1 << 18
# By sequence number. A GPU's backward thread counts its own, for the nodes that checkpointing makes there.
_made_in_forward: list[Site | None] = [None] * _NODES_REMEMBERED
_made_in_backward: list[Site | None] = [None] * _NODES_REMEMBERED
_backward_calls: list[Site] = []

_native: Any = torch._C
_current_node = _native._current_autograd_node
_next_node_number = _native._autograd._get_sequence_nr


class _Thread(threading.local):
    next_node_number = 0


_thread = _Thread()

number_of = functools.cache(lambda site: _trace.place(*site))
# Equal sites share one tuple, or each step would leave its own behind.
_interned = functools.cache(lambda site: site)


def _kind_of(frame: FrameType) -> int:
    file = frame.f_code.co_filename
    if file.startswith("<"):  # generated code, unless it is `python -c`
        return (
            _USER if _frames.module_of(frame) == "__main__" and file in ("<string>", "<stdin>") else _NEITHER
        )
    is_library = _frames.is_installed(frame) and _frames.package_of(frame) not in ("torch", "samebits")
    _kinds[file] = _USER if _frames.is_users(frame) else _LIBRARY if is_library else _NEITHER
    return _kinds[file]


def _lines(frame: FrameType | None, depth: int, ends_at_engine: bool) -> tuple[str, int, str, int]:
    """`depth` modules are running around the frame. The way out from each is walked only once."""
    inner_file, inner_line, outer = "", 0, _NOWHERE[:4]
    while frame is not None:
        code = frame.f_code
        if code is calls.call_code and depth:
            callers = calls.running.callers
            outer = callers.get(depth) or callers.setdefault(
                depth, _lines(frame.f_back, depth - 1, ends_at_engine)
            )
            break
        # Keras calls a model's layers itself, so the line that stands for one is the line that built it.
        if code is keras_layers.call_code and (built_at := _layers.built_at(frame.f_locals["self"])):
            outer = (*built_at, "", 0)
            break
        kind = _kinds.get(code.co_filename) or _kind_of(frame)
        if kind == _USER:
            return code.co_filename, frame.f_lineno, inner_file, inner_line
        if kind == _LIBRARY and not inner_file:
            inner_file, inner_line = code.co_filename, frame.f_lineno
        elif kind == _ENGINE and ends_at_engine:
            break
        frame = frame.f_back
    return (outer[0], outer[1], inner_file, inner_line) if inner_file else outer


def _walk(frame: FrameType | None, ends_at_engine: bool = False, depth: int = 0) -> Site:
    file, line, inner_file, inner_line = _lines(frame, depth, ends_at_engine)
    if file:
        return file, line, inner_file, inner_line, calls.running_module()
    return (inner_file, inner_line, "", 0, calls.running_module()) if inner_file else _NOWHERE


@functools.cache
def _is_forward_of_function(code: CodeType) -> bool:
    classes: list[Any] = [torch.autograd.Function]
    for each in classes:
        if getattr(inspect.unwrap(each.forward), "__code__", None) is code:
            return True
        classes += each.__subclasses__()
    return False


def _call_of_function(frame: FrameType | None) -> Site | None:
    """Of the autograd Function whose forward method is running, if it is not one of PyTorch's."""
    while frame is not None:
        if frame.f_code.co_name == "forward" and _is_forward_of_function(frame.f_code):
            return _walk(frame.f_back) if _frames.package_of(frame) != "torch" else None
        frame = frame.f_back
    return None


def _through(outer: Site, inner: Site) -> Site:
    return (*outer[:2], *inner[:2], outer[4]) if inner[:2] != outer[:2] else outer


def _forward_site(node: Any) -> Site:
    is_leaf, number = divmod(node._sequence_nr(), 1 << 63)
    number %= _NODES_REMEMBERED
    first, second = _made_in_forward, _made_in_backward
    if len(_backward_calls) > 1:
        first, second = second, first
    site = None if is_leaf else first[number] or second[number]
    return site or (_backward_calls[-1] if _backward_calls else _NOWHERE)


def _locate_in_backward(node: Any, frame: FrameType) -> tuple[Site, int]:
    own = _walk(frame, ends_at_engine=True)
    function = getattr(node, "_forward_cls", None)
    if function and function.__module__.partition(".")[0] not in ("torch", "samebits"):
        return _through(_forward_site(node), own), _trace.OP_BACKWARD | _trace.OP_CUSTOM
    # A hook, or a forward pass that checkpointing repeats, has a line of its own.
    return (_forward_site(node), _trace.OP_BACKWARD) if own is _NOWHERE else (own, 0)


def layer_line() -> tuple[str, int] | None:
    """The user's line within the running Keras layer, if there is one, or else the line that built it."""
    modules = calls.running.modules
    return (
        _lines(sys._getframe(), len(modules), False)[:2] if any(map(keras_layers.is_layer, modules)) else None
    )


def has_new_node() -> bool:
    return bool(_next_node_number() != _thread.next_node_number)


def locate(imports: bool = False) -> tuple[Site, int]:
    """The site and the flags of the op that is being dispatched."""
    frame, node = sys._getframe(1), _current_node()
    if node is None:
        site, flags = _walk(frame, False, len(calls.running.modules)), 0
    else:
        site, flags = _locate_in_backward(node, frame)
    is_first_of_node = has_new_node()
    # Forward-mode differentiation is off within a Function's forward method, and hardly anywhere else.
    in_function = (is_first_of_node or imports) and not _native._is_fwd_grad_enabled()
    call = _call_of_function(frame) if in_function and node is None else None
    if is_first_of_node:
        _thread.next_node_number = _next_node_number()
        sites = _made_in_forward if node is None else _made_in_backward
        sites[(_thread.next_node_number - 1) % _NODES_REMEMBERED] = _interned(call or site)
    return (_through(call, site), _trace.OP_CUSTOM) if call and imports else (site, flags)


@contextlib.contextmanager
def backward_pass() -> Iterator[None]:
    site = _walk(sys._getframe())
    _backward_calls.append(site)
    try:
        yield
    finally:
        _backward_calls.remove(site)
