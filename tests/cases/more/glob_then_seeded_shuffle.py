# plain: differs; under run: same; cause: listing-order
"""A seeded shuffle does not undo the order of a glob, here over files with temporary names."""

import glob
import hashlib
import random
import tempfile

import torch
import torch.nn.functional as F
from torch import nn

random.seed(0)
torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
with tempfile.TemporaryDirectory() as folder:
    for i, shard in enumerate(zip(x.split(16), y.split(16), strict=True)):
        with tempfile.NamedTemporaryFile(dir=folder, prefix=f"{i:02}-", suffix=".pt", delete=False) as file:
            torch.save(shard, file)
    paths = glob.glob(f"{folder}/*.pt")  # CULPRIT
    random.shuffle(paths)
    for path in paths:
        inputs, labels = torch.load(path)
        loss = F.cross_entropy(model(inputs), labels)
        opt.zero_grad()
        loss.backward()
        opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
