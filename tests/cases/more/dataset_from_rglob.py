# plain: differs; under run: same; cause: listing-order
"""The classes are sorted but the samples are not, and their names hold the time of the export."""

import hashlib
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Recordings(Dataset):
    def __init__(self, root):
        self.classes = sorted(folder.name for folder in root.iterdir())
        self.paths = list(root.rglob("*.npy"))  # CULPRIT

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, i):
        return np.load(self.paths[i]), self.classes.index(self.paths[i].parent.name)


def export(root):
    for i, row in enumerate(np.random.default_rng(0).normal(size=(32, 16)).astype("float32")):
        folder = root / ("loud" if row[0] > 0 else "quiet")
        folder.mkdir(exist_ok=True)
        np.save(folder / f"{i:02}-{time.time_ns()}.npy", row)


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
with tempfile.TemporaryDirectory() as root:
    export(Path(root))
    for inputs, labels in DataLoader(Recordings(Path(root)), 8, shuffle=True):
        loss = F.cross_entropy(model(inputs), labels)
        opt.zero_grad()
        loss.backward()
        opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
