"""Comparing a definition with the newer one that has taken its name."""

from __future__ import annotations

import enum
from types import FunctionType
from typing import Any

from .codes import fingerprint
from .frames import MISSING
from .walk import closure_of, found_by_name

_INCIDENTAL = ("__firstlineno__", "__slotnames__", "__doc__", "__annotations_cache__")


def standing_of(values: list[Any]) -> str:
    """Whether the name leads nowhere, or to a newer definition that is the same or changed."""
    current: Any = found_by_name(values[0])
    if current is MISSING or getattr(current, "__qualname__", None) != values[0].__qualname__:
        return "missing"
    if all(_shape(value) == _shape(current) for value in values):
        return "same"
    # A decorator's wrapper borrows the name of what it wraps, and is no later version of that.
    functions = [each for each in (current, values[0]) if isinstance(each, FunctionType)]
    return "missing" if any(each.__code__.co_name != each.__name__ for each in functions) else "changed"


def _shape(value: Any, depth: int = 0) -> object:
    """What two runs of the same definition have in common."""
    value = getattr(value, "__func__", None) or getattr(value, "fget", None) or value
    if depth > 4:
        return type(value).__name__
    if isinstance(value, FunctionType):
        held = {name: part for name, part in closure_of(value).items() if name != "__class__"}
        return (
            fingerprint(value.__code__),
            _shape([value.__defaults__, value.__kwdefaults__, held], depth + 1),
        )
    if isinstance(value, enum.Enum):
        return (value.name, _shape(value.value, depth + 1))
    if isinstance(value, type) and depth == 0:
        members = {name: part for name, part in vars(value).items() if name not in _INCIDENTAL}
        return ([base.__qualname__ for base in value.__bases__], _shape(members, 1))
    if isinstance(value, dict):
        return {repr(key): _shape(part, depth + 1) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [_shape(part, depth + 1) for part in value]
    if isinstance(value, (str, bytes, int, float, type(None))):
        return repr(value)
    return getattr(value, "__qualname__", type(value).__name__)
