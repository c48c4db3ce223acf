"""What an object's hash depends on, and a name for the object that is the same in every run."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

# In rising order of trouble.
CONSTANT, HASH_SEED, ADDRESS = range(3)

_NUMBERS = (int, float, complex)
_PLAIN = (str, bytes, *_NUMBERS)
_HASHED_AS_TEXT = ("pathlib", "datetime", "enum")
_HASHED_AS_NUMBER = ("numpy", "fractions", "decimal", "uuid")
_NONE_HAS_FIXED_HASH = hash(None) != object.__hash__(None)


def _hashing_package(item: object) -> str:
    owner = next(base for base in type(item).__mro__ if "__hash__" in vars(base))
    return str(owner.__module__).partition(".")[0]


def _attributes(item: object) -> dict[str, Any]:
    slots = getattr(type(item), "__slots__", ())
    return getattr(item, "__dict__", None) or {name: getattr(item, name, None) for name in slots}


def dependence(item: Any, depth: int = 4) -> int:
    if isinstance(item, (str, bytes)):
        return HASH_SEED
    if item is None:
        return CONSTANT if _NONE_HAS_FIXED_HASH else ADDRESS
    if isinstance(item, _NUMBERS):
        return CONSTANT
    if isinstance(item, (tuple, frozenset)):
        return dependence_of_all(item, depth)
    package = _hashing_package(item)
    if package in _HASHED_AS_TEXT:
        return HASH_SEED
    if package in _HASHED_AS_NUMBER:
        return CONSTANT
    if package in ("builtins", "torch") or depth == 0:
        return ADDRESS
    # A class's own hash, such as a dataclass's, is taken to be made of its hashable attributes.
    parts = [part for part in _attributes(item).values() if type(part).__hash__ is not None]
    return dependence_of_all(parts, depth - 1) if parts else ADDRESS


def dependence_of_all(items: Iterable[Any], depth: int = 4) -> int:
    return max((dependence(item, depth) for item in items), default=CONSTANT)


def stable_name(item: Any, depth: int = 4) -> str:
    """Objects that are hashed by address, and that have no plain attributes to tell them apart, tie."""
    if item is None or isinstance(item, _PLAIN):
        return f"{item:020x}" if type(item) is int else repr(item)
    if isinstance(item, (tuple, frozenset)):
        parts = [stable_name(part, depth) for part in item]
        return f"({','.join(parts if isinstance(item, tuple) else sorted(parts))})"
    package = _hashing_package(item)
    if package in _HASHED_AS_TEXT or package in _HASHED_AS_NUMBER:
        return repr(item)
    if isinstance(item, type) or type(item) is type(stable_name):
        return str(item.__qualname__)
    if package == "torch":
        return str(getattr(item, "shape", ""))
    if depth == 0:
        return ""
    values = _attributes(item).values()
    return " ".join([type(item).__name__, *(stable_name(value, min(depth - 1, 1)) for value in values)])
