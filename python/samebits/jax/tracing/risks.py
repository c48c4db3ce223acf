"""Notes the equations that could make runs on a GPU differ even if these agree."""

from __future__ import annotations

import os
import re
from typing import Any

from samebits import _run, _trace
from samebits.jax.tracing import arrays, jaxprs, places
from samebits.tracing import notebook

_DETERMINISTIC = re.compile(r"--xla_gpu_(deterministic|exclude_nondeterministic)_ops(=(true|1))?(\s|$)", re.I)

_noted: set[object] = set()


def _is_new(key: object) -> bool:
    is_new = key not in _noted
    _noted.add(key)
    return is_new


def _look_at(body: Any, outer: places.Site, is_tuning: bool) -> None:
    for equation in jaxprs.opened(body)[0].eqns:
        name = equation.primitive.name
        if name in jaxprs.CONTROL:
            for inner in jaxprs.bodies(equation):
                _look_at(inner, places.of_equation(equation, body, outer), is_tuning)
        elif (racy := _trace.racy_op(name)) and arrays.is_float(equation.outvars[0].aval.dtype):
            at = places.of_equation(equation, body, outer)[:2]
            if name in jaxprs.PRODUCTS:
                if is_tuning and _is_new("autotuning"):
                    notebook.note("autotuning", "XLA's autotuner", at, b"", run_cures=True, is_risk=True)
            elif "scatter" in name and not equation.params.get("unique_indices") and _is_new((name, at)):
                notebook.note("racy-op", name, at, b"", run_cures=racy[1], is_risk=True)


def look_at(program: Any, platforms: tuple[str, ...]) -> None:
    flags = os.environ.get("XLA_FLAGS", "")
    if "cuda" in platforms and not _run.is_fixing() and not _DETERMINISTIC.search(flags):
        _look_at(program, places.here(), "--xla_gpu_autotune_level=0" not in flags)
