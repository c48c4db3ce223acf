"""Puts what a function returns into the trace, as a model's outputs are."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from samebits import _trace
from samebits.tracing import progress

_PLAIN_VALUES = (type(None), bool, int, float, complex, str, bytes)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        yield from _leaves(list(value.items()))
    elif isinstance(value, (list, tuple)):
        yield len(value)
        for item in value:
            yield from _leaves(item)
    elif hasattr(value, "state_dict"):
        yield from _leaves(value.state_dict())
    elif hasattr(value, "get_weights"):
        yield from _leaves(value.get_weights())
    elif dataclasses.is_dataclass(value):
        yield from _leaves([getattr(value, field.name) for field in dataclasses.fields(value)])
    else:
        yield value


def _snapshot(leaf: Any) -> bytes:
    if hasattr(leaf, "__array__"):
        import numpy

        array = numpy.asarray(leaf)
        if array.dtype.kind in "OUS":
            return b"".join(map(_snapshot, _leaves(array.tolist())))
        content = numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8)
        return _trace.snapshot_array(content, array.dtype.name, array.itemsize, array.shape, -1)
    if not isinstance(leaf, _PLAIN_VALUES):
        raise TypeError(
            f"samebits cannot compare a {type(leaf).__name__}: return tensors, arrays, models, numbers or "
            "text, or lists, tuples, dicts and dataclasses of them"
        )
    text = ascii(leaf).encode()
    return _trace.snapshot_array(text, "uint8", 1, (len(text),), -1)


def record(result: object) -> None:
    if result is None or "SAMEBITS_TRACE" not in os.environ:
        return
    tensor_type = getattr(sys.modules.get("torch"), "Tensor", ())
    leaves, step = list(_leaves(result)), progress.steps_done()
    # PyTorch's own way, so that a difference can be followed back to the op that made it.
    if tensors := [leaf for leaf in leaves if isinstance(leaf, tensor_type)]:
        from samebits.torch.tracing import checkpoints

        checkpoints.record(progress.OUTPUTS, step, "returned tensors", tensors)
    if others := b"".join(_snapshot(leaf) for leaf in leaves if not isinstance(leaf, tensor_type)):
        place = _trace.place("", 0, "", 0, "")
        _trace.snapshot_checkpoint(None, progress.OUTPUTS, step, "returned values", place, others)
