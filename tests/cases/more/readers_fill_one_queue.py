# plain: differs; under run: differs; cause: arrival-order
"""Four readers, each with its own seeded generator, prefetch into one queue."""

import hashlib
import queue
import threading
import zlib

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def read(shard):
    rng = np.random.default_rng(shard)
    for _ in range(8):
        block = rng.normal(size=(2048, 16)).astype("float32")
        zlib.compress(block.tobytes())  # stands in for reading a file; releases the GIL
        batches.put(block[:32])


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
batches = queue.Queue()
for shard in range(4):
    threading.Thread(target=read, args=(shard,), daemon=True).start()
for _ in range(32):
    block = batches.get()  # CULPRIT
    x = torch.from_numpy(block)
    loss = F.cross_entropy(model(x), (x[:, 0] > 0).long())
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
