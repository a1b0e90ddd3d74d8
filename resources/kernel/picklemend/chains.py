"""What makes a value too deep to save."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .paths import path_of, places_of, trail_steps
from .sites import class_site
from .walk import Trail

_TOO_DEEP = 150


def describe_chain(deepest: Trail | None, root: str, names: dict[str, object]) -> dict[str, Any] | None:
    """The class that repeats most along the deepest path, and the attributes that link it."""
    steps = trail_steps(deepest)
    if deepest is None or len(steps) < _TOO_DEEP:
        return None
    holders: list[Any] = [step[0] for step in steps if step[1] == "attribute"]
    classes = Counter(type(holder[3]) for holder in holders)
    cls = classes.most_common(1)[0][0] if classes else None
    links = [step for step in steps if step[1] == "attribute" and type(step[0][3]) is cls]  # type: ignore[index]
    nodes = [step[0][3] for step in links]  # type: ignore[index]
    start = next((holder for holder in holders if type(holder[3]) is cls), deepest)
    return {
        "depth": len(steps),
        "path": path_of(root, start),
        "class": cls.__qualname__ if cls else None,
        "links": sorted({name for node in nodes[:50] for name in _links_of(node)}),
        "isTangled": _is_tangled(nodes),
        "site": class_site(cls) if cls else None,
        "places": places_of(names, lambda part: part is start[3]) if cls else None,
    }


def _is_tangled(nodes: list[Any]) -> bool:
    """Whether a node links back to one before it, or holds others in a container."""
    earlier: set[int] = set()
    for node in nodes:
        fields = getattr(node, "__dict__", {}).values()
        containers = [field for field in fields if isinstance(field, (list, tuple, set, dict))]
        items = (item for each in containers for item in (each.values() if isinstance(each, dict) else each))
        if any(id(field) in earlier for field in fields) or any(type(item) is type(node) for item in items):
            return True
        earlier.add(id(node))
    return False


def _links_of(node: object) -> list[str]:
    slots = {name: getattr(node, name, None) for name in getattr(type(node), "__slots__", ())}
    fields = {**slots, **getattr(node, "__dict__", {})}
    return [name for name, part in fields.items() if type(part) is type(node)]
