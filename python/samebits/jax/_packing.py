"""Hands over a scatter's indices and updates as one array, where each would be concatenated anyway.

XLA then computes both in a single kernel, and a small scatter on a GPU costs what its launches do."""

from __future__ import annotations

from typing import Any

from jaxlib.mlir.dialects import stablehlo

from samebits.jax import _programs, _scatters
from samebits.jax._programs import dtype_of, shape_of, tensor_type


def _pieces(value: Any) -> list[Any]:
    """What it is made of, along its first dimension."""
    joined = _programs.maker_of(value, stablehlo.ConcatenateOp)
    if joined is None or joined.dimension.value != 0 or len(list(value.uses)) > 1:
        return [value]
    return [piece for part in joined.inputs for piece in _pieces(part)]


def can_pack(scatter: Any) -> bool:
    numbers, indices, updates = _scatters.numbers_of(scatter), scatter.scatter_indices, scatter.updates[0]
    shapes = [shape_of(piece) for piece in _pieces(updates)]
    return (
        (dtype_of(indices), dtype_of(updates)) == ("i32", "f32")
        and not numbers.update_window_dims
        and not numbers.input_batching_dims
        and numbers.index_vector_dim == updates.type.rank
        and len(shapes) > 1
        and shapes == [shape_of(piece)[:-1] for piece in _pieces(indices)]
    )


def _stacked(indices: Any, updates: Any) -> Any:
    shape, word = shape_of(updates), indices.type.element_type
    planes = [
        stablehlo.slice(indices, [0] * len(shape) + [number], [*shape, number + 1], [1] * indices.type.rank)
        for number in range(shape_of(indices)[-1])
    ]
    planes.append(stablehlo.bitcast_convert(tensor_type(shape, word), updates))
    return stablehlo.concatenate(
        [stablehlo.reshape(tensor_type([1, *shape], word), each) for each in planes], 0
    )


def packed(scatter: Any) -> Any:
    """Along its first dimension come each number of the index vectors, and then the updates' bits."""
    pieces = map(_stacked, _pieces(scatter.scatter_indices), _pieces(scatter.updates[0]))
    return stablehlo.concatenate(list(pieces), 1)
