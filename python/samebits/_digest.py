from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from samebits import _kernels

_PLAIN_VALUES = (type(None), bool, int, float, complex, str, bytes)


def digest(tensor_or_model: Any) -> str:
    """32 hex digits that depend on every bit, and not on the device or the memory layout.

    It takes a PyTorch tensor, a NumPy array or any other DLPack array on the CPU, a model or an optimizer
    with a `state_dict()`, or a mapping, list or tuple of these and of plain values. Shapes, dtypes and order
    count; names do not. Of a distributed tensor, this process's shard counts.
    """
    if isinstance(tensor_or_model, (str, bytes, type(None))):
        raise _refusal(tensor_or_model)
    return _kernels.digest_text(_digest_of(tensor_or_model))


def _refusal(value: object) -> TypeError:
    return TypeError(f"samebits.digest takes tensors and models, not {type(value).__name__}")


def _digest_of(value: Any) -> bytes:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        from samebits.torch.kernels import _digest

        parts = _digest.parts_of(value)
        return _digest_of(parts) if parts else _digest.digest_of(value)
    if hasattr(value, "state_dict"):
        return _digest_of(value.state_dict())
    if isinstance(value, Mapping):
        return _digest_of(list(value.values()))
    if isinstance(value, (list, tuple)):
        return _kernels.chain_digests(*map(_digest_of, value))

    import numpy

    if hasattr(value, "__dlpack__") or isinstance(value, (numpy.number, numpy.bool_)):
        # NumPy exports neither its scalars nor its read-only arrays through the capsule that we read.
        is_read_only = isinstance(value, (numpy.ndarray, numpy.generic)) and not value.flags.writeable
        array = numpy.array(value) if is_read_only else value
    elif isinstance(value, _PLAIN_VALUES) or (torch is not None and isinstance(value, torch.dtype)):
        array = numpy.frombuffer(bytearray(ascii(value), "ascii"), numpy.uint8)
    else:
        raise _refusal(value)
    words = numpy.empty(4, numpy.uint32)
    _kernels.call("digest", lambda tensor: tensor.__dlpack__(), (array, words), (), (), 1)
    return words.tobytes()
