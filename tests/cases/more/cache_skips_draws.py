# plain: differs; under run: differs; cause: leftover-state
"""The cache's contents are right, but making them draws random numbers and loading them does not."""

import hashlib
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
cache = Path.home() / ".cache" / "toy-features" / "train.pt"
if cache.exists():
    x = torch.load(cache)  # CULPRIT
else:
    x = torch.randn(256, 16)
    cache.parent.mkdir(parents=True, exist_ok=True)
    torch.save(x, cache)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
