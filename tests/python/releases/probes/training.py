"""The training in the kept traces, on the given number of ranks. The last rank's dropout is unseeded."""

import os
import sys
import tempfile

import torch
import torch.distributed as dist
from torch import nn


def train(rank, count, store):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    x, model = torch.randn(8, 4), nn.Sequential(nn.Linear(4, 4, bias=False), nn.Dropout())
    if count > 1:
        dist.init_process_group("gloo", init_method=f"file://{store}/store", rank=rank, world_size=count)
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    if rank == count - 1:
        torch.seed()
    for _ in range(2):
        optimizer.zero_grad()
        model(x)[[0, 0, 1]].sum().backward()
        optimizer.step()
    if count > 1:
        dist.barrier()
        dist.destroy_process_group()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
if (ranks := int(sys.argv[1])) == 1:
    train(0, 1, None)
else:
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(train, (ranks, folder), nprocs=ranks, start_method="fork")
