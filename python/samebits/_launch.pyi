"""The C side of a run. A role is 16 opaque bytes that say who draws."""

def join(encoded_run: bytes, script: bytes, /) -> bytes:
    """Takes on an inherited run, and returns this process's role."""

def begin(seed: str | None, warn_only: bool, keep_listing_order: bool, keep_worker_streams: bool, /) -> str:
    """Begins a run, or changes the inherited one. Returns what to announce, which may be nothing."""

def settings() -> tuple[int, bool, bool]:
    """The thread count (0 if none was given), warn_only and keep_listing_order."""

def variables(present: dict[bytes, bytes], boot: bytes, role: bytes, named: bool, /) -> dict[bytes, bytes]:
    """What to set in an environment so that its Pythons join the run."""

def ledger_descriptors() -> tuple[int, ...]:
    """What a child needs to number itself after this process is gone: one descriptor, or none."""

def only_observes() -> bool:
    """Whether the run is a traced one that is to change nothing."""

def has_derived_hash_seed() -> bool:
    """Whether PYTHONHASHSEED is the run's, and not the user's."""

def own_task() -> tuple[int, int]:
    """This process's number and their count, by a launcher's or a scheduler's variables; or 0 and 1."""

def keeps_worker_streams() -> bool: ...
def seed() -> int: ...
def numerics_version() -> int: ...
def started_with_hash_seed() -> bool: ...
def version() -> str: ...
def first_process_role() -> bytes: ...
def child_role(parent: bytes, name: bytes, ordinal: int, /) -> bytes: ...
def absorb(role: bytes, data: bytes, /) -> bytes: ...
def start_torch_twister(state: bytearray, key: bytes, /) -> None: ...
def start_numpy_twister(address: int, key: bytes, last_key: bytes, /) -> bool:
    """Whether it was still as `last_key` had left it. See src/launch/twister.h."""

def entropy(role: bytes, bits: int, /) -> int: ...
def twister_has_own_seed(state: tuple[int, ...], /) -> bool: ...
def is_own_seed(seed: int, /) -> bool: ...
def listing_order(names: tuple[bytes, ...], /) -> list[int]:
    """The positions of the names, in the order in which to list them."""

def note(name: str, /, *details: str) -> str: ...
def plain(text: bytes, /) -> str:
    """One line that cannot drive a terminal."""

def is_news(message: str, /) -> bool:
    """True for the first process of the run that asks."""

def refusal(op: str, at: str | None, /) -> str: ...
def alerted_op(message: bytes, /) -> str | None:
    """The op that this is PyTorch's alert about, if it is one."""

def racy_calls() -> list[tuple[str, str, str, str, bool, bool, bool, bool]]:
    """The rows of src/diagnose/racy_calls.c, as `samebits.torch.tracing.risks.RacyCall` names them."""

def noted_libraries() -> list[tuple[str, str, str]]:
    """For each module whose import earns a note: its name, the note's name and the note's detail."""

def seeds_private_generator(module: bytes, is_users: bool, /) -> bool: ...
def support(framework: str, version: str, /) -> tuple[int, str, str, str]:
    """-1, 0 or 1 for too old, supported or newer; then its title, and its oldest and newest versions."""

def start_fresh_keys() -> None:
    """See src/bind/tensorflow/fresh_keys.h."""

def host_ops() -> list[tuple[str, str]]:
    """The rows of src/launch/tensorflow_ops.c: ops, separated by spaces, and when they go to the host."""

def tensorflow_alert(message: bytes, /) -> tuple[str, str] | None:
    """For an error of TensorFlow's deterministic mode: the obstacle, and the node if it names one."""

def tensorflow_refusal(obstacle: str, op: str, at: str | None, can_pass: bool, /) -> str: ...
def held_xla_flags() -> list[tuple[str, bool | str]]: ...
def overruled_xla_flags(flags: bytes, /) -> str:
    """Those of the flags, written as in XLA_FLAGS, that ask for another value than is held."""

def installer_lists(folder: bytes, file: bytes, /) -> bool: ...
def libraries_loaded() -> int: ...
def cuda_extensions(framework_folder: bytes, /) -> list[str]: ...
def set_type_attribute(owner: type, name: str, value: object, /) -> None: ...
