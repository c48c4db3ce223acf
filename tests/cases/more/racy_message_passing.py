# plain: differs; under run: same; cause: nondeterministic-kernel
"""A graph layer sums its messages with an accumulating index_put_, whose threads add atomically."""

import hashlib
import time

import torch
import torch.nn.functional as F
from torch import nn


class GraphConv(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.message = nn.Linear(width, width)

    def forward(self, edges, targets, nodes):
        total = torch.zeros(nodes, edges.shape[1])
        total.index_put_((targets,), self.message(edges), accumulate=True)  # CULPRIT
        return total / torch.bincount(targets, minlength=nodes)[:, None]


torch.set_num_threads(4)
torch.manual_seed(0)
edges, targets, y = torch.randn(20000, 16), torch.randint(8, (20000,)), torch.randint(2, (8,))
model = nn.ModuleDict({"conv": GraphConv(16), "head": nn.Linear(16, 2)})
opt = torch.optim.Adam(model.parameters(), lr=0.01)
for step in range(10):
    start = time.perf_counter()
    loss = F.cross_entropy(model["head"](model["conv"](edges, targets, 8)), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(f"step {step}: {time.perf_counter() - start:.4f} s")
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
