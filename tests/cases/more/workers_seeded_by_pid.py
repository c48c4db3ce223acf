# plain: differs; under run: differs; cause: varying-seed
"""Workers are told apart by seeding each with its process id."""

import hashlib
import os

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Jittered(Dataset):
    def __len__(self):
        return len(x)

    def __getitem__(self, i):
        return x[i].numpy() + np.random.normal(0, 0.1, 16).astype("float32"), y[i]


def seed_worker(worker):
    np.random.seed(os.getpid() + worker)  # CULPRIT


np.random.seed(0)
torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
loader = DataLoader(Jittered(), 64, num_workers=2, worker_init_fn=seed_worker, multiprocessing_context="fork")
for inputs, labels in loader:
    loss = F.cross_entropy(model(inputs), labels)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
