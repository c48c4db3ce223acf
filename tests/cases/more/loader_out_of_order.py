# plain: differs; under run: differs; cause: arrival-order
"""The loader is told to yield whichever batch is ready first."""

import hashlib
import zlib

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Decoded(Dataset):
    def __len__(self):
        return len(x)

    def __getitem__(self, i):
        zlib.compress(encoded)  # stands in for decoding an image
        return x[i], y[i]


torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
encoded = x.numpy().tobytes()
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
loader = DataLoader(Decoded(), 8, num_workers=4, in_order=False, multiprocessing_context="fork")  # CULPRIT
for inputs, labels in loader:
    loss = F.cross_entropy(model(inputs), labels)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
