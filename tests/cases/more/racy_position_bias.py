# plain: differs; under run: same; cause: nondeterministic-kernel
"""Attention looks up a relative position bias, as Swin does; the lookup's backward pass races."""

import hashlib

import torch
import torch.nn.functional as F
from torch import nn


class Attention(nn.Module):
    def __init__(self, length, width):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width)
        self.bias = nn.Parameter(torch.zeros(17))
        positions = torch.arange(length)
        self.register_buffer("distance", (positions[:, None] - positions).clamp(-8, 8) + 8)

    def forward(self, h):
        q, k, v = self.qkv(h).chunk(3, -1)
        scores = q @ k.mT / 4
        scores = scores + self.bias[self.distance]  # CULPRIT
        return scores.softmax(-1) @ v


torch.set_num_threads(4)
torch.manual_seed(0)
x, y = torch.randn(512, 16), torch.randint(2, (512,))
model = nn.Sequential(Attention(512, 16), nn.Linear(16, 2))
opt = torch.optim.AdamW(model.parameters(), lr=0.01)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
