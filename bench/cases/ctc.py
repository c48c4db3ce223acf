from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F

from cases.workload import Cases, Workload, call_of, scaled


def ctc_loss(
    frames: int, batch: int, classes: int, longest: int, device: str, cudnn: bool = False
) -> Workload:
    batch = scaled(batch, device)
    log_probs = torch.randn(frames, batch, classes, device=device).log_softmax(2).requires_grad_()
    lengths = torch.full((batch,), frames), torch.randint(longest // 2, longest + 1, (batch,))
    targets = torch.randint(1, classes, (batch, longest), device=device)
    if cudnn:
        targets = targets.flatten()[: int(lengths[1].sum())].int().cpu()
    return call_of(
        lambda x: torch.autograd.grad(F.ctc_loss(x, targets, *lengths), x), log_probs, reads=(log_probs,)
    )


CASES: Cases = {"ctc_loss": partial(ctc_loss, 400, 64, 512, 80)}

MORE_CASES: Cases = {
    "ctc_loss odd": partial(ctc_loss, 397, 61, 509, 77),
    "ctc_loss letters": partial(ctc_loss, 499, 8, 32, 200),
    "ctc_loss long": partial(ctc_loss, 3001, 8, 29, 1200),
    "ctc_loss text lines": partial(ctc_loss, 41, 512, 6625, 15),
    "ctc_loss cudnn": partial(ctc_loss, 400, 64, 512, 80, cudnn=True),
}

TINY_CASES: Cases = {"ctc_loss": partial(ctc_loss, 8, 2, 5, 2)}
