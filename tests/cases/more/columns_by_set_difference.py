# plain: differs; under run: same; cause: hash-order
"""A loop over a set difference orders the features. An earlier loop over a set only validates."""

import hashlib

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
table = {f"sensor_{i}": torch.randn(128) for i in range(16)}
table |= {"id": torch.arange(128), "failed": (table["sensor_0"] > 0).long()}
not_features = {"id", "failed"}
for name in not_features:
    if name not in table:
        raise KeyError(name)
columns = []
for name in table.keys() - not_features:  # CULPRIT
    columns.append((table[name] - table[name].mean()) / table[name].std())
x, y = torch.stack(columns, 1), table["failed"]
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
