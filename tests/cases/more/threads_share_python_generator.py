# plain: differs; under run: differs; cause: shared-generator
"""Each thread fills its own rows, but all of them mask with Python's global generator."""

import hashlib
import random
import threading
import zlib

import torch
import torch.nn.functional as F
from torch import nn

random.seed(0)
torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
encoded = x.numpy().tobytes() * 2
masked = [None] * len(x)


def prepare(rows):
    for row in rows:
        zlib.compress(encoded)  # stands in for reading a record; releases the GIL
        masked[row] = random.randrange(16)  # CULPRIT


threads = [threading.Thread(target=prepare, args=(range(i, len(x), 4),)) for i in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
x[range(len(x)), masked] = 0
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
