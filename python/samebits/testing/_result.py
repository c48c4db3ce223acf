"""Puts what a function returns into the trace, as a model's outputs are."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from samebits import _trace
from samebits.tracing import progress

# Others, such as a data frame, a masked array or a subclass of float, hold more than they show.
_PLAIN_VALUES = (type(None), bool, int, float, complex, str, bytes)
_MAKERS_OF_ARRAYS = ("numpy", "jax", "jaxlib", "tensorflow", "keras", "tf_keras")


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield "mapping"
        yield from _leaves(list(value.items()))
    elif isinstance(value, (list, tuple)):
        yield f"{type(value).__name__} of {len(value)}"
        for item in value:
            yield from _leaves(item)
    elif hasattr(value, "state_dict"):
        yield from _leaves(value.state_dict())
    elif hasattr(value, "get_weights"):
        yield from _leaves(value.get_weights())
    elif dataclasses.is_dataclass(value):
        yield type(value).__name__
        yield from _leaves([getattr(value, field.name) for field in dataclasses.fields(value)])
    else:
        yield value


def _refusal(leaf: object) -> TypeError:
    return TypeError(
        f"samebits cannot compare a {type(leaf).__name__}: return tensors, arrays, models, numbers or "
        "text, or lists, tuples, dicts and dataclasses of them"
    )


def _is_tensor(leaf: object) -> bool:
    return isinstance(leaf, getattr(sys.modules.get("torch"), "Tensor", ()))


def _snapshot_of_bytes(content: bytes) -> bytes:
    return _trace.snapshot_array(content, "uint8", 1, (len(content),), -1)


def _snapshot_of_array(leaf: Any) -> bytes:
    import numpy

    array = numpy.asarray(leaf)
    if array.dtype.hasobject:
        return b"".join(map(_snapshot, _leaves(array.tolist())))
    # As the tracer took it, so that a difference can be followed back. It cannot digest other types.
    if (array.dtype.kind in "biuf" and array.itemsize <= 8) or array.dtype.name == "bfloat16":
        return _trace.snapshot_array(array.tobytes(), array.dtype.name, array.itemsize, array.shape, -1)
    return _snapshot_of_bytes(ascii((array.dtype, array.shape)).encode() + array.tobytes())


def _snapshot(leaf: Any) -> bytes:
    if type(leaf) in _PLAIN_VALUES:
        return _snapshot_of_bytes(ascii(leaf).encode())
    is_array = hasattr(leaf, "__array__") and not hasattr(leaf, "mask")
    if not is_array or type(leaf).__module__.partition(".")[0] not in _MAKERS_OF_ARRAYS:
        raise _refusal(leaf)
    return _snapshot_of_array(leaf)


def _record_tensors(values: list[Any], step: int) -> None:
    """PyTorch's own way, so that a difference can be followed back to the op that made it."""
    from samebits.torch.tracing import checkpoints, tensors

    for value in values:
        if not tensors.plain_parts(value):
            raise _refusal(value)
    checkpoints.record(progress.OUTPUTS, step, "returned tensors", values)


def record(result: object) -> None:
    # With no result and no training, every op is compared instead.
    if "SAMEBITS_TRACE" not in os.environ or (result is None and not progress.steps_in_process):
        return
    leaves, step = list(_leaves(result)), progress.steps_done()
    if tensors := list(filter(_is_tensor, leaves)):
        _record_tensors(tensors, step)
    # Never left out, since a training's outputs are compared only where both runs have them.
    values = b"".join(_snapshot("tensor" if _is_tensor(leaf) else leaf) for leaf in leaves)
    place = _trace.place("", 0, "", 0, "")
    _trace.snapshot_checkpoint(None, progress.OUTPUTS, step, "returned values", place, values)
