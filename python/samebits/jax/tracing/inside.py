"""Runs a program once more, one equation at a time, and records each as an op. The script never sees this."""

from __future__ import annotations

import collections
import functools
from typing import Any, NamedTuple

import jax
from jax._src import core, dispatch, shard_map

from samebits import _trace
from samebits.jax.tracing import arrays, callbacks, jaxprs, marks, places, settings
from samebits.jax.tracing.places import Site

_OUTWARD_EFFECTS = ("IOEffect", "OrderedIOEffect", "DebugEffect", "OrderedDebugEffect", "FfiEffect")


class _Value(NamedTuple):
    array: Any
    snapshot: bytes


class _CannotGoOn(Exception):
    pass


def _value_of(array: Any) -> _Value:
    return _Value(array, marks.snapshot(array))


def _values_of(each: list[Any], snapshots: bytes) -> list[_Value]:
    return list(map(_Value, each, arrays.split(snapshots)))


def _joined(values: list[_Value]) -> bytes:
    return b"".join(value.snapshot for value in values)


def flags_of(primitive: str) -> int:
    if primitive in callbacks.PRIMITIVES:
        return _trace.OP_IMPORTS | _trace.OP_CUSTOM
    return _trace.OP_IMPORTS if primitive.startswith("empty") else 0


def _is_decided(value: _Value) -> bool:
    """Not so under vmap or shard_map, where each part may go its own way."""
    return not isinstance(value.array, jax.core.Tracer) and getattr(value.array, "ndim", 0) == 0


