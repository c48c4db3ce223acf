# plain: same
"""The model is built before the seed is set, but every weight is drawn again afterwards."""

import hashlib
import random

import torch
import torch.nn.functional as F
from torch import nn

model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
port = random.randint(20000, 30000)
print("the dashboard would be on port", port)
torch.manual_seed(0)
for layer in model:
    if isinstance(layer, nn.Linear):
        nn.init.kaiming_normal_(layer.weight)
        nn.init.zeros_(layer.bias)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
