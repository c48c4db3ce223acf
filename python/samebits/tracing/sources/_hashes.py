"""What an object's hash depends on, and a name for the object that is the same in every run.

None of the program's own code is run for that: no __repr__, __getattr__, or __class__ of a proxy.
"""

from __future__ import annotations

import contextlib
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

# In rising order of trouble.
CONSTANT, HASH_SEED, ADDRESS = range(3)

_DEPTH = 6
_NUMBERS = (int, float, complex)
_PLAIN = (str, bytes, *_NUMBERS)
_HASHED_AS_TEXT = ("pathlib", "datetime", "enum")
_HASHED_AS_NUMBER = ("numpy", "fractions", "decimal", "uuid")
_NONE_HAS_FIXED_HASH = hash(None) != object.__hash__(None)


def _hashing_class(kind: type) -> Any:
    return next(base for base in kind.__mro__ if "__hash__" in vars(base))


def _hashing_package(kind: type) -> str:
    return str(_hashing_class(kind).__module__).partition(".")[0]


def _members(item: Any) -> Iterable[Any]:
    return tuple.__iter__(item) if issubclass(type(item), tuple) else frozenset.__iter__(item)


def _attributes(item: object) -> dict[str, Any]:
    with contextlib.suppress(AttributeError):
        return dict(object.__getattribute__(item, "__dict__"))
    found = {}
    for base in type(item).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, types.MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(item)
    return found


def dependence(item: Any, depth: int = _DEPTH) -> int:
    kind = type(item)
    if issubclass(kind, (str, bytes)):
        return HASH_SEED
    if item is None:
        return CONSTANT if _NONE_HAS_FIXED_HASH else ADDRESS
    if issubclass(kind, _NUMBERS):
        return CONSTANT
    if depth == 0:
        return ADDRESS
    if issubclass(kind, (tuple, frozenset)):
        return dependence_of_all(_members(item), depth - 1)
    package = _hashing_package(kind)
    if package in _HASHED_AS_TEXT:
        return HASH_SEED
    if package in _HASHED_AS_NUMBER:
        return CONSTANT
    if package in ("builtins", "torch"):
        return ADDRESS
    # A class's own hash, such as a dataclass's, is taken to be made of its hashable attributes.
    parts = [part for part in _attributes(item).values() if type(part).__hash__ is not None]
    return dependence_of_all(parts, depth - 1) if parts else ADDRESS


def dependence_of_all(items: Iterable[Any], depth: int = _DEPTH) -> int:
    return max((dependence(item, depth) for item in items), default=CONSTANT)


def stable_name(item: Any, depth: int = _DEPTH) -> str:
    """Objects that are hashed by address, and that have no plain attributes to tell them apart, tie."""
    kind = type(item)
    if issubclass(kind, int):
        return int.__format__(item, "020x")
    if issubclass(kind, _PLAIN):
        return next(base for base in _PLAIN if issubclass(kind, base)).__repr__(item)
    if item is None or depth == 0 or kind.__hash__ is None:
        return ""
    if issubclass(kind, (tuple, frozenset)):
        parts = [stable_name(part, depth - 1) for part in _members(item)]
        return f"({','.join(parts if issubclass(kind, tuple) else sorted(parts))})"
    if issubclass(kind, (type, types.FunctionType)):
        return str(item.__qualname__)
    package = _hashing_package(kind)
    if package == "enum":
        return str(item._name_)
    if package in _HASHED_AS_TEXT or package in _HASHED_AS_NUMBER:
        return str(_hashing_class(kind).__repr__(item))
    if package == "torch":
        with contextlib.suppress(AttributeError, RuntimeError):  # A lazy module's parameter has none yet.
            return str(item.shape)
        return ""
    # Objects often link to many others, so only the nearest are named.
    values = _attributes(item).values()
    return " ".join([kind.__name__, *(stable_name(value, min(depth - 1, 2)) for value in values)])
