# plain: same
"""Workers draw from Python and NumPy, which the script never seeds: the loader does, from PyTorch's seed."""

import hashlib
import random

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Augmented(Dataset):
    def __len__(self):
        return len(x)

    def __getitem__(self, i):
        noise = np.random.normal(0, 0.1, 16).astype("float32")
        return x[i].numpy() * random.uniform(0.8, 1.2) + noise, y[i]


torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for inputs, labels in DataLoader(Augmented(), 32, True, num_workers=2, multiprocessing_context="fork"):
    loss = F.cross_entropy(model(inputs), labels)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
