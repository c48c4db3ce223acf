"""Sees every program that JAX runs: a jit in any of its forms, or one eager op."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Callable
from typing import Any

import jax
from jax._src import pjit
from jax._src.interpreters import pxla

from samebits import _roles, _trace
from samebits._patches import Patches
from samebits.jax.tracing import arrays, callbacks, facts, inside, marks, places, programs, steps
from samebits.tracing import notebook, session

# Past these, a loop is given no further iteration.
_MOST_OPS_FOR_CHECK, _MOST_OPS_FOR_RECORD = 30_000, 5_000
_FIRST_CALLS = 2

_calls_made: collections.Counter[tuple[bytes, str, int]] = collections.Counter()  # by role and line
_opened: weakref.WeakSet[programs.Program] = weakref.WeakSet()


def _operands_of(executor: Any, arguments: tuple[Any, ...]) -> list[Any]:
    kept = [each for position, each in enumerate(arguments) if position in executor.kept_var_idx]
    return [*kept, *executor.mut.in_mut] if executor.mut else kept


def _results_of(executor: Any, operands: list[Any], returned: Any) -> list[Any]:
    """With the references that it has written."""
    if not executor.mut:
        return list(returned)
    others = iter(returned)
    return [next(others) if position is None else operands[position] for position in executor.mut.out_mut]


def _ops_to_see(program: programs.Program, site: places.Site, number: int) -> int:
    """A check asks for the calls that differ. A recording cannot, and takes each function's first."""
    if program.jaxpr is None or program.is_primitive:
        return 0
    if _trace.earlier_runs() != (0, 0):
        is_asked_for = notebook.is_pinned("inside", site[:2]) and (
            number <= _FIRST_CALLS
            or program not in _opened
            or notebook.is_pinned("inside-call", ("", number))
        )
        return _MOST_OPS_FOR_CHECK if is_asked_for else 0
    is_of_interest = not program.is_part_of_jax or (program.flow and program.flow.is_of_model)
    return _MOST_OPS_FOR_RECORD if is_of_interest and program not in _opened else 0


def _copy(operand: Any) -> Any:
    if isinstance(operand, jax.Ref):
        operand = operand._refs._buf
    return operand.copy() if hasattr(operand, "copy") else operand


def _run_as_op(run: Callable[[], list[Any]], program: programs.Program, operands: list[Any]) -> list[Any]:
    facts.record()
    site = places.here()
    of_operands = marks.snapshots(operands)
    inputs = program.constants + of_operands
    flags, number = _trace.OP_BACKWARD if site.is_backward else 0, 0
    if program.is_primitive:
        flags |= inside.flags_of(program.name)
    else:
        flags |= _trace.OP_COMPILED | _trace.OP_OPENS
        key = (_roles.current().identity, *site[:2])
        number = _calls_made[key] = _calls_made[key] + 1

    if most_ops := _ops_to_see(program, site, number):
        _opened.add(program)
        with programs.muted(), callbacks.kept() as answers:
            copies = [_copy(each) for each in operands] if program.uses_up_operands else operands
            results = run()
            jax.block_until_ready([arrays.plain(each) for each in results])
            reached, is_whole = inside.run(program.jaxpr, copies, of_operands, site, answers, most_ops)
        # As inputs, so that a difference in the call's results is followed to the op where it began.
        inputs, flags = inputs + reached, flags | (_trace.OP_OPENED if is_whole else 0)
    else:
        results = run()
    call = (_trace.text(program.name), program.settings, places.number_of(site), flags, False)
    marks.keep_signed(results, _trace.snapshot_op(call, inputs, marks.snapshots(results), False, number))
    return results


def _execute(stock: Callable[..., Any], executor: Any, /, *arguments: Any) -> Any:
    if programs.thread.is_muted:
        return stock(executor, *arguments)
    program, given = programs.run_by(executor), _operands_of(executor, arguments)
    # Constants that JAX passes as arguments come first.
    operands = given[len(given) - program.flow.operand_count :] if program.flow else given
    returned = None

    def run() -> list[Any]:
        nonlocal returned
        returned = stock(executor, *arguments)
        results = _results_of(executor, given, returned)
        for result in results:
            marks.add_result(result)
        return results

    call = steps.Call(program, operands)
    call.end(_run_as_op(run, program, operands) if session.traces_ops else run())
    return returned


def _no_shortcut(*args: Any, **kwargs: Any) -> None:
    """JAX would otherwise run all but a function's first call from C++, unseen."""


def install(patches: Patches) -> None:
    patches.replace(pjit, "_get_fastpath_data", _no_shortcut)
    patches.replace(pxla.MeshExecutable, "create_cpp_call", _no_shortcut)
    patches.wrap(pxla.ExecuteReplicated, "__call__", _execute)
