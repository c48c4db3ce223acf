"""Who is calling: the user's code, an installed library, or Python's own."""

from __future__ import annotations

import os
import sys

from samebits import _launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_listed_by_an_installer: dict[str, bool] = {}


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def package_of(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


def _file_of(frame: FrameType) -> str:
    # The module's, since generated code such as a dataclass's __init__ has no file of its own.
    return str(frame.f_globals.get("__file__") or frame.f_code.co_filename)


def _is_installed(file: str) -> bool:
    if "/site-packages/" in file or "/dist-packages/" in file:
        return True
    if file not in _listed_by_an_installer:
        folders = [each.rstrip("/") + "/" for each in sys.path if isinstance(each, str)]
        _listed_by_an_installer[file] = any(
            _launch.installer_lists(os.fsencode(folder), os.fsencode(printable(file[len(folder) :])))
            for folder in folders
            if file.startswith(folder)
        )
    return _listed_by_an_installer[file]


def is_installed(frame: FrameType) -> bool:
    return _is_installed(_file_of(frame))


def is_library_file(file: str) -> bool:
    """For a frame of which only the code is left, as is the next function."""
    return _is_installed(file) and not file.startswith(_OWN_FOLDER)


def is_users_file(file: str) -> bool:
    return not (_is_installed(file) or file.startswith((_STANDARD_LIBRARY, _OWN_FOLDER, "<frozen")))


def _is_pythons(frame: FrameType) -> bool:
    return _file_of(frame).startswith((_STANDARD_LIBRARY, "<frozen")) and not is_installed(frame)


def is_users(frame: FrameType) -> bool:
    return not (is_installed(frame) or _is_pythons(frame) or package_of(frame) in ("samebits", "torch"))


def callers(innermost: FrameType | None = None) -> Iterator[FrameType]:
    """The stack from the innermost frame outwards, without samebits's own frames."""
    frame: FrameType | None = innermost or sys._getframe(1)
    while frame is not None:
        if package_of(frame) != "samebits":
            yield frame
        frame = frame.f_back


def caller(*passing_over: str, innermost: FrameType | None = None) -> FrameType | None:
    """The innermost frame outside the given packages."""
    return next((frame for frame in callers(innermost) if package_of(frame) not in passing_over), None)


def site(frame: FrameType | None) -> str:
    """Names a function without its path or line, so that moving or reformatting a script changes nothing."""
    # A spawned process has another name for the script.
    return f"{module_of(frame).replace('__mp_main__', '__main__')} {frame.f_code.co_name}" if frame else ""


def starting_site() -> str:
    """The function that asked Python's own library for a thread, a task or a process."""
    return site(next((frame for frame in callers() if not _is_pythons(frame)), None))


def place(frame: FrameType) -> str:
    return printable(f"{frame.f_code.co_filename}:{frame.f_lineno}")


def quoted(file: str, line: int) -> str:
    """A place, and its source."""
    import linecache

    return printable(f"{file}:{line}   {linecache.getline(file, line).strip()}".rstrip())


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "")


def blamed(innermost: FrameType | None = None) -> FrameType | None:
    """The user's innermost frame or, where the whole program is installed, the one that called PyTorch."""
    return next(filter(is_users, callers(innermost)), None) or caller(
        "torch", "contextlib", innermost=innermost
    )
