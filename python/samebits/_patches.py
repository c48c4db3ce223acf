"""Changes to other modules, made so that they can all be undone."""

from __future__ import annotations

import functools

from samebits import _launch
from samebits._imports import ImportWatcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Patches:
    def __init__(self) -> None:
        self.active = True
        self._undo_steps: list[Callable[[], object]] = []
        self._imports = ImportWatcher()
        self.on_undo(self._imports.stop)

    def on_undo(self, step: Callable[[], object]) -> None:
        self._undo_steps.append(step)

    def replace(self, owner: object, name: str, value: object) -> None:
        original = vars(owner)[name]
        setattr(owner, name, value)

        def restore() -> None:
            # What someone has put on top of ours stays; ours then only passes calls on.
            if vars(owner).get(name) is value:
                setattr(owner, name, original)

        self.on_undo(restore)

    def remove_item(self, table: dict[Any, Any], key: object) -> None:
        """The undo also takes out whatever has been put in its place."""
        original = {key: table.pop(key)} if key in table else {}

        def restore() -> None:
            table.pop(key, None)
            table.update(original)

        self.on_undo(restore)

    def wrapped(self, stock: Callable[..., Any], around: Callable[..., Any]) -> Callable[..., Any]:
        """A function that calls `around(stock, ...)`, or after the undo just `stock(...)`."""

        @functools.wraps(stock)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return around(stock, *args, **kwargs) if self.active else stock(*args, **kwargs)

        return wrapper

    def wrap(self, owner: object, name: str, around: Callable[..., Any]) -> None:
        self.replace(owner, name, self.wrapped(getattr(owner, name), around))

    def wrap_static(self, owner: type, name: str, around: Callable[..., Any]) -> None:
        self.replace(owner, name, staticmethod(self.wrapped(getattr(owner, name), around)))

    def wrap_setter(self, owner: type, name: str, around: Callable[..., Any]) -> None:
        stock = vars(owner)[name]
        self.replace(owner, name, stock.setter(self.wrapped(stock.fset, around)))

    def wrap_exported(self, home: object, name: str, around: Callable[..., Any], *, by: object) -> None:
        """For a function that a package offers too: it stays one object, or it could not be pickled."""
        self.wrap(home, name, around)
        self.replace(by, name, getattr(home, name))

    def wrap_native(self, owner: type, name: str, around: Callable[..., Any], *, module: str) -> None:
        """For a method of a type that refuses setattr. Pickle looks for it in `module`."""
        stock = vars(owner)[name]
        wrapper = self.wrapped(stock, around)
        wrapper.__module__ = module
        _launch.set_type_attribute(owner, name, wrapper)

        def restore() -> None:
            if vars(owner)[name] is wrapper:
                _launch.set_type_attribute(owner, name, stock)

        self.on_undo(restore)

    def while_active(self, action: Callable[[], object]) -> Callable[[], object]:
        """For callbacks that cannot be taken back."""
        return lambda: self.active and action()

    def after_import(self, name: str, patch: Callable[[Any], object]) -> None:
        """Calls `patch(module)` as soon as the module is imported, which may be now."""
        self._imports.watch(name, patch)

    def undo(self) -> None:
        self.active = False
        while self._undo_steps:
            self._undo_steps.pop()()
