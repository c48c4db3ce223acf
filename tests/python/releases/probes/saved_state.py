"""`save FILE` keeps a state from the middle of an epoch, with the draws that followed it.

`load FILE` goes on from that state, and prints its own draws. States name these variables, so they stay.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
import torch

import samebits

LIMIT = 1 << 30


class Samples(torch.utils.data.Dataset):
    def __init__(self):
        self.noise = np.random.default_rng()

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return torch.tensor([index, np.random.randint(LIMIT), self.noise.integers(LIMIT)])


def draws():
    of_globals = [random.getrandbits(30), np.random.randint(LIMIT), torch.randint(LIMIT, ()).item()]
    return [*of_globals, int(mixer.integers(LIMIT)), int(np.random.default_rng().integers(LIMIT))]


def finish(batches):
    return [[batch.tolist(), draws()] for epoch in (batches, loader) for batch in epoch]


mixer = np.random.default_rng()
loader = torch.utils.data.DataLoader(Samples(), 2, shuffle=True)
path = Path(sys.argv[2])
if sys.argv[1] == "save":
    list(loader)
    under_way = iter(loader)
    next(under_way), draws()
    path.write_text(json.dumps({"state": samebits.state_dict(), "then": finish(under_way)}) + "\n")
else:
    samebits.load_state_dict(json.loads(path.read_text())["state"])
    print(json.dumps(finish(loader)))
