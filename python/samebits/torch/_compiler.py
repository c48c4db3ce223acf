"""Keeps torch.compile out of our functions, without importing the compiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

_frames: Any = torch._C._dynamo.eval_frame


def _skip(function: Function, action_for_callees: object) -> Function:
    strategy = _frames._FrameExecStrategy(_frames._FrameAction.SKIP, action_for_callees)
    _frames.set_code_exec_strategy(function.__code__, strategy)
    return function


def never_compiled(function: Function) -> Function:
    """Nor is what it calls."""
    return _skip(function, _frames._FrameAction.SKIP)


def never_compiled_alone(function: Function) -> Function:
    """What it calls may be."""
    return _skip(function, _frames._FrameAction.DEFAULT)
