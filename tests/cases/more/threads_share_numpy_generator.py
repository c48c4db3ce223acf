# plain: differs; under run: differs; cause: shared-generator
"""A seeded NumPy generator is shared by the threads that augment a batch."""

import hashlib
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

rng = np.random.default_rng(0)
torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
encoded = x.numpy().tobytes() * 2


def augment(row):
    zlib.compress(encoded)  # stands in for decoding an image; releases the GIL
    return row * rng.uniform(0.8, 1.2)  # CULPRIT


with ThreadPoolExecutor(4) as pool:
    for _ in range(3):
        batch = np.stack(list(pool.map(augment, x.numpy())))
        loss = F.cross_entropy(model(torch.from_numpy(batch)), y)
        opt.zero_grad()
        loss.backward()
        opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
