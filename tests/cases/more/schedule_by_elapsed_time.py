# plain: differs; under run: differs; cause: wall-clock
"""The learning rate decays with the time used. Another clock only stamps the log."""

import hashlib
import math
import time
from datetime import datetime

import torch
import torch.nn.functional as F
from torch import nn

BUDGET_SECONDS = 60

torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
start = time.time()
for step in range(10):
    progress = (time.time() - start) / BUDGET_SECONDS  # CULPRIT
    for group in opt.param_groups:
        group["lr"] = 0.05 * math.exp(-5 * progress)
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(f"{datetime.now():%H:%M:%S.%f} step {step}: {loss.item():.4f}")
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
