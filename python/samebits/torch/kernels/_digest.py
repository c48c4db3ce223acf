from __future__ import annotations

from typing import Any

import torch

from samebits.torch.kernels._launcher import launch

_MAX_RANK = 8


def parts_of(tensor: Any) -> list[object]:
    """What a tensor that is not plain and dense is made of; nothing for one that is."""
    if hasattr(tensor, "__tensor_flatten__"):
        inner = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
        return [tuple(tensor.shape), *(part for part in inner if isinstance(part, torch.Tensor))]
    if tensor.is_nested:
        return [tensor.size(0), *tensor.unbind()]
    if tensor.layout != torch.strided:
        entries = tensor.detach().to_sparse_coo().coalesce()
        return [tuple(entries.shape), entries.indices(), entries.values()]
    if tensor.is_quantized:
        return [tensor.int_repr(), tensor.dequantize()]
    return [tuple(tensor.shape), tensor.flatten()] if tensor.dim() > _MAX_RANK else []


def digest_of(tensor: torch.Tensor) -> bytes:
    # Such a tensor may have sizes and strides, and no memory behind them.
    if tensor.is_meta or torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
        raise TypeError(f"samebits.digest cannot read the values of this {type(tensor).__name__}")
    if tensor._is_zerotensor():  # as the gradient of `sgn`, which has no memory
        tensor = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    words = torch.empty(4, dtype=torch.int32, device=tensor.device)
    launch("digest", (tensor.detach().resolve_conj().resolve_neg(), words))
    return bytes(words.view(torch.uint8).tolist())
