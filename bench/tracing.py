"""Times a ResNet-50 training step at each level of tracing, beside a plain one.

The three trainings run side by side and take turns, so that a change in the machine's speed hits them all.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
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
SIZES = {"cuda": ([64, 128, 256], 5), "cpu": ([8], 1)}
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
        for batch in iter(parent.recv, None):
            parent.send(statistics.median(time_step(batch) for _ in range(steps)))


def stop_after_failure(process: subprocess.Popen[bytes], failure: object, *details: object) -> None:
    if failure:
        process.terminate()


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
        stack.push(functools.partial(stop_after_failure, process))
    return {name: Connection(server.accept()[0].detach()) for name, server in servers.items()}


def compare(trainings: dict[str, Connection], batch: int, rounds: int) -> str:
    times: dict[str, list[float]] = {name: [] for name in trainings}
    for _ in range(rounds):
        for name, training in trainings.items():
            training.send(batch)
            times[name].append(training.recv())
    plain = times.pop("plain")
    cells = [f"plain {statistics.median(plain):.1f} ms"]
    for name, each in times.items():
        low, median, high = statistics.quantiles([a / b for a, b in zip(each, plain, strict=True)])
        cells.append(f"{name} {median:.3f}x (quartiles {low:.3f} and {high:.3f})")
    return ", ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=SIZES, default="cpu")
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        train_on_request(options.device, options.serve)
        return
    if options.rounds < 3:
        parser.error("--rounds must be at least 3")
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        trainings = start_trainings(options.device, Path(folder), stack)
        for batch in SIZES[options.device][0]:
            print(f"{options.device}, batch {batch}:", compare(trainings, batch, options.rounds), flush=True)
        for training in trainings.values():
            training.send(None)


if __name__ == "__main__":
    main()
