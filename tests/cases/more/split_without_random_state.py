# plain: differs; under run: same; cause: unseeded-generator
"""scikit-learn splits with NumPy's global generator when it is given no random_state."""

import hashlib

import torch
import torch.nn.functional as F
from sklearn.model_selection import train_test_split
from torch import nn

torch.manual_seed(0)
x = torch.randn(256, 16)
y = (x[:, :4].sum(1) > 0).long()
train, held_out = train_test_split(list(range(len(x))), test_size=0.25)  # CULPRIT
model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 2))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x[train]), y[train])
    opt.zero_grad()
    loss.backward()
    opt.step()
model.eval()
with torch.no_grad():
    print("accuracy", (model(x[held_out]).argmax(1) == y[held_out]).float().mean().item())
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
