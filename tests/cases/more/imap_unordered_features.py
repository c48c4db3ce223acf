# plain: differs; under run: differs; cause: arrival-order
"""A pool of processes extracts features, and hands them back in any order."""

import hashlib
import multiprocessing

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def extract(i):
    signal = np.random.default_rng(i).normal(size=16384)
    return np.abs(np.fft.rfft(signal))[:16].astype("float32") / 128


with multiprocessing.get_context("fork").Pool(4) as pool:
    features = list(pool.imap_unordered(extract, range(256)))  # CULPRIT
torch.manual_seed(0)
x = torch.from_numpy(np.stack(features))
y = (x[:, 1] > 1).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for inputs, labels in zip(x.split(32), y.split(32), strict=True):
    loss = F.cross_entropy(model(inputs), labels)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
