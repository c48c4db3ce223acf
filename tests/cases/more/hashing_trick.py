# plain: differs; under run: same; cause: hash-order
"""Words are put into buckets with Python's salted hash()."""

import hashlib

import torch
import torch.nn.functional as F
from torch import nn


def bag_of_words(text, buckets=64):
    counts = torch.zeros(buckets)
    for word in text.split():
        counts[hash(word) % buckets] += 1  # CULPRIT
    return counts


torch.manual_seed(0)
texts = ["win a free prize now", "lunch at noon tomorrow", "cheap pills sent free", "minutes of the meeting"]
x, y = torch.stack([bag_of_words(text) for text in texts]), torch.tensor([1, 0, 1, 0])
model = nn.Linear(64, 2)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
