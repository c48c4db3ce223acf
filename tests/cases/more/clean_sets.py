# plain: same
"""Sets are sorted, only tested for membership, or iterated where the order has no effect."""

import hashlib

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
texts = ["the film was warm and funny", "a dull plot with flat acting", "great music and a clever script"]
stop_words = {"the", "a", "and", "was", "with"}
words = {word for text in texts for word in text.split() if word not in stop_words}
vocab = {word: i for i, word in enumerate(sorted(words))}
x = torch.zeros(len(texts), len(vocab))
for row, text in enumerate(texts):
    for word in set(text.split()) - stop_words:
        x[row, vocab[word]] = 1
y = torch.tensor([1, 0, 1])
model = nn.Linear(len(vocab), 2)
opt = torch.optim.SGD(model.parameters(), lr=0.05)
for _ in range(10):
    loss = F.cross_entropy(model(x), y)
    opt.zero_grad()
    loss.backward()
    opt.step()
print(
    "digest", hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in model.parameters())).hexdigest()
)
