from collections.abc import Callable
from typing import Any

def call(
    op: str,
    export: Callable[[Any], object],
    tensors: tuple[Any, ...],
    integers: tuple[int, ...],
    reals: tuple[float, ...],
    threads: int,
    /,
) -> None:
    """Runs an op. `export` makes a tensor's DLPack capsule.

    A call on a GPU finds its own scratch memory, and waits for the result.

    ValueError, NotImplementedError and IndexError mean that the op refused, and wrote nothing.
    """

def call_counts() -> dict[str, dict[str, int]]: ...
def take_largest_workspace() -> int:
    """The most bytes that any op has asked for since the last call of this."""

def digest_text(digest: bytes, /) -> str: ...
def chain_digests(*digests: bytes) -> bytes: ...
def connect_torch(export: Callable[[Any], object], exchange_api: object, /) -> None:
    """Takes PyTorch's two ways to describe a tensor: by a DLPack capsule, and by DLPack's C functions."""

def call_in_torch(
    op: str,
    tensors: tuple[Any, ...],
    integers: tuple[int, ...],
    reals: tuple[float, ...],
    blame: str | None,
    /,
) -> str | None:
    """As `call`, with PyTorch's threads, stream and memory. `blame` names the op's status word on a GPU.

    If an earlier op has met a bad index there, this returns that op's name, and runs nothing.
    """

WORTH_HUGE_PAGES: int

def wish_for_huge_pages(address: int, size: int, /) -> None: ...
def take_bad_index() -> str | None:
    """The name of an op whose status word is set, which clears it."""

def take_indexing_devices() -> list[tuple[int, int]]:
    """The GPUs that have been given an op with a status word since the last such question, and its stream."""

def torch_op_names() -> list[str]:
    """The aten ops whose overrides are written in C."""

def register_torch_op(name: str, dispatch_key: str, /) -> object: ...
def unregister_torch_op(registration: object, /) -> None: ...
def fail_at_exit() -> None:
    """Makes the exit status 1, once Python has shut down in full."""

def tensorflow_call_counts() -> dict[str, int]:
    """By the name of each TensorFlow op that we have a kernel for."""

def register_tensorflow_op(kernel: str, op: str, label: str, /) -> None:
    """Has one of those kernels serve `op`, for good. A second registration would make the op ambiguous."""

def set_tensorflow_threads(count: int, /) -> None: ...
def xla_scatter_handlers() -> dict[str, object]:
    """A capsule for each of XLA's platforms."""
