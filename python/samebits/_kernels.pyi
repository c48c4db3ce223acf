from collections.abc import Callable
from typing import Any

def call(
    op: str,
    export: Callable[[Any], object],
    tensors: tuple[Any, ...],
    integers: tuple[int, ...],
    reals: tuple[float, ...],
    threads: int,
    stream: int = 0,
    status_word: int = 0,
    allocate: Callable[[int], Any] | None = None,
    /,
) -> None:
    """Runs an op. `export` makes a tensor's DLPack capsule, and `allocate` a tensor of so many bytes.

    Without `allocate`, a call on a GPU finds its own scratch memory, and waits for the result.

    ValueError, NotImplementedError and IndexError mean that the op refused, and wrote nothing.
    """

def call_counts() -> dict[str, dict[str, int]]: ...
def take_largest_workspace() -> int:
    """The most bytes that any op has asked for since the last call of this."""

def digest_text(digest: bytes, /) -> str: ...
def chain_digests(*digests: bytes) -> bytes: ...
def torch_op_names() -> list[str]:
    """The aten ops whose overrides are written in C."""

def register_torch_ops(dispatch_key: str, /) -> object: ...
def unregister_torch_ops(registration: object, /) -> None: ...
def fail_at_exit() -> None:
    """Makes the exit status 1, once Python has shut down in full."""

def tensorflow_call_counts() -> dict[str, int]:
    """By the name of each TensorFlow op that we have a kernel for."""

def register_tensorflow_op(kernel: str, op: str, label: str, /) -> None:
    """Has one of those kernels serve `op`, for good. A second registration would make the op ambiguous."""

def set_tensorflow_threads(count: int, /) -> None: ...
def xla_scatter_handlers() -> dict[str, object]:
    """A capsule for each of XLA's platforms."""
