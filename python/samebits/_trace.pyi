"""The C side of a recording. docs/trace-format.md gives the numbers of kinds and endings."""

from collections.abc import Callable
from typing import Any

from samebits._roles import Role

# As in src/trace/format.h.
OP_BACKWARD: int
OP_ALLOCATES: int
OP_IMPORTS: int
OP_CUSTOM: int
OP_COMPILED: int
OP_OPENS: int
OP_OPENED: int
OP_WITHIN: int
OP_COLLECTIVE: int
OP_REDUCES: int
OP_OF_DDP: int

def start(
    encoded: bytes,
    current_role: Callable[[], Role],
    absolute_path: Callable[[str], str],
    on_failure: Callable[[str], None],
    /,
) -> tuple[bool, bool, int | None]:
    """Whether ops are traced, whether there are pins, and the byte for fresh memory."""

def begin_process(rank: int, /) -> None:
    """With -1, the rank is what a launcher's variables say, if they do."""

def join_group(role: bytes, rank: int, rank_count: int, must_end: bool, /) -> None:
    """`role` is the process's from now on. The rank and the count are -1 and 0 until they are known."""

def settle() -> None:
    """Waits for the GPU, and writes everything out."""

def end_process(ending: int, status: int, /) -> None: ...
def end_at_exit(failure_counts: bool, /) -> None:
    """Records nothing more until the process exits, and then how it did."""

def has_reached_limit(step: int, /) -> bool:
    """In the running lane."""

def fill_heap(is_on: bool, /) -> None: ...
def text(text: str, /) -> int: ...
def place(file: str, line: int, inner_file: str, inner_line: int, module: str, /) -> int: ...
def note(
    kind: str, subject: str, file: str, line: int, value: bytes | None, run_cures: bool, is_risk: bool, /
) -> None: ...
def fact(name: str, value: str, /) -> None: ...
def is_pinned(kind: str, file: str, line: int, /) -> bool: ...
def clock_start() -> float:
    """Where a pinned clock starts, in seconds since 1970."""

def earlier_runs() -> tuple[int, int]:
    """When the check and this run began, in nanoseconds since 1970; zeros outside a check."""

def bind_framework(
    tensor_type: type,
    parameter_type: type,
    export: Callable[[Any], object],
    parts: Callable[[Any], list[Any] | None],
    storage: Callable[[Any], object],
    offset: Callable[[Any], object],
    stream: Callable[[int], int] | None,
    threads: Callable[[], int],
    /,
) -> None:
    """`parts` gives the plain tensors that another is made of, or None if it cannot be read."""

def digest(tensors: object, /) -> bytes:
    """Of tensors in the CPU's memory."""

def begin_op(
    plan: tuple[int, bytes, dict[str, int], int],
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None,
    place: int,
    flags: int,
    /,
) -> object:
    """A plan is the op's name, its use of each positional and keyword argument, and a bit for each result
    that is a workspace. It reads (r), updates (w), overwrites (o), resizes (s) or ignores (-) a tensor.
    """

def end_op(op: object, result: object, generator: bytes | None = None, /) -> None: ...
def end_collective(op: object, result: object, meeting: str, members: int, is_under_way: bool, /) -> None:
    """`meeting` is the same in each member's call, and in no other."""

def checkpoint(role: bytes | None, kind: int, step: int, which: str, place: int, tensors: object, /) -> None:
    """`which` tells it from others of its kind, role and step."""

def snapshot(capsule: object, /) -> bytes:
    """The digest and description of a DLPack tensor on the CPU. None stands for one that cannot be read."""

def snapshot_array(content: Any, dtype: str, item_size: int, shape: tuple[int, ...], gpu: int, /) -> bytes:
    """The same, from the bytes of a row-major array. `gpu` is the one that it was copied from, or -1."""

def snapshot_op(
    call: tuple[int, str, int, int, bool],
    inputs: bytes,
    outputs: bytes,
    is_unordered: bool,
    number: int = 0,
    /,
) -> bytes:
    """A call is the op's name, all that decides its result but its inputs, its place, its flags, and whether
    it draws. The inputs and the outputs are snapshots, joined. `number` counts the calls at its line.

    Returns the outputs, signed: as inputs, they lead to this op even if another gave the same bits.
    """

def snapshot_checkpoint(
    role: bytes | None, kind: int, step: int, which: str, place: int, values: bytes, /
) -> None: ...
def register_tap() -> None: ...
def take_tapped() -> list[tuple[int, bytes, bytes]]:
    """The site, inputs and outputs of each tap that has run since the last call."""

def racy_op(name: str, /) -> tuple[bool, bool] | None:
    """Whether it races on the CPU too, and whether `run` cures it."""
