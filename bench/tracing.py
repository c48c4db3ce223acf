"""Times a ResNet-50 training step under `samebits check` and `record`, beside a plain one."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WARM_UP_STEPS, WARM_UP_SECONDS = 3, 3.5


def train(device: str, batch: int, steps: int, results: Path) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model = torchvision.models.resnet50().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9)
    images, labels = (
        torch.randn(batch, 3, 224, 224, device=device),
        torch.randint(1000, (batch,), device=device),
    )
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    # `check` fills the heap during the first seconds.
    kept = [
        each for at, each in enumerate(times) if at >= WARM_UP_STEPS and sum(times[1:at]) > WARM_UP_SECONDS
    ]
    with results.open("a") as file:
        print(1000 * statistics.median(kept or times[len(times) // 2 :]), file=file)


def measure(launcher: list[str], options: argparse.Namespace) -> float:
    with tempfile.TemporaryDirectory() as folder:
        results, working = Path(folder, "results"), Path(folder, "working")
        working.mkdir()
        sizes = [f"--device={options.device}", f"--batch={options.batch}", f"--steps={options.steps}"]
        command = [*launcher, sys.executable, str(Path(__file__).resolve()), *sizes, f"--results={results}"]
        done = subprocess.run(command, cwd=working, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stdout + done.stderr)
        return float(results.read_text().split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch", type=int, help="default: 64 on a GPU, 8 on a CPU")
    parser.add_argument("--steps", type=int, help="default: 150 on a GPU, 16 on a CPU")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--results", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.batch = options.batch or (64 if options.device == "cuda" else 8)
    options.steps = options.steps or (150 if options.device == "cuda" else 16)
    if options.results:
        train(options.device, options.batch, options.steps, options.results)
        return
    launchers = {
        "plain": [],
        "step level (check)": ["samebits", "check", "--keep", "../results", "--"],
        "op level (record)": ["samebits", "record", "-o", "trace", "--"],
    }
    rounds = [
        {name: measure(words, options) for name, words in launchers.items()} for _ in range(options.rounds)
    ]
    plain = min(times["plain"] for times in rounds)
    print(f"ResNet-50 on {options.device}, batch {options.batch}: the median step, in the best round")
    for name in launchers:
        times = sorted(each[name] for each in rounds)
        print(f"  {name:20}{times[0]:8.1f} ms  {times[0] / plain:.3f}x  (worst round {times[-1]:.1f})")


if __name__ == "__main__":
    main()
