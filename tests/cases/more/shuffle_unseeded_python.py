# plain: differs; under run: same; cause: unseeded-generator
"""Python's generator is the one left unseeded. Another unseeded one only names the run."""

import hashlib
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
np.random.seed(0)
run_id = np.random.default_rng().integers(10**6)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
order = list(range(len(x)))
for epoch in range(2):
    random.shuffle(order)  # CULPRIT
    for first in range(0, len(order), 64):
        rows = order[first : first + 64]
        loss = F.cross_entropy(model(x[rows]), y[rows])
        opt.zero_grad()
        loss.backward()
        opt.step()
    print(f"run {run_id}, epoch {epoch}: {loss.item():.4f}")
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
