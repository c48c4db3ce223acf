"""Trains a small U-Net to label each pixel of scikit-learn's handwritten digits with its digit, or as paper.

Every seed is set, and yet no two runs give the same model.
"""

import hashlib
import random
import time

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch import Tensor, nn

INK_LEVELS, PAPER, WIDTH = 17, 10, 16
EPOCHS, BATCH, HELD_OUT = 6, 60, 297


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


def join(coarse: Tensor, fine: Tensor) -> Tensor:
    # On a GPU, the backward pass of this line adds with atomics.
    return torch.cat([F.interpolate(coarse, scale_factor=2, mode="bilinear"), fine], 1)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ink = nn.Parameter(torch.randn(INK_LEVELS, WIDTH))
        self.down1, self.down2 = block(WIDTH, WIDTH), block(WIDTH, 2 * WIDTH)
        self.bottom = nn.Sequential(block(2 * WIDTH, 4 * WIDTH), block(4 * WIDTH, 2 * WIDTH))
        self.up2, self.up1 = block(4 * WIDTH, WIDTH), block(2 * WIDTH, WIDTH)
        self.head = nn.Conv2d(WIDTH, PAPER + 1, 1)

    def forward(self, levels: Tensor) -> Tensor:
        # On a CPU with several threads, so does the backward pass of this one.
        fine = self.down1(self.ink[levels].permute(0, 3, 1, 2).contiguous())
        middle = self.down2(F.avg_pool2d(fine, 2))
        coarse = self.bottom(F.avg_pool2d(middle, 2))
        logits: Tensor = self.head(self.up1(join(self.up2(join(coarse, middle)), fine)))
        return logits


def main() -> None:
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    torch.set_num_threads(4)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    digits = load_digits()
    images = torch.tensor(digits.images.repeat(2, 1).repeat(2, 2), dtype=torch.long, device=device)
    labels = torch.where(images > 4, torch.tensor(digits.target, device=device)[:, None, None], PAPER)
    model = UNet().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)

    start = time.perf_counter()
    for _ in range(EPOCHS):
        for rows in (HELD_OUT + torch.randperm(len(images) - HELD_OUT)).split(BATCH):
            loss = F.cross_entropy(model(images[rows]), labels[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        schedule.step()
    with torch.no_grad():
        guesses, truth = model.eval()(images[:HELD_OUT]).argmax(1), labels[:HELD_OUT]
        accuracy = (guesses == truth)[truth != PAPER].float().mean().item()
    seconds = time.perf_counter() - start

    weights = b"".join(tensor.cpu().numpy().tobytes() for tensor in model.state_dict().values())
    digest = hashlib.sha256(weights).hexdigest()[:16]
    print(f"{device}  digest {digest}  accuracy {accuracy:.2%}  {seconds:.1f} s")


if __name__ == "__main__":
    main()
