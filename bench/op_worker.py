"""The process in which speed.py measures ops, so that a crash costs one case."""

from __future__ import annotations

import machine
import ops
import scaling
import startup
import tiny
import torch
import train
from cases import CASES, MORE_CASES, TINY_CASES
from results import Row
from workers import serve


def case_names() -> dict[str, list[str]]:
    return {
        "ops": list(CASES),
        "more": list(MORE_CASES),
        "tiny": list(TINY_CASES),
        "scaling": list(scaling.CASES),
        "models": list(train.TASKS),
        "startup": list(startup.SCRIPTS),
    }


def machines() -> dict[str, str]:
    return {device: machine.describe(device) for device in machine.devices()}


def measure(part: str, device: str, name: str, skip_deterministic: str | None) -> Row:
    if part == "tiny":
        return tiny.measure(name, device)
    if part == "scaling":
        return scaling.measure(name, device)
    row = ops.measure(name, device, skip_deterministic)
    if device == "cuda":
        torch.cuda.synchronize()  # raises if a noted failure has broken the device
    return row


if __name__ == "__main__":
    serve(case_names, machines, measure)
