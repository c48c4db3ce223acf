"""Times a ResNet-50 training step at each level of tracing, beside a plain one.

The three trainings run side by side and take turns, so that a change in the machine's speed hits them all.
"""

from __future__ import annotations

import argparse
import contextlib
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Client, Connection
from pathlib import Path

LAUNCHERS = {
    "plain": [],
    "step level": ["samebits", "record", "--level", "step", "-o", "trace", "--"],
    "op level": ["samebits", "record", "-o", "trace", "--"],
}
# Batch sizes, and the steps of a turn.
SIZES = {"cuda": ([64, 128, 256], 5), "cpu": ([8], 2)}
SECONDS_TO_START = 300


def train_on_request(device: str, address: str) -> None:
    import torch
    import torchvision

    model = torchvision.models.resnet50().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    batches, steps = SIZES[device]
    images = torch.randn(max(batches), 3, 224, 224, device=device)
    labels = torch.randint(1000, (max(batches),), device=device)

    def time_step(batch: int) -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images[:batch]), labels[:batch]).backward()
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()
        return 1000 * (time.perf_counter() - start)

    for batch in 2 * batches:
        time_step(batch)
    with Client(address) as parent:
        while True:
            batch = parent.recv()
            parent.send([time_step(batch) for _ in range(steps)])


def start_trainings(device: str, folder: Path, stack: contextlib.ExitStack) -> dict[str, Connection]:
    servers = {name: stack.enter_context(socket.socket(socket.AF_UNIX)) for name in LAUNCHERS}
    for name, server in servers.items():
        (folder / name).mkdir()
        server.bind(address := str(folder / f"{name}.socket"))
        server.listen()
        server.settimeout(SECONDS_TO_START)
        script = [sys.executable, str(Path(__file__).resolve()), f"--device={device}", f"--serve={address}"]
        process = subprocess.Popen([*LAUNCHERS[name], *script], cwd=folder / name, stdout=subprocess.DEVNULL)
        stack.enter_context(process)
        stack.callback(process.terminate)
    return {name: Connection(server.accept()[0].detach()) for name, server in servers.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=SIZES, default="cpu")
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        train_on_request(options.device, options.serve)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        trainings = start_trainings(options.device, Path(folder), stack)
        for batch in SIZES[options.device][0]:
            times: dict[str, list[float]] = {name: [] for name in trainings}
            for _ in range(options.rounds):
                for name, training in trainings.items():
                    training.send(batch)
                    times[name] += training.recv()
            medians = {name: statistics.median(each) for name, each in times.items()}
            cells = (f"{name} {ms:.1f} ms ({ms / medians['plain']:.3f}x)" for name, ms in medians.items())
            print(f"{options.device}, batch {batch}:", ", ".join(cells), flush=True)


if __name__ == "__main__":
    main()
