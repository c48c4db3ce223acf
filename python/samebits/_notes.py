"""Prints messages, each once in a run however many processes come to it."""

from __future__ import annotations

import sys

from samebits import _launch

_seen: set[str] = set()


def write(message: str) -> None:
    try:
        sys.stderr.write(message + "\n")
        sys.stderr.flush()
    except (AttributeError, OSError, ValueError):
        return  # A closed or missing standard error must not stop the training.


def say_once(message: str) -> None:
    if message not in _seen:
        _seen.add(message)
        if _launch.is_news(message):
            write(message)


def note(name: str, *details: str) -> None:
    say_once(_launch.note(name, *details))
