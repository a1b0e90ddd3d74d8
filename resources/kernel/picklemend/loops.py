"""What is left of a `for` loop that an error cut short. Its iterator is gone, so this is worked out again."""

from __future__ import annotations

import ast
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from pathlib import PurePath
from typing import Any

from .frames import MISSING, Frame


def remaining_items(frame: Frame, loop: ast.For) -> Any:
    """The current item and those after it; None where that can't be known for sure."""
    walked = _unwrapped(loop.iter)
    target, start = loop.target, None
    if _calls(walked, "enumerate") and isinstance(target, ast.Tuple) and isinstance(walked, ast.Call):
        extra = [*walked.args[1:], *(keyword.value for keyword in walked.keywords)]
        start = frame.evaluate(extra[0]) if extra else 0
        walked, target = _unwrapped(walked.args[0]), target.elts[0]
    if isinstance(target, ast.Tuple):
        target = target.elts[0]
        by_key = True
    else:
        by_key = False
    items: Any = frame.evaluate(walked)
    current: Any = frame.look_up(target)
    used = {
        _text(node) for node in [target, *ast.walk(walked)] if isinstance(node, (ast.Name, ast.Attribute))
    }
    if current is MISSING or used & _assigned(loop) or not _is_repeatable(items, walked):
        return None
    if isinstance(items, range) and start is None:
        return items[items.index(current) :] if current in items else None
    items = list(items)
    if isinstance(start, int):
        return list(enumerate(items, start))[current - start :] if isinstance(current, int) else None
    keys = [item[0] for item in items] if by_key else items
    # Names that a listing makes afresh are equal, not identical.
    is_name = isinstance(current, (str, PurePath))
    places = [
        i
        for i, key in enumerate(keys)
        if key is current or (is_name and type(key) is type(current) and key == current)
    ]
    return items[places[0] :] if len(places) == 1 else None


_REPEATABLE = (range, list, tuple, dict, ItemsView, KeysView, ValuesView)


def _is_repeatable(items: object, walked: ast.expr) -> bool:
    """An iterator counts only where the loop's own call, such as `zip` or `glob`, has just made it anew."""
    return isinstance(items, _REPEATABLE) or (isinstance(walked, ast.Call) and isinstance(items, Iterator))


def _calls(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Call) and bool(node.args) and _text(node.func).split(".")[-1] == name


def _unwrapped(node: Any) -> Any:
    """Without a progress bar."""
    if _calls(node, "trange"):
        return ast.fix_missing_locations(ast.Call(ast.Name("range", ast.Load()), node.args, []))
    return node.args[0] if _calls(node, "tqdm") else node


def _text(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_text(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _assigned(loop: ast.For) -> set[str]:
    nodes = (node for statement in loop.body for node in ast.walk(statement))
    return {_text(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)} - {""}
