"""Gives each child process a role, and the variables that make it join the run."""

from __future__ import annotations

import _thread
import functools
import os

from samebits import _frames, _launch, _roles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping
    from typing import Any

    from samebits._patches import Patches

RUN_VARIABLE = b"SAMEBITS_RUN"
_BOOT = os.fsencode(os.path.join(os.path.realpath(os.path.dirname(__file__)), "_boot"))
_PROCESS_ATTRIBUTE = "_samebits_role"

_environment_lock = _thread.RLock()
_forking: dict[int, bytes] = {}  # by thread, the role of the child that it is forking


def _variables_for_unnamed() -> dict[bytes, bytes]:
    """For children that start behind our back, as through os.system. They number themselves."""
    return _launch.variables(dict(os.environb), _BOOT, _roles.process.child("unnamed"), False)


def become(role: bytes) -> None:
    _roles.become(role)
    os.environb[RUN_VARIABLE] = _variables_for_unnamed()[RUN_VARIABLE]


def _before_fork() -> None:
    _forking[_thread.get_ident()] = _roles.next_started("fork")


def _after_fork_in_child() -> None:
    global _environment_lock
    _environment_lock = type(_environment_lock)()
    become(_forking[_thread.get_ident()])


def _start_with_own_environment(start: Callable[[], Any], role: bytes) -> Any:
    # Passing a copy of os.environ instead would drop what native code has set.
    with _environment_lock:
        present = dict(os.environb)
        changes = _launch.variables(present, _BOOT, role, True)
        changes = {name: value for name, value in changes.items() if present.get(name) != value}
        try:
            for name, value in changes.items():
                os.putenv(name, value)
            return start()
        finally:
            for name in changes:
                if name in os.environb:
                    os.putenv(name, os.environb[name])
                else:
                    os.unsetenv(name)


def _extended(environment: Mapping[Any, Any], role: bytes) -> dict[bytes, bytes]:
    present = {os.fsencode(name): os.fsencode(value) for name, value in environment.items()}
    return present | _launch.variables(present, _BOOT, role, True)


def _execute_child(
    stock: Callable[..., None],
    popen: object,
    args: Any,
    executable: object,
    preexec_fn: object,
    close_fds: bool,
    pass_fds: Iterable[int],
    cwd: object,
    env: Mapping[Any, Any] | None,
    *rest: object,
) -> None:
    # Counted by program, so that a compiler which runs only on a cold cache does not renumber workers.
    program = args[0] if isinstance(args, (list, tuple)) and args else ""
    name = os.path.basename(os.fsdecode(program)) if isinstance(program, (str, bytes, os.PathLike)) else ""
    role = _roles.next_started(
        "subprocess " + ("python" if name.startswith("python") else name.replace("\0", ""))
    )
    # A child may outlive the ledger's owner. Passing a descriptor also keeps Popen from using posix_spawn,
    # which would read os.environ and miss the child's role.
    pass_fds = (*pass_fds, *_launch.ledger_descriptors())
    start = functools.partial(stock, popen, args, executable, preexec_fn, close_fds, pass_fds, cwd)
    if env is None:
        _start_with_own_environment(lambda: start(None, *rest), role)
    else:
        start(_extended(env, role), *rest)


def _spawn(stock: Callable[..., int], *args: object, **kwargs: object) -> Any:
    # The caller tells a worker from multiprocessing's own helpers, which start on first need.
    role = _roles.next_started(f"spawn {_frames.site(_frames.caller())}")
    return _start_with_own_environment(lambda: stock(*args, **kwargs), role)


def _ask_fork_server(stock: Callable[..., None], popen: object, process: object) -> None:
    # The server forks in order of arrival, and for everyone. So the role travels in the pickled process.
    setattr(process, _PROCESS_ATTRIBUTE, _roles.next_started("forkserver"))
    stock(popen, process)


def _bootstrap(stock: Callable[..., int], process: object, *args: object, **kwargs: object) -> int:
    role = vars(process).pop(_PROCESS_ATTRIBUTE, None)
    if role is not None:
        become(role)
        _roles.renew_global_generators(_roles.process)
    return stock(process, *args, **kwargs)


def _export(patches: Patches) -> None:
    changes = _variables_for_unnamed()
    before = {name: os.environb.get(name) for name in changes} | {RUN_VARIABLE: None}
    os.environb.update(changes)

    def restore() -> None:
        for name, value in before.items():
            if name != RUN_VARIABLE and os.environb.get(name) != changes[name]:
                continue  # The script has set it since.
            if value is None:
                os.environb.pop(name, None)
            else:
                os.environb[name] = value

    patches.on_undo(restore)


def install(patches: Patches) -> None:
    _export(patches)
    os.register_at_fork(
        before=patches.while_active(_before_fork),
        after_in_child=patches.while_active(_after_fork_in_child),
    )
    patches.after_import(
        "subprocess", lambda module: patches.wrap(module.Popen, "_execute_child", _execute_child)
    )
    patches.after_import(
        "multiprocessing.util", lambda module: patches.wrap(module, "spawnv_passfds", _spawn)
    )
    patches.after_import(
        "multiprocessing.popen_forkserver",
        lambda module: patches.wrap(module.Popen, "__init__", _ask_fork_server),
    )
    patches.after_import(
        "multiprocessing.process", lambda module: patches.wrap(module.BaseProcess, "_bootstrap", _bootstrap)
    )