class _Interpreter:
    def __init__(self, answers: callbacks.Answers, most_ops: int) -> None:
        self._answers, self._ops_left = answers, most_ops
        self._is_sharded = False
        self._described: dict[tuple[int, Site], tuple[Site, str]] = {}
        self.reached: list[_Value] = []  # the carries of the loops that were cut short

    def run(self, body: Any, operands: list[_Value], outer: Site) -> list[_Value]:
        jaxpr, constants = jaxprs.opened(body)
        known: dict[object, _Value] = dict(
            zip((*jaxpr.constvars, *jaxpr.invars), (*map(_value_of, constants), *operands), strict=True)
        )
        atoms = (atom for equation in jaxpr.eqns for atom in equation.invars)
        uses = collections.Counter(atom for atom in (*atoms, *jaxpr.outvars) if not jaxprs.is_literal(atom))

        def take(atom: Any) -> _Value:
            if jaxprs.is_literal(atom):
                return _value_of(atom.val)
            uses[atom] -= 1
            return known[atom] if uses[atom] else known.pop(atom)

        for equation in jaxpr.eqns:
            if (id(equation), outer) not in self._described:
                words = "" if equation.primitive.name in jaxprs.CONTROL else settings.of_equation(equation)
                self._described[id(equation), outer] = places.of_equation(equation, body, outer), words
            inputs = list(map(take, equation.invars))
            if equation.outvars:  # or it only prints or logs
                with equation.ctx.manager:
                    results = self._run_equation(equation, inputs, *self._described[id(equation), outer])
                known.update(pair for pair in zip(equation.outvars, results, strict=True) if uses[pair[0]])
        return list(map(take, jaxpr.outvars))

    def _record(self, name: str, words: str, site: Site, inputs: list[_Value], results: Any) -> list[_Value]:
        self._ops_left -= 1
        flags = _trace.OP_WITHIN | flags_of(name) | (_trace.OP_BACKWARD if site.is_backward else 0)
        call = (_trace.text(name), words, places.number_of(site), flags, False)
        return _values_of(
            results, _trace.snapshot_op(call, _joined(inputs), arrays.snapshots(results), False)
        )

    def _run_equation(self, equation: Any, inputs: list[_Value], site: Site, words: str) -> list[_Value]:
        name = equation.primitive.name
        if name in jaxprs.CALLS:
            return self.run(next(jaxprs.bodies(equation)), inputs, site)
        if name == "scan" and equation.params["length"]:
            return self._scan(equation, inputs, site)
        if name == "shard_map":
            return self._map_shards(equation, inputs, site)
        if name == "cond" and _is_decided(inputs[0]):
            return self.run(equation.params["branches"][int(inputs[0].array)], inputs[1:], site)
        if name == "while" and (carry := self._repeat(equation, inputs, site)) is not None:
            return carry
        results = self._compute(equation, [value.array for value in inputs])
        return self._record(name, words or settings.of_equation(equation), site, inputs, results)

    def _compute(self, equation: Any, operands: list[Any]) -> Any:
        primitive = equation.primitive
        if primitive.name in callbacks.PRIMITIVES:
            answers = self._answers.by_callback[equation.params["callback"]]
            if self._is_sharded or not answers:
                raise _CannotGoOn
            return answers.popleft()
        if any(type(effect).__name__ in _OUTWARD_EFFECTS for effect in equation.effects):
            raise _CannotGoOn
        # Compiled, since a primitive's eager form may be other code, or missing.
        apply = primitive.bind if self._is_sharded else functools.partial(dispatch.apply_primitive, primitive)
        results = apply(*operands, **primitive.get_bind_params(equation.params))
        return results if primitive.multiple_results else [results]

    def _iterate(self, body: Any, operands: list[_Value], carry: list[_Value], site: Site) -> list[_Value]:
        try:
            if self._ops_left <= 0:
                raise _CannotGoOn
            self._ops_left -= 1
            return self.run(body, operands, site)
        except _CannotGoOn:
            self.reached += carry
            raise

    def _scan(self, equation: Any, inputs: list[_Value], site: Site) -> list[_Value]:
        fixed, carry, scanned = jaxprs.scan_operands(equation, inputs)
        order = slice(None, None, -1 if equation.params["reverse"] else 1)
        rows = []
        for index in range(equation.params["length"])[order]:
            slices = [
                self._record("scan", f"row {index}", site, [whole], [_row(whole.array, index)])[0]
                for whole in scanned
            ]
            results = self._iterate(equation.params["jaxpr"], fixed + carry + slices, carry, site)
            carry = results[: len(carry)]
            rows.append(results[len(carry) :])
        return carry + [
            self._record(
                "scan", "stack", site, list(column), [jax.numpy.stack([each.array for each in column])]
            )[0]
            for column in zip(*rows[order], strict=True)
        ]

    def _repeat(self, equation: Any, inputs: list[_Value], site: Site) -> list[_Value] | None:
        tested, fixed, carry = jaxprs.while_operands(equation, inputs)
        while True:
            (goes_on,) = self.run(equation.params["cond_jaxpr"], tested + carry, site)
            if not _is_decided(goes_on):
                return None
            if not goes_on.array:
                return carry
            carry = self._iterate(equation.params["body_jaxpr"], fixed + carry, carry, site)

    def _map_shards(self, equation: Any, inputs: list[_Value], site: Site) -> list[_Value]:
        """By JAX's eager shard_map, within which a value holds the parts of all devices."""
        inner_results: list[_Value] = []

        def run_body(*operands: Any) -> Any:
            parts = [
                self._record("shard_map", "split", site, [whole], [part])[0]
                for whole, part in zip(inputs, operands, strict=True)
            ]
            inner_results.extend(self.run(equation.params["jaxpr"], parts, site))
            trees = getattr(shard_map, "ft", None) or shard_map.FlatTree
            return trees.flatten([each.array for each in inner_results]).with_aux(
                equation.params["out_specs"]
            )

        parameters = equation.primitive.get_bind_params(equation.params) | {"subfuns": (run_body,)}
        was_sharded, self._is_sharded = self._is_sharded, True
        try:
            results = list(equation.primitive.bind(*(value.array for value in inputs), **parameters))
        finally:
            self._is_sharded = was_sharded
        return [
            self._record("shard_map", "join", site, [part], [whole])[0]
            for part, whole in zip(inner_results, results, strict=True)
        ]


def _row(array: Any, index: int) -> Any:
    return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def run(
    program: Any, operands: list[Any], snapshots: bytes, site: Site, answers: callbacks.Answers, most_ops: int
) -> tuple[bytes, bool]:
    """The snapshots of its results and True; or, if it could not get that far, of what it had reached."""
    interpreter = _Interpreter(answers, most_ops)
    try:
        with core.eval_context(), jax.transfer_guard("allow"), jax.debug_nans(False), jax.debug_infs(False):
            return _joined(interpreter.run(program, _values_of(operands, snapshots), site)), True
    except Exception:  # such as a lack of memory. The training must go on, and the call is then one op.
        return _joined(interpreter.reached), False
