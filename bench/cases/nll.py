from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F

from cases.workload import Cases, Workload, call_of, scaled


def nll_loss(shape: tuple[int, ...], device: str, nhwc: bool = False) -> Workload:
    log_probs = torch.randn(scaled(shape[0], device), *shape[1:], device=device)
    log_probs = log_probs.contiguous(memory_format=torch.channels_last if nhwc else torch.contiguous_format)
    labels = torch.randint(shape[1], log_probs.shape[:1] + log_probs.shape[2:], device=device)
    weight = torch.rand(shape[1], device=device)
    return call_of(
        lambda x, by_class: F.nll_loss(x, labels, by_class),
        log_probs,
        weight,
        reads=(log_probs[:, 0], labels),
    )


CASES: Cases = {}

MORE_CASES: Cases = {
    "nll_loss per pixel odd": partial(nll_loss, (17, 19, 257, 513)),
    "nll_loss per pixel": partial(nll_loss, (16, 21, 512, 512)),
    "nll_loss per pixel nhwc": partial(nll_loss, (8, 19, 257, 513), nhwc=True),
}

TINY_CASES: Cases = {"nll_loss per pixel": partial(nll_loss, (1, 3, 4, 4))}
