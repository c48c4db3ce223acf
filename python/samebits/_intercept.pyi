"""Redirects native functions in place, so that they stay the same objects to pickle and to compilers.

A handler gets the call's `self` (for a plain function, its module) and then its arguments. It returns the
result, or NotImplemented to let the call go ahead. Until then nothing is intercepted in its thread, so it
may call the function itself. A handler of None lets every call through.
"""

from collections.abc import Callable
from types import FrameType
from typing import Any, Literal

# Which calls reach the handler.
ALL_CALLS: int
USERS_CALLS: int
USERS_CALLS_ON_SETS: int  # the first argument, or else `self`, is a set of two or more
WATCHED_DRAWS: int

def function(native: object, handler: Callable[..., object] | None, selection: int, /) -> None:
    """For a function or method written in C or Cython. Raises TypeError for any other."""

def slot(
    owner: type,
    name: Literal["__iter__", "__call__"],
    handler: Callable[..., object] | None,
    selection: int,
    /,
) -> None:
    """`__call__` is the call of the type itself. Subclasses are not affected."""

def select_users(is_users: Callable[[FrameType], bool], /) -> None:
    """It is asked once for each file."""

def select_draws(watched: dict[int, Any], running: object, /) -> None:
    """Selects draws in other threads than this, while `running.task` is set, or with `id(self)` watched."""

def select_every_draw() -> None: ...
