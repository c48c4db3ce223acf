"""Finds what a frame is executing in the syntax tree of its source. The program's own code is left alone."""

from __future__ import annotations

import _ast as ast  # The `ast` module is slow to import, and a user's file may hide it.
import _warnings
import functools
import itertools
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterator
    from types import CodeType, FrameType
    from typing import Any, TypeVar

    Answer = TypeVar("Answer")

_QUIET_NAME = "<samebits>"


def children(node: Any) -> Iterator[Any]:
    for field in node._fields:
        value = getattr(node, field, None)
        yield from (
            item for item in (value if isinstance(value, list) else [value]) if isinstance(item, ast.AST)
        )


def walk(root: Any, skipping: type | tuple[type, ...] = ()) -> list[Any]:
    nodes = [root]
    for node in nodes:
        nodes.extend(child for child in children(node) if not isinstance(child, skipping))
    return nodes


def called_name(node: Any) -> str:
    """`f` for both f(...) and x.f(...), and nothing if the node is no call."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def span(node: Any) -> tuple[int, int, int, int]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


@functools.lru_cache(maxsize=32)
def _expressions_by_line(file: str) -> dict[int, list[Any]]:
    """For each line, the expressions of the statements on it, without their bodies. Each knows its parent."""
    # Python has given its warnings on this source already.
    filters: Any = sys.modules.get("warnings", _warnings).filters
    quiet = ("ignore", None, Warning, _QUIET_NAME, 0)
    filters.insert(0, quiet)
    try:
        with open(file, "rb") as source:
            tree = compile(source.read(), _QUIET_NAME, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    except (OSError, SyntaxError, ValueError, RecursionError):
        return {}
    finally:
        if quiet in filters:
            filters.remove(quiet)
    found: dict[int, list[Any]] = {}
    for node in walk(tree):
        for child in children(node):
            if child._fields:  # The others, such as Load, are shared with every tree.
                child.parent = node
        if isinstance(node, ast.stmt):
            expressions = [part for part in walk(node, skipping=ast.stmt) if isinstance(part, ast.expr)]
            last = max((part.end_lineno or 0 for part in expressions), default=0)
            for line in range(node.lineno, last + 1):
                found.setdefault(line, []).extend(expressions)
    return found


class Site:
    """A statement's expressions and, from Python 3.11 on, the one among them that is being evaluated."""

    def __init__(self, expressions: list[Any], position: object) -> None:
        self.expressions = expressions
        self.current: Any = next((part for part in expressions if span(part) == position), None)

    def calls(self, names: Container[str]) -> list[Any]:
        among = [self.current] if isinstance(self.current, ast.Call) else self.expressions
        return [part for part in among if called_name(part) in names]


def _site_of(frame: FrameType) -> Site | None:
    code: Any = frame.f_code
    expressions = _expressions_by_line(code.co_filename).get(frame.f_lineno)
    positions = code.co_positions() if sys.version_info >= (3, 11) else ()
    position = next(itertools.islice(positions, frame.f_lasti // 2, None), None)
    return Site(expressions, position) if expressions else None


def once_per_instruction(question: Callable[[Site | None], Answer]) -> Callable[[FrameType], Answer]:
    """The question gets None where there is no source."""
    # By address, since hashing code takes as long as it is. Holding the code keeps that address its own.
    answers: dict[tuple[int, int], tuple[Answer, CodeType]] = {}

    def answer(frame: FrameType) -> Answer:
        key = id(frame.f_code), frame.f_lasti
        if key not in answers:
            try:
                found = question(_site_of(frame))
            except Exception:  # Source that is nested too deeply, or of a form that is new, must still run.
                found = question(None)
            answers[key] = found, frame.f_code
        return answers[key][0]

    return answer
