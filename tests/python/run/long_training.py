"""Trains for 10,000 steps after a warm-up, and prints by how much each resource has grown over them."""

import ctypes
import gc
import json
import os
import sys

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

EPOCH, WARM_UP, MEASURED = 50, 20, 200
MALLOC_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in MALLOC_FIELDS.split()]


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return EPOCH

    def __getitem__(self, index):
        return torch.randint(8, (4,)), np.random.default_rng().integers(2)


def usage():
    # The cache of attribute look-ups keeps up to 4,096 names alive, and takes long to fill.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    heap = mallinfo()
    with open("/proc/self/statm") as pages:
        resident = int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return {
        "heap bytes": heap.uordblks + heap.hblkhd,
        "resident bytes": resident,
        "Python blocks": sys.getallocatedblocks(),
        "descriptors": len(os.listdir("/proc/self/fd")),
    }


def train(epochs):
    for epoch in range(epochs):
        for tokens, label in torch.utils.data.DataLoader(Samples(), shuffle=True):
            optimizer.zero_grad()
            loss = F.cross_entropy(F.interpolate(model(tokens), size=2, mode="linear").sum(1), label)
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            workers = int(epoch % 10 == 0)
            for tokens, _ in torch.utils.data.DataLoader(Samples(), EPOCH, num_workers=workers):
                model.eval()(tokens)
        model.train()


torch.set_num_threads(1)
model = nn.Sequential(nn.Embedding(8, 4), nn.Dropout())
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
usage()  # its first listing loads code
train(WARM_UP)
before = usage()
train(MEASURED)
print(json.dumps({name: amount - before[name] for name, amount in usage().items()}))
