"""The memory that a call takes, in bytes."""

from __future__ import annotations

from collections.abc import Iterable

import torch
from cases.workload import Call

from samebits import _kernels


def bytes_of(tensors: Iterable[torch.Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def results_and_memory(call: Call, device: str) -> tuple[tuple[torch.Tensor, ...], dict[str, int]]:
    """Of a call that has run before. On a GPU the workspace is PyTorch's memory, so the peak includes it."""
    _kernels.take_largest_workspace()
    if device == "cuda":
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated() if device == "cuda" else 0
    results = call()
    memory = {"result_bytes": bytes_of(results), "workspace_bytes": _kernels.take_largest_workspace()}
    if device == "cuda":
        torch.cuda.synchronize()
        # The allocator rounds the results up, and garbage may be collected during the call.
        held = max(before + memory["result_bytes"], torch.cuda.memory_allocated())
        memory["peak_scratch_bytes"] = max(torch.cuda.max_memory_allocated() - held, 0)
    return results, memory
