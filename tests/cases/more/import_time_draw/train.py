# plain: differs; under run: same; cause: late-seed
"""The script seeds first of all, but a module of the user's has drawn while it was imported."""

import hashlib

import torch
import torch.nn.functional as F
from features import FourierFeatures
from torch import nn

torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(FourierFeatures(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
