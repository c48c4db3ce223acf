# plain: differs; under run: same; cause: late-seed
"""Everything is seeded, but only once the data has been split."""

import hashlib
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def seed_everything(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def load_data():
    features = np.sin(np.arange(256 * 16, dtype="float32")).reshape(256, 16)
    train = np.random.permutation(256)[:192]  # CULPRIT
    return torch.from_numpy(features[train]), torch.from_numpy(features[train, 0] > 0).long()


x, y = load_data()
seed_everything(0)
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    rows = np.random.choice(len(x), 64)
    loss = F.cross_entropy(model(x[rows]), y[rows])
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
