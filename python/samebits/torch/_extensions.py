"""Names loaded libraries with CUDA kernels of their own, in a process that uses the GPU."""

from __future__ import annotations

import atexit
import os
from collections.abc import Callable
from typing import Any

import torch

from samebits import _launch, _notes
from samebits._patches import Patches

_libraries_examined = 0


def name_new_extensions() -> None:
    global _libraries_examined
    if _libraries_examined != (loaded := _launch.libraries_loaded()):
        _libraries_examined = loaded
        for path in _launch.cuda_extensions(os.fsencode(os.path.dirname(torch.__file__))):
            _notes.note("extension", path)


def _look_if_on_gpu() -> None:
    if torch.cuda.is_initialized():
        name_new_extensions()


def _run_backward(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    _look_if_on_gpu()
    return stock(*args, **kwargs)


def install(patches: Patches) -> None:
    # Extensions load at any time, often at their first use.
    torch.cuda._lazy_call(patches.while_active(name_new_extensions))
    patches.wrap(torch.autograd, "_engine_run_backward", _run_backward)
    atexit.register(_look_if_on_gpu)
    patches.on_undo(lambda: atexit.unregister(_look_if_on_gpu))
