"""Runs code right after a module's import, so that nothing has to be imported early."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class _ReportingLoader:
    def __init__(self, loader: Any, report: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._report = report

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._report(module)


class ImportWatcher:
    def __init__(self) -> None:
        self._callbacks: dict[str, list[Callable[[Any], object]]] = {}
        sys.meta_path.insert(0, self)

    def watch(self, name: str, callback: Callable[[Any], object]) -> None:
        if sys.modules.get(name) is not None:
            callback(sys.modules[name])
        else:
            self._callbacks.setdefault(name, []).append(callback)

    def stop(self) -> None:
        self._callbacks.clear()
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._callbacks:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    loader: Any = _ReportingLoader(spec.loader, lambda module: self._report(name, module))
                    spec.loader = loader
                return spec
        return None

    def _report(self, name: str, module: ModuleType) -> None:
        # A callback that raises fails the import, and stays in place for the next try.
        for callback in self._callbacks.get(name, []):
            callback(sys.modules.get(name, module))
        self._callbacks.pop(name, None)
