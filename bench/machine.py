"""What a device is, and how fast it copies."""

from __future__ import annotations

import functools
import hashlib
import platform
import re
from pathlib import Path

import torch
from clocks import milliseconds

import samebits


def devices() -> list[str]:
    return ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]


def build() -> str:
    """A digest of the installed package, so that figures of two builds never share a table."""
    files = sorted(
        path for path in Path(samebits.__file__).parent.rglob("*") if path.suffix in (".py", ".so")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in files if path.exists())).hexdigest()[:8]


def describe(device: str) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{model[1] if model else platform.machine()}, {torch.get_num_threads()} threads"
    name = torch.cuda.get_device_name() if device == "cuda" else processor
    return f"{name}; PyTorch {torch.__version__}; samebits build {build()}"


@functools.cache
def copy_bytes_per_millisecond(device: str) -> float:
    source = torch.ones(2**28 if device == "cuda" else 2**26, device=device)
    target = torch.zeros_like(source)
    target.copy_(source)
    return 2 * source.nbytes / milliseconds(lambda: target.copy_(source), device, seconds=0.3)
