"""An ordinary training script that knows nothing of samebits. It prints a line of JSON for each model."""

from __future__ import annotations

import argparse
import hashlib
import json
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy
import torch
import torch.nn.functional as F
from torch import Tensor, nn

STEPS = 7
# A model with random weights, and its loss on one random batch.
Task = tuple[nn.Module, Callable[[], Tensor]]


def classifier(name: str) -> Task:
    from torchvision.models import get_model

    model, images, labels = get_model(name), torch.randn(64, 3, 224, 224), torch.randint(1000, (64,))
    return model, lambda: F.cross_entropy(model(images), labels)


def deeplab() -> Task:
    from torchvision.models.segmentation import deeplabv3_resnet50

    model, images = deeplabv3_resnet50(weights_backbone=None), torch.randn(8, 3, 512, 512)
    labels = torch.randint(21, (8, 8, 8)).repeat_interleave(64, 1).repeat_interleave(64, 2)
    return model, lambda: F.cross_entropy(model(images)["out"], labels)


def mask_rcnn() -> Task:
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    def target() -> dict[str, Tensor]:
        corners = torch.rand(8, 2) * 400
        boxes = torch.cat([corners, corners + 40 + torch.rand(8, 2) * 200], 1)
        return {"boxes": boxes, "labels": torch.randint(1, 91, (8,)), "masks": torch.rand(8, 640, 640) > 0.3}

    model = maskrcnn_resnet50_fpn(weights_backbone=None, min_size=640, max_size=640)
    images, targets = list(torch.rand(4, 3, 640, 640)), [target() for _ in range(4)]
    return model, lambda: torch.stack(list(model(images, targets).values())).sum()


def raft() -> Task:
    from torchvision.models.optical_flow import raft_small

    model, frames, flow = raft_small(), torch.randn(2, 4, 3, 256, 320), torch.randn(4, 2, 256, 320)
    return model, lambda: torch.stack([F.l1_loss(guess, flow) for guess in model(*frames)]).mean()


def gat() -> Task:
    from torch_geometric.nn import GAT

    model, nodes = GAT(128, 256, 3, 40, heads=4), 170_000
    features, edges = torch.randn(nodes, 128), torch.randint(nodes, (2, 2_300_000))
    labels = features[:, :4].argmax(1)  # few of the classes, so that 7 steps learn something
    return model, lambda: F.cross_entropy(model(features, edges), labels)


def wav2vec2() -> Task:
    import transformers

    library: Any = transformers
    model = library.Wav2Vec2ForCTC(library.Wav2Vec2Config(ctc_loss_reduction="mean"))
    audio, labels = torch.randn(8, 160_000), torch.randint(1, 32, (8, 100))
    return model, lambda: model(audio, labels=labels).loss


def gpt2() -> Task:
    import transformers

    library: Any = transformers
    model, tokens = library.GPT2LMHeadModel(library.GPT2Config()), torch.randint(1000, (8, 1024))
    return model, torch.autocast("cuda", torch.bfloat16)(lambda: model(tokens, labels=tokens).loss)


TASKS: dict[str, Callable[[], Task]] = {
    "resnet50": partial(classifier, "resnet50"),
    "mobilenet_v2": partial(classifier, "mobilenet_v2"),
    "deeplabv3": deeplab,
    "mask_rcnn": mask_rcnn,
    "raft": raft,
    "gat": gat,
    "wav2vec2": wav2vec2,
    "gpt2": gpt2,
}


def seed_all() -> None:
    for seed in (random.seed, numpy.random.seed, torch.manual_seed):
        seed(0)


class Training:
    def __init__(
        self, task: Callable[[], Task], device: str, learning_rate: float, compiled: bool = False
    ) -> None:
        seed_all()
        with torch.device(device):
            self.model, loss_of_batch = task()
        self.model.to(device)
        self._loss = torch.compile(loss_of_batch) if compiled else loss_of_batch
        self._optimizer = torch.optim.SGD(self.model.parameters(), lr=learning_rate)

    def step(self) -> tuple[float, Tensor]:
        """The loss, which waits for the GPU, and the gradient's norm."""
        self._optimizer.zero_grad()
        loss = self._loss()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._optimizer.step()
        return loss.item(), norm


def train(name: str, compiled: bool) -> dict[str, object]:
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    training = Training(TASKS[name], "cuda", 0.01, compiled)
    losses, norms = zip(*(training.step() for _ in range(STEPS)), strict=True)
    digest = hashlib.sha256()
    for parameter in training.model.parameters():
        if parameter.grad is not None:
            digest.update(parameter.grad.cpu().numpy().tobytes())
    return {
        "model": name,
        "losses": losses,
        "gradient_norms": [norm.item() for norm in norms],
        "last_gradients": digest.hexdigest(),
        "peak_bytes": torch.cuda.max_memory_allocated(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(TASKS)}; by default all")
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.models) - set(TASKS):
        parser.error(f"unknown models: {', '.join(sorted(unknown))}")
    for name in options.models or TASKS:
        print(json.dumps(train(name, options.compile)), flush=True)


if __name__ == "__main__":
    main()
