"""Registers the kernels when TensorFlow starts, as only then are its devices and its thread count settled."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tensorflow.python.client import session
from tensorflow.python.eager import context
from tensorflow.python.framework import kernels, op_def_registry

from samebits import _kernels
from samebits._patches import Patches
from samebits.tensorflow import _threads

OPS = frozenset(_kernels.tensorflow_call_counts())

# A kernel's priority also outranks the choice of device, so ours would pull an op off a GPU. That is right
# only for those whose GPU kernel refuses to run in deterministic mode.
_BESIDE_A_GPU = frozenset({"CropAndResizeGradBoxes", "CropAndResizeGradImage", "ResizeNearestNeighborGrad"})

_lock = threading.Lock()
# TensorFlow cannot take a kernel back, so this outlasts disable().
_registered: set[str] = set()


def serves(op: str) -> bool:
    return op in _registered


def _arguments(op: str) -> object:
    definition = op_def_registry.get(op)
    return definition and (len(definition.input_arg), len(definition.output_arg))


def _onednn_names(op: str) -> Iterator[tuple[str, str]]:
    """What TensorFlow renames the op to for oneDNN, once it is on the CPU, and the label of its kernels."""
    for name in (f"_MklNative{op}", f"_Mkl{op}"):
        if _arguments(name) == _arguments(op):
            for label in {kernel.label for kernel in kernels.get_registered_kernels_for_op(name).kernel}:
                yield name, label


def _register(devices: Sequence[Any], threads: int) -> None:
    only_cpu = all(device.device_type in ("CPU", "XLA_CPU") for device in devices)
    with _lock:
        # TensorFlow too keeps the intra-op threads that it first started with.
        if _registered:
            return
        _kernels.set_tensorflow_threads(_threads.within_ops(threads))
        for op in sorted(OPS):
            own_name = [(op, "")] if only_cpu or op in _BESIDE_A_GPU else []
            for name, label in (*own_name, *_onednn_names(op)):
                _kernels.register_tensorflow_op(op, name, label)
                _registered.add(name)


def _register_for(eager: Any) -> None:
    _register(eager.get_visible_devices(), eager.intra_op_parallelism_threads)


def _start_context(stock: Callable[[Any], None], eager: Any) -> None:
    if not eager._initialized:
        _register_for(eager)
    stock(eager)


def _start_session(
    stock: Callable[..., None], owner: Any, target: Any = "", graph: Any = None, config: Any = None
) -> None:
    eager = context.context()
    if config is None:
        _register_for(eager)
    else:
        _register(eager.list_physical_devices(), getattr(config, "intra_op_parallelism_threads", 0))
    stock(owner, target, graph, config)


def install(patches: Patches) -> None:
    eager = context.context()
    if eager._initialized:
        _register_for(eager)
        eager.clear_kernel_cache()
    patches.wrap(context.Context, "ensure_initialized", _start_context)
    patches.wrap(session.BaseSession, "__init__", _start_session)
