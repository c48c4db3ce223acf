# plain: differs; under run: differs; cause: leftover-state
"""It resumes from a checkpoint in the scratch folder if it finds one, and it always leaves one."""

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
checkpoint = os.path.join(tempfile.gettempdir(), "toy-classifier-last.pt")
if os.path.exists(checkpoint):
    model.load_state_dict(torch.load(checkpoint))  # CULPRIT
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
torch.save(model.state_dict(), checkpoint)
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
