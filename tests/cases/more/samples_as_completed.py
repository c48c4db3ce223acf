# plain: differs; under run: differs; cause: arrival-order
"""Samples are gathered as they finish loading. The time that takes is only logged."""

import hashlib
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def load(i):
    values = np.random.default_rng(i).normal(size=4096).astype("float32")
    zlib.compress(values.tobytes())  # stands in for decoding a file; releases the GIL
    return values[:16]


torch.manual_seed(0)
began = time.monotonic()
samples = []
with ThreadPoolExecutor(4) as pool:
    futures = [pool.submit(load, i) for i in range(256)]
    for future in as_completed(futures):  # CULPRIT
        samples.append(future.result())
print(f"loaded in {time.monotonic() - began:.2f} s")
x = torch.from_numpy(np.stack(samples))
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
