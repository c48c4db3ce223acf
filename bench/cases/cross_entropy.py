from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F

from cases.workload import BF16, Cases, Workload, call_of, scaled


def cross_entropy(
    shape: tuple[int, ...], device: str, dtype: torch.dtype = torch.float32, nhwc: bool = False
) -> Workload:
    logits = torch.randn(scaled(shape[0], device), *shape[1:], device=device, dtype=dtype)
    logits = logits.contiguous(memory_format=torch.channels_last if nhwc else torch.contiguous_format)
    logits.requires_grad_()
    labels = torch.randint(shape[1], logits.shape[:1] + logits.shape[2:], device=device)
    return call_of(
        lambda x: torch.autograd.grad(F.cross_entropy(x, labels), x), logits, reads=(logits, labels)
    )


CASES: Cases = {
    "cross_entropy 8192x50257": partial(cross_entropy, (8192, 50257)),
    "cross_entropy per pixel": partial(cross_entropy, (16, 21, 512, 512)),
}

MORE_CASES: Cases = {
    "cross_entropy 8192x50257 bf16": partial(cross_entropy, (8192, 50257), **BF16),
    "cross_entropy per pixel nhwc": partial(cross_entropy, (16, 21, 512, 512), nhwc=True),
    "cross_entropy odd": partial(cross_entropy, (100_003, 1001)),
    "cross_entropy per pixel odd": partial(cross_entropy, (17, 19, 257, 513)),
}

TINY_CASES: Cases = {"cross_entropy": partial(cross_entropy, (64, 10))}
