"""One run of a function for `assert_repeats`: FILE MODULE FUNCTION [FILE-OF-PICKLED-ARGUMENTS]."""

from __future__ import annotations

import importlib
import importlib.util
import pickle
import sys
from pathlib import Path
from types import ModuleType

from samebits.testing import _result


def _load(file: str, name: str) -> ModuleType:
    try:
        found = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        found = None
    if found and found.origin and Path(found.origin).resolve() == Path(file).resolve():
        return importlib.import_module(name)
    # A script, or a test file under pytest's --import-mode=importlib.
    spec = importlib.util.spec_from_file_location("__mp_main__" if name == "__main__" else name, file)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot load {file}")
    module = sys.modules[name] = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _main(file: str, module: str, name: str, arguments: str = "") -> None:
    function = getattr(_load(file, module), name)
    args, keywords = pickle.loads(Path(arguments).read_bytes()) if arguments else ((), {})
    _result.record(function(*args, **keywords))


if __name__ == "__main__":
    _main(*sys.argv[1:])
