# plain: differs; under run: same; cause: hash-order
"""Classes are numbered in set order. PYTHONHASHSEED is set too late, and the other set is sorted."""

import hashlib
import os

import torch
import torch.nn.functional as F
from torch import nn

os.environ["PYTHONHASHSEED"] = "0"
torch.manual_seed(0)
species = ["ash", "beech", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "yew"]
records = [{"site": f"plot{i % 16}", "species": species[i % 12]} for i in range(96)]
sites = sorted({record["site"] for record in records})
classes = list({record["species"] for record in records})  # CULPRIT
x = F.one_hot(torch.tensor([sites.index(record["site"]) for record in records])).float()
y = torch.tensor([classes.index(record["species"]) for record in records])
model = nn.Linear(len(sites), len(classes))
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
