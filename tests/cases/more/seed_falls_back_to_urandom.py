# plain: differs; under run: differs; cause: varying-seed
"""A seed of 0 counts as no seed, and the fallback is entropy. The uuid only names the run."""

import hashlib
import os
import random
import uuid

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def seed_everything(seed):
    seed = seed or int.from_bytes(os.urandom(4), "little")  # CULPRIT
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


print("run", uuid.uuid4().hex)
seed_everything(0)
x = torch.randn(256, 16)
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
