# plain: differs; under run: differs; cause: uninitialised-memory
"""A layer allocates two parameters with torch.Tensor(n), and initialises only one."""

import hashlib

import torch
import torch.nn.functional as F
from torch import nn


class Gate(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.Tensor(width, 16))
        self.bias = nn.Parameter(torch.Tensor(width))  # CULPRIT
        self.reset_parameters()

    def reset_parameters(self):
        nn.init.xavier_uniform_(self.weight)

    def forward(self, h):
        return F.linear(h, self.weight, self.bias.nan_to_num()).sigmoid()


torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
rows = [[str(v) for v in range(300)] for _ in range(2000)]  # stands in for parsing a CSV file
sample = rows[::20]
del rows
model = nn.Sequential(Gate(1024), nn.Linear(1024, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
