# plain: differs; under run: same; cause: unseeded-generator
"""PyTorch is seeded, but mixup draws its weight from NumPy. The clock is only logged."""

import hashlib
import time

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
began = time.time()
for _ in range(10):
    partner = torch.randperm(len(x))
    lam = np.random.beta(0.4, 0.4)  # CULPRIT
    logits = model(lam * x + (1 - lam) * x[partner])
    loss = lam * F.cross_entropy(logits, y) + (1 - lam) * F.cross_entropy(logits, y[partner])
    opt.zero_grad()
    loss.backward()
    opt.step()
print(f"trained in {time.time() - began:.2f} s")
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
