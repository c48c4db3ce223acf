"""The start-up hook: `samebits run` puts this folder first on PYTHONPATH.

Every Python that the command starts imports this, so it keeps to syntax that Python 2 can read.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _import_samebits():
    # type: () -> None
    """From beside this file, as the interpreter may have no samebits of its own."""
    if sys.version_info < (3, 10) or "t" in sys.abiflags:
        raise ImportError("it needs Python 3.10 or later, with the GIL")
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("samebits", [os.path.dirname(os.path.dirname(_FOLDER))])
    if spec is None or spec.loader is None:
        raise ImportError("the package is missing")
    package = sys.modules["samebits"] = type(sys)("samebits")
    vars(package).update(__spec__=spec, __loader__=spec.loader, __package__=spec.name, __file__=spec.origin)
    vars(package).update(__path__=spec.submodule_search_locations)
    try:
        spec.loader.exec_module(package)
    except ImportError:
        del sys.modules["samebits"]
        raise


def _join_run():
    # type: () -> None
    try:
        if "samebits" not in sys.modules:
            _import_samebits()
    except ImportError as error:
        # Without the package, repr is the way to keep a path from driving the terminal.
        line = repr(sys.executable + " is not covered: " + str(error))[1:-1]
        sys.stderr.write("samebits: " + line + "\n")
    else:
        sys.modules["samebits._run"].join()


def _run_hidden_sitecustomize():
    # type: () -> None
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        sys.modules["sitecustomize"] = this
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
if os.environ.get("SAMEBITS_RUN"):
    _join_run()
_run_hidden_sitecustomize()
