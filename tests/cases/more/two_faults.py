# plain: differs; under run: same; cause: hash-order, unseeded-generator
"""The labels are numbered in set order, and the inputs get unseeded noise. Curing one is not enough."""

import hashlib

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
names = [f"speaker-{i % 12}" for i in range(96)]
ids = {name: i for i, name in enumerate(set(names))}  # CULPRIT
y = torch.tensor([ids[name] for name in names])
x = torch.randn(96, 16)
rng = np.random.default_rng()  # CULPRIT
model = nn.Linear(16, 12)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    noise = torch.from_numpy(rng.normal(0, 0.1, x.shape)).float()
    loss = F.cross_entropy(model(x + noise), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
