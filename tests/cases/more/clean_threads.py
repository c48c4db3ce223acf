# plain: same
"""Tasks finish in any order, but each has its own generator and its own row of an np.empty."""

import hashlib
import zlib
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def load(i):
    values = np.random.default_rng([0, i]).normal(size=4096).astype("float32")
    zlib.compress(values.tobytes())  # stands in for decoding a file; releases the GIL
    return values[:16]


torch.manual_seed(0)
samples = np.empty((256, 16), "float32")
with ThreadPoolExecutor(4) as pool:
    futures = {pool.submit(load, i): i for i in range(len(samples))}
    for future in as_completed(futures):
        samples[futures[future]] = future.result()
x = torch.from_numpy(samples)
y = (x[:, 0] > 0).long()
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
