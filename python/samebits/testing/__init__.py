"""`samebits check` as an assertion, for pytest, unittest or a script."""

from __future__ import annotations

import functools
import inspect
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

__all__ = ["assert_repeats"]

_Word = str | os.PathLike[str]
_SAME, _DIFFERS = 0, 1


def assert_repeats(
    target: Callable[[], object] | Sequence[_Word],
    *,
    fix: bool = False,
    seed: int | None = None,
    steps: int | None = None,
    runs: int | None = None,
    timeout: float | None = None,
    keep: Iterable[_Word] | _Word = (),
    in_place: bool = False,
    cwd: _Word | None = None,
    env: Mapping[str, str] | None = None,
) -> None:
    """Runs `target` in new processes, and raises AssertionError with the report if the runs differ.

    `target` is a command, as a list of words, or a function at the top level of a file, whose result is
    compared too. Give it arguments with `functools.partial`. The options are those of `samebits check`;
    `cwd` is the working folder, and `env` holds further variables. Trouble, such as a crash, is a
    RuntimeError.
    """
    __tracebackhide__ = True
    values = {"--seed": seed, "--steps": steps, "--runs": runs, "--timeout": timeout}
    flags = [f"{flag}={value}" for flag, value in values.items() if value is not None]
    flags += [flag for flag, is_on in {"--fix": fix, "--in-place": in_place}.items() if is_on]
    flags += [
        f"--keep={os.fspath(path)}" for path in ([keep] if isinstance(keep, (str, os.PathLike)) else keep)
    ]
    if isinstance(target, (str, os.PathLike)):
        raise TypeError("give the command as a list of words, such as [sys.executable, 'train.py']")
    # tox pins one hash seed for a whole session, and that would hide the order of a set.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONHASHSEED"}
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder:
        if callable(target):
            command: Sequence[_Word] = _command_that_calls(target, Path(folder, "arguments"))
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        else:
            command = target
        status, report, news = _check([*flags, "--", *command], cwd, {**environment, **(env or {})})
    if report and news:
        print(news, file=sys.stderr)
    if status == _DIFFERS:
        is_curable = not fix and "samebits run --" in report
        raise AssertionError(
            report + ("\nIn a test, fix=True stands for samebits run." if is_curable else "")
        )
    if status != _SAME:
        raise RuntimeError(report or news or f"samebits check ended with status {status}")
    print(report)


def _command_that_calls(function: Callable[..., object], arguments: Path) -> list[str]:
    __tracebackhide__ = True
    extra = []
    if isinstance(function, functools.partial):
        arguments.write_bytes(pickle.dumps((function.args, function.keywords)))
        function, extra = function.func, [str(arguments)]
    module = inspect.getmodule(function)
    name, file = getattr(function, "__name__", ""), getattr(module, "__file__", None)
    if module is None or not file or getattr(module, name, None) is not function:
        raise TypeError(
            f"a new process cannot find {function!r}: define it at the top level of a file, and give it "
            "arguments with functools.partial"
        )
    return [sys.executable, "-m", __name__, os.path.abspath(file), module.__name__, name, *extra]


def _find_command() -> str:
    """The one that was installed with this package comes first: an environment may not be activated."""
    folders = [str(parent / "bin") for parent in Path(__file__).parents[2:6]]
    command = shutil.which("samebits", path=os.pathsep.join([*folders, *os.get_exec_path()]))
    if not command:
        raise RuntimeError("cannot find the samebits command: put its folder on PATH")
    return command


def _check(words: list[_Word], cwd: _Word | None, environment: dict[str, str]) -> tuple[int, str, str]:
    with subprocess.Popen(
        [_find_command(), "check", *words],
        cwd=cwd,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as process:
        try:
            report, news = process.communicate()
        except BaseException:
            # Not killed, so that the files are back before the next test starts.
            process.terminate()
            process.communicate()
            raise
    return process.returncode, report.rstrip(), news.rstrip()
