# plain: same
"""Files with temporary names are listed, and sorted before they are used."""

import hashlib
import os
import tempfile

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
with tempfile.TemporaryDirectory() as folder:
    for i, shard in enumerate(zip(x.split(32), y.split(32), strict=True)):
        with tempfile.NamedTemporaryFile(dir=folder, prefix=f"{i:02}-", delete=False) as file:
            torch.save(shard, file)
    names = os.listdir(folder)
    print(sum(os.path.getsize(os.path.join(folder, name)) for name in names), "bytes")
    for name in sorted(names):
        inputs, labels = torch.load(os.path.join(folder, name))
        loss = F.cross_entropy(model(inputs), labels)
        opt.zero_grad()
        loss.backward()
        opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
