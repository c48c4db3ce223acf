# plain: differs; under run: differs; cause: uninitialised-memory
"""Sequences are copied into np.empty, and their padding is never written. The other np.empty is filled."""

import hashlib

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def pad(sequences):
    lengths = np.empty(len(sequences), "float32")
    padded = np.empty((len(sequences), 64), "int64")  # CULPRIT
    for i, sequence in enumerate(sequences):
        lengths[i] = len(sequence)
        padded[i, : len(sequence)] = sequence
    return torch.from_numpy(padded), torch.from_numpy(lengths)


torch.manual_seed(0)
lines = [" ".join(str(i * j) for j in range(8 + i)) for i in range(32)]
words = [word for line in lines * 8 for word in line.split()]
print(len(words), "words")
del words
tokens, lengths = pad([[int(word) for word in line.split()] for line in lines])
y = torch.arange(32) % 2
model = nn.Sequential(nn.EmbeddingBag(1009, 16, mode="sum"), nn.Linear(16, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(tokens % 1009) / lengths[:, None], y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
