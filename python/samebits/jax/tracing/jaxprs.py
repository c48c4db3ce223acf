"""The structure of a jaxpr, as each supported release has it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import jax
from jax._src import core, source_info_util

Item = TypeVar("Item")

JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
# From 0.11 on there is only the first.
_JAXPR_TYPES = (core.Jaxpr, getattr(core, "ClosedJaxpr", core.Jaxpr))

# Each runs its one jaxpr once, on its own operands.
CALLS = frozenset(
    ("jit", "call", "closed_call", "eval_jaxpr", "remat2", "checkpoint", "custom_jvp_call", "custom_vjp_call")
)
LOOPS = frozenset(("scan", "while"))
CONTROL = CALLS | LOOPS | {"cond", "shard_map"}
PRODUCTS = frozenset(("dot_general", "conv_general_dilated"))


def opened(body: Any) -> tuple[Any, Sequence[Any]]:
    """The jaxpr, and the values of its constants."""
    return getattr(body, "jaxpr", body), getattr(body, "consts", ())


def is_jaxpr(value: object) -> bool:
    return isinstance(value, _JAXPR_TYPES)


def is_literal(atom: object) -> bool:
    return isinstance(atom, core.Literal)


def bodies(equation: Any) -> Iterator[Any]:
    """Those that it runs. A linear solve also holds transposes, which would pass for a backward pass."""
    is_solve = equation.primitive.name == "custom_linear_solve"
    for value in [equation.params["jaxprs"].solve] if is_solve else equation.params.values():
        yield from filter(is_jaxpr, value if isinstance(value, tuple) else (value,))


def _has_foreign_frame(equation: Any) -> bool:
    traceback = equation.source_info.traceback
    return bool(traceback) and any(
        source_info_util.is_user_filename(code.co_filename) for code in traceback.raw_frames()[0]
    )


def _is_defined_by_jax(body: Any) -> bool:
    return str(opened(body)[0].debug_info.func_filename).startswith(JAX_FOLDER)


def is_shared(body: Any) -> bool:
    """A jit of JAX's own is traced once, and may keep the lines of whoever called it first."""
    return _is_defined_by_jax(body) and opened(body)[0].debug_info.traced_for == "jit"


def is_part_of_jax(body: Any) -> bool:
    """As a lone primitive and jax.numpy are, but not what pmap or lax.map wraps around the user's code."""
    return is_shared(body) or (
        _is_defined_by_jax(body) and not any(map(_has_foreign_frame, opened(body)[0].eqns))
    )


def is_transformed(name_stack: Any, transform: str) -> bool:
    return any(
        part.name == transform and isinstance(part, source_info_util.Transform) for part in name_stack.stack
    )


def is_backward(equation: Any) -> bool:
    return is_transformed(equation.source_info.name_stack, "transpose")


def scan_operands(equation: Any, operands: list[Item]) -> tuple[list[Item], list[Item], list[Item]]:
    """Those that stay the same, the carry, and those that are scanned over."""
    if "ft_in" in equation.params:
        fixed, carried, _ = (len(list(part)) for part in equation.params["ft_in"].unpack())
    else:
        fixed, carried = equation.params["num_consts"], equation.params["num_carry"]
    return operands[:fixed], operands[fixed : fixed + carried], operands[fixed + carried :]


def while_operands(equation: Any, operands: list[Item]) -> tuple[list[Item], list[Item], list[Item]]:
    """The condition's own, the body's own, and the carry."""
    first = equation.params["cond_nconsts"]
    second = first + equation.params["body_nconsts"]
    return operands[:first], operands[first:second], operands[second:]
