"""What each result of a program is computed from, and so what it is to a training."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import Any

from samebits.jax.tracing import arrays, jaxprs, marks
from samebits.tracing import progress

# A value's sources are a set of bits: these two, and then two for each of the program's operands. The second
# of a pair is cleared by a backward pass, so an updated weight has its old self's, and a gradient has none.
GRADIENT = 1
MODEL = 2  # a matrix or a loop, in a function that is not JAX's own; or weights that it closed over


def operand_bit(position: int) -> int:
    return 4 << 2 * position


def _union(sources: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sources, 0)


def _form(atom: Any) -> tuple[object, object]:
    return getattr(atom.aval, "shape", None), getattr(atom.aval, "dtype", None)


def _sources_of_constant(value: Any) -> int:
    return MODEL if marks.is_marked(value) else 0


def _is_layer(equation: Any) -> bool:
    """A product with a matrix, or a convolution with one. Timings may be smoothed, but with a vector."""
    return equation.primitive.name in jaxprs.PRODUCTS and any(
        sum(size != 1 for size in atom.aval.shape) > 1 for atom in equation.invars
    )


class Flow:
    def __init__(self, program: Any) -> None:
        jaxpr, _ = jaxprs.opened(program)
        bits = [operand_bit(position) for position in range(len(jaxpr.invars))]
        self.operand_count, self.is_part_of_jax = len(bits), jaxprs.is_part_of_jax(jaxpr)
        self._direct = _union(bits) << 1
        self.takes_gradient = self.has_layer = False
        self.differentiated = 0  # the bits of the operands that a backward pass depends on
        self.sources = self._follow(program, [bit | bit << 1 for bit in bits], False)
        self.is_of_model = bool(_union(self.sources) & (GRADIENT | MODEL))

        self.weight_operands: set[int] = set()
        self.kinds = [
            self._kind_of(jaxpr, result, sources) if sources & GRADIENT else None
            for result, sources in zip(jaxpr.outvars, self.sources, strict=True)
        ]

    def _kind_of(self, jaxpr: Any, result: Any, sources: int) -> int:
        if not sources & self._direct:
            return progress.GRADIENTS
        form, kind = _form(result), progress.OPTIMIZER_STATE
        candidates = sources >> 1 & self.differentiated if arrays.is_float(form[1]) else 0
        while candidates:
            position = (candidates.bit_length() - 3) // 2
            candidates ^= operand_bit(position)
            if _form(jaxpr.invars[position]) == form:
                self.weight_operands.add(position)
                kind = progress.WEIGHTS
        return kind

    def _follow(self, body: Any, operands: list[int], is_users: bool) -> list[int]:
        jaxpr, constants = jaxprs.opened(body)
        is_users = is_users or not jaxprs.is_part_of_jax(jaxpr)
        known = dict(zip(jaxpr.invars, operands, strict=True))
        known.update(zip(jaxpr.constvars, map(_sources_of_constant, constants), strict=False))

        def read(atoms: Iterable[Any]) -> list[int]:
            return [_sources_of_constant(a.val) if jaxprs.is_literal(a) else known.get(a, 0) for a in atoms]

        for equation in jaxpr.eqns:
            results = self._follow_equation(equation, read(equation.invars), is_users)
            known.update(zip(equation.outvars, results, strict=True))
        return read(jaxpr.outvars)

    def _follow_equation(self, equation: Any, operands: list[int], is_users: bool) -> list[int]:
        name, sources = equation.primitive.name, _union(operands)
        if jaxprs.is_backward(equation):
            self.takes_gradient = True
            self.differentiated |= sources & self._direct >> 1
            return [sources & ~self._direct | GRADIENT] * len(equation.outvars)
        if name in jaxprs.LOOPS:
            return self._follow_loop(equation, operands, is_users)
        if name == "cond":
            branches = [self._follow(each, operands[1:], is_users) for each in jaxprs.bodies(equation)]
            return [_union(results) | operands[0] for results in zip(*branches, strict=True)]
        if name in jaxprs.CONTROL:
            return self._follow(next(jaxprs.bodies(equation)), operands, is_users)
        for body in jaxprs.bodies(equation):  # in whatever way it uses them
            sources |= _union(self._follow(body, [sources] * len(jaxprs.opened(body)[0].invars), is_users))
        self.has_layer = self.has_layer or _is_layer(equation)
        atoms = (*equation.invars, *equation.outvars)
        if name == "call_exported" or (is_users and any(getattr(a.aval, "ndim", 0) > 1 for a in atoms)):
            sources |= MODEL
        return [sources] * len(equation.outvars)

    def _follow_loop(self, equation: Any, operands: list[int], is_users: bool) -> list[int]:
        is_scan = equation.primitive.name == "scan"
        body = equation.params["jaxpr" if is_scan else "body_jaxpr"]
        if is_scan:
            fixed, carry, scanned = jaxprs.scan_operands(equation, operands)
        else:
            (tested, fixed, carry), scanned = jaxprs.while_operands(equation, operands), []
        while True:
            results = self._follow(body, fixed + carry + scanned, is_users)
            (length,) = (
                [0] if is_scan else self._follow(equation.params["cond_jaxpr"], tested + carry, is_users)
            )
            grown = [before | after | length for before, after in zip(carry, results, strict=False)]
            if grown == carry:
                own = MODEL if is_users or not jaxprs.is_part_of_jax(body) else 0
                return [sources | own for sources in carry + results[len(carry) :]]
            carry = grown
