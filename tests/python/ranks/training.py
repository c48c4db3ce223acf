"""Trains with DDP on gloo. Usage: training.py FAULT [BUCKET-MEGABYTES [RANKS-TO-FORK]]

Without ranks to fork, it is one rank, which a launcher's or a scheduler's variables name.
"""

import os
import signal
import sys
import tempfile
import time

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

FAULT, MEGABYTES, FORKED = [*sys.argv[1:], *("", 25, 0)[len(sys.argv) - 1 :]]


def batch_of(rank, step):
    batch = torch.randn(8, 64)
    if FAULT == "noise" and rank == 1 and step == 2:
        batch += torch.from_numpy(np.random.default_rng().random(64))  # NOISE
    if FAULT == "clock" and rank == 2:
        batch += torch.rand(64, generator=torch.Generator().manual_seed(time.time_ns()))  # CLOCK
    if FAULT == "broadcast":
        shift = torch.from_numpy(np.random.default_rng().random(64))  # BROADCAST
        dist.broadcast(shift, 1)
        batch += shift
    return batch


def train(rank, /, **group):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", **group)
    torch.manual_seed(rank)
    model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1))
    if FAULT != "late":
        model = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=float(MEGABYTES))
    elif rank == 1:
        time.sleep(4)
        os._exit(3)
    for step in range(1, 4):
        if FAULT == "killed" and step == 2:
            # The others wait as they would under NCCL, which does not notice a death.
            os.kill(os.getpid(), signal.SIGKILL) if rank == 1 else time.sleep(3600)
        if FAULT == "raises" and step == 2 and rank == 1:
            raise MemoryError("rank 1 gives up")
        model(batch_of(rank, step)).square().mean().backward()  # BACKWARD
        with torch.no_grad():
            for weight in model.parameters():
                weight -= 0.1 * weight.grad
                weight.grad = None
    dist.barrier()
    dist.destroy_process_group()


def fork_ranks(ranks):
    """As a shell's `&` and `wait` do: no rank's failure is passed on."""
    import torch._dynamo  # noqa: F401 - or each rank would, for DDP

    with tempfile.TemporaryDirectory() as folder:
        for rank in range(ranks):
            if os.fork() == 0:
                train(rank, init_method=f"file://{folder}/store", rank=rank, world_size=ranks)
                os._exit(0)
        for _ in range(ranks):
            os.wait()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
if FORKED:
    fork_ranks(int(FORKED))
elif "STORE" in os.environ:
    task, tasks = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_STEP_NUM_TASKS"])
    train(task, init_method=f"file://{os.environ['STORE']}", rank=task, world_size=tasks)
else:
    train(int(os.environ["RANK"]))
