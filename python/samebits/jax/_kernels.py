"""Our kernels, in the place of XLA's scatters. src/bind/xla/scatter.h describes the call."""

from __future__ import annotations

import functools
from typing import Any

import jax
from jax._src import custom_partitioning_sharding_rule as sharding_rules
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from samebits import _kernels
from samebits.jax import _packing, _programs, _scatters
from samebits.jax._programs import FLOATS, dtype_of, shape_of

TARGET = "samebits_scatter"
_MAX_RANK = 7  # of the op's 8, one is kept for the parts of a complex number
_COMPLEX = {"complex<f32>", "complex<f64>"}
_INTEGERS = {f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
# Sums and products of integers, maxima and minima do not depend on the order, and XLA knows it.
_DTYPES = {
    "add": FLOATS | _COMPLEX,
    "subtract": FLOATS | _COMPLEX,
    "multiply": FLOATS,
    "assign": FLOATS | _INTEGERS | _COMPLEX | {"i1"},
}
_LISTS = (
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scattered_dims_to_operand_dims",
)


@functools.cache
def register() -> None:
    """For good: XLA cannot take a handler back."""
    for platform, handler in _kernels.xla_scatter_handlers().items():
        jax.ffi.register_ffi_target(TARGET, handler, platform=platform)
    jax.ffi.register_ffi_target_as_batch_partitionable(TARGET)


def _stays_unreduced(scatter: Any) -> bool:
    """Whether each device is to keep a partial sum, which only XLA's partitioner can arrange."""
    users = (use.owner for use in scatter.result.uses)
    return any("unreduced" in str(op.attributes["sharding"]) for op in users if "sharding" in op.attributes)


def _is_served(scatter: Any) -> bool:
    reduction = _scatters.reduction_of(scatter)
    return (
        reduction in _DTYPES
        and dtype_of(scatter.inputs[0]) == dtype_of(scatter.result) in _DTYPES[reduction]
        and dtype_of(scatter.scatter_indices) in _INTEGERS
        and all(_programs.has_elements(each) and each.type.rank <= _MAX_RANK for each in scatter.operands)
        and not _stays_unreduced(scatter)
    )


def _widened(indices: Any) -> Any:
    """A uint64 that is too large comes out negative, and so is still dropped."""
    if dtype_of(indices) in ("i32", "i64"):
        return indices
    wider = ir.IntegerType.get_signless(64 if dtype_of(indices) in ("ui32", "ui64") else 32)
    return stablehlo.convert(_programs.tensor_type(shape_of(indices), wider), indices)


def _leading_batch_dims(numbers: Any) -> int:
    """How many of the first dimensions are the same batch in the operand, the indices and the updates."""
    pairs = set(zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    count = 0
    while (count, count) in pairs and count not in numbers.update_window_dims:
        count += 1
    return count


def _partitioning(operands: list[Any], batch_dims: int) -> dict[str, Any]:
    """Lets XLA split the call along those dimensions. Along all others, it first gathers the shards."""
    factors = [
        " ".join(f"batch{dim}" if dim < batch_dims else f"{name}{dim}" for dim in range(value.type.rank))
        for name, value in zip(("operand", "indices", "updates"), operands, strict=False)
    ]
    rule = sharding_rules.str_to_sdy_sharding_rule(f"{', '.join(factors)} -> {factors[0]}")
    types = [value.type for value in operands]
    return {
        "mhlo.frontend_attributes": ir.DictAttr.get({"num_batch_dims": ir.StringAttr.get(str(batch_dims))}),
        "sdy.sharding_rule": sharding_rules.sdy_sharding_rule_to_mlir(rule, types, types[:1]),
    }


def _call(scatter: Any) -> Any:
    numbers = _scatters.numbers_of(scatter)
    if _packing.can_pack(scatter):
        operands, vector_dim = [scatter.inputs[0], _packing.packed(scatter)], 0
    else:
        operands = [scatter.inputs[0], _widened(scatter.scatter_indices), scatter.updates[0]]
        vector_dim = numbers.index_vector_dim
    lists = {name: getattr(numbers, name) for name in _LISTS} | {"index_vector_dim": [vector_dim]}
    attributes = {name: ir.DenseI64ArrayAttr.get(dims) for name, dims in lists.items()}
    row_major = [range(value.type.rank)[::-1] for value in operands]
    return mlir.custom_call(
        TARGET,
        result_types=[scatter.result.type],
        operands=operands,
        backend_config=attributes | {"reduction": ir.StringAttr.get(_scatters.reduction_of(scatter))},
        api_version=4,
        operand_output_aliases={0: 0},
        operand_layouts=row_major,
        result_layouts=row_major[:1],
        extra_attributes=_partitioning(operands, _leading_batch_dims(numbers)),
    ).result


def _add_negated(scatter: Any) -> None:
    """Right for integers, which wrap. XLA would make a serial loop of the subtraction."""
    (block,) = scatter.update_computation.blocks
    difference = _programs.sole_op(scatter.update_computation)
    with ir.InsertionPoint(scatter), scatter.location:
        scatter.operands[2] = stablehlo.negate(scatter.updates[0])
    with ir.InsertionPoint(difference), scatter.location:
        _programs.replace(difference, stablehlo.add(*block.arguments))


def replace_scatters(program: Any) -> None:
    for scatter in _programs.scatters(program):
        if not _scatters.can_collide(scatter):
            # XLA keeps its fast kernel for a scatter that is marked so.
            scatter.unique_indices = ir.BoolAttr.get(True)
        elif _is_served(scatter):
            with ir.InsertionPoint(scatter), scatter.location:
                _programs.replace(scatter, _call(scatter))
        elif _scatters.reduction_of(scatter) == "subtract" and dtype_of(scatter.updates[0]) in _INTEGERS:
            _add_negated(scatter)
