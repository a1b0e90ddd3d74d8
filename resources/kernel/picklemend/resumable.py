"""Which frames can be continued, and what their `with` statements had opened."""

from __future__ import annotations

import ast
import inspect
import io
from typing import Any

from .align import block_index
from .frames import MISSING, Frame, blocks_of

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
WITH = (ast.With, ast.AsyncWith)


def can_continue(frame: Frame) -> bool:
    """A library's cleanup has run by now, so only its straight-line code is continued."""
    if not frame.statements or frame.scope is None:
        return False
    if not frame.is_top_level:
        if frame.code.co_flags & _SUSPENDS or not isinstance(frame.scope[0], ast.FunctionDef):
            return False
        if _still_needs_nonlocals(frame, frame.scope[0]):
            return False
    if isinstance(frame.statements[-1], (ast.FunctionDef, ast.ClassDef)):
        return False
    return frame.is_users or all(_is_straight(frame, node) for node in frame.statements[:-1])


def _still_needs_nonlocals(frame: Frame, function: ast.FunctionDef) -> bool:
    """A continued function gets copies of its variables, which its closures would no longer share."""
    shared = {name for node in ast.walk(function) if isinstance(node, ast.Nonlocal) for name in node.names}
    loops = [node for node in frame.statements if isinstance(node, (ast.For, ast.While))]
    start = loops[0].lineno if loops else (frame.statements[-1].end_lineno or 0) + 1
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    return any(node.id in shared and node.lineno >= start for node in names)


def _is_straight(frame: Frame, node: ast.stmt) -> bool:
    if isinstance(node, ast.With):
        return all(bound_file(frame, item) and isinstance(item.context_expr, ast.Call) for item in node.items)
    return isinstance(node, ast.If) or (isinstance(node, ast.Try) and not node.finalbody)


def only_passes_on(frame: Frame) -> bool:
    """Whether the frame had nothing left to do but hand back its call's result, as a decorator does."""
    if not frame.statements or frame.scope is None or frame.code.co_flags & _SUSPENDS:
        return False
    if lends_context(frame):
        return False
    last = frame.statements[-1]
    if isinstance(last, ast.Return):
        return last.value in frame.calls
    for parent, child in zip([frame.scope[0], *frame.statements], frame.statements):
        block = blocks_of(parent)[block_index(parent, child)]
        if (
            isinstance(parent, (ast.For, ast.While))
            or block[-1] is not child
            or getattr(parent, "orelse", None)
        ):
            return False
    return isinstance(last, ast.Expr) and last.value in frame.calls


def lends_context(frame: Frame) -> bool:
    """Whether the failing call was given something that a `with` around it has closed since."""
    items = [item for node in frame.statements[:-1] if isinstance(node, WITH) for item in node.items]
    return any(mentions(frame.statements[-1], getattr(item.optional_vars, "id", "")) for item in items)


def bound_file(frame: Frame, item: ast.withitem) -> Any:
    value = frame.look_up(item.optional_vars) if item.optional_vars else MISSING
    return value if isinstance(value, io.IOBase) else None


def is_read_by(statement: ast.stmt, frame: Frame, item: ast.withitem) -> bool:
    file = bound_file(frame, item)
    is_for_reading = file is not None and str(getattr(file, "mode", "r"))[0] in "r1"  # gzip's READ was 1
    return is_for_reading and mentions(statement, getattr(item.optional_vars, "id", ""))


def mentions(node: ast.AST, name: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node))
