# plain: differs; under run: same; cause: unseeded-generator
"""All three global generators are seeded, but the sampler's own generator is not."""

import hashlib
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Sampler, TensorDataset


class BalancedSampler(Sampler):
    def __init__(self, labels, seed=None):
        self.rows = [(labels == label).nonzero().flatten().tolist() for label in labels.unique()]
        self.rng = random.Random(seed)  # CULPRIT

    def __len__(self):
        return 128

    def __iter__(self):
        for i in range(len(self)):
            yield self.rng.choice(self.rows[i % len(self.rows)])


random.seed(0)
np.random.seed(0)
torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for inputs, labels in DataLoader(TensorDataset(x, y), 32, sampler=BalancedSampler(y)):
    loss = F.cross_entropy(model(inputs), labels)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
