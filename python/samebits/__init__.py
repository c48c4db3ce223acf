"""Makes deep-learning training repeat bit for bit.

Call `enable()` first thing in a script, or start the script with `samebits run`.

PYTEST_DONT_REWRITE, or pytest would warn under `samebits run` that a plugin's package was imported first.
"""

from __future__ import annotations

from samebits import _launch
from samebits._run import disable, enable

# Importing typing would double the cost of the start-up hook, here and in the modules that it loads.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from samebits import ops
    from samebits._calls import kernel_calls
    from samebits._digest import digest
    from samebits._state import load_state_dict, state_dict

__all__ = ["digest", "disable", "enable", "kernel_calls", "load_state_dict", "ops", "state_dict"]
__version__ = _launch.version()

_LOADED_ON_USE = {
    "digest": "samebits._digest",
    "kernel_calls": "samebits._calls",
    "load_state_dict": "samebits._state",
    "state_dict": "samebits._state",
}


def __getattr__(name: str) -> object:
    if name == "ops":
        return __import__("samebits.ops", fromlist=[name])
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'samebits' has no attribute {name!r}")
    return getattr(__import__(_LOADED_ON_USE[name], fromlist=[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
