"""What a process ran on, so that traces from two machines can be told apart."""

from __future__ import annotations

import os
from collections.abc import Iterator

import torch

from samebits.tracing import machine

# Only these: any other variable may hold a secret.
_VARIABLES = ("ATEN_CPU_CAPABILITY", "MKL_CBWR", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA")
_GPU_VARIABLES = ("CUBLAS_WORKSPACE_CONFIG", "NVIDIA_TF32_OVERRIDE", "NCCL_ALGO", "NCCL_PROTO")


def _facts() -> Iterator[tuple[str, object]]:
    yield "threads", torch.get_num_threads()
    yield "PyTorch", torch.__version__
    yield from machine.facts()
    yield "vector instructions", torch.backends.cpu.get_cpu_capability()
    yield "deterministic mode", "on" if torch.are_deterministic_algorithms_enabled() else "off"
    uses_gpu = torch.cuda.is_initialized()
    yield "GPU", torch.cuda.get_device_name() if uses_gpu else "none"
    if uses_gpu:
        yield "cuDNN", torch.backends.cudnn.version()
    for name in _VARIABLES + (_GPU_VARIABLES if uses_gpu else ()):
        yield name, os.environ.get(name, "unset")


record = machine.recorder_of(_facts)
