"""The frames of a traceback, each with the statement and call that it stopped in."""

from __future__ import annotations

import ast
import builtins
import inspect
import itertools
import sys
from collections.abc import Iterator
from functools import cached_property
from types import TracebackType
from typing import Any

from .sites import definition_of
from .sources import PLUGIN_FOLDER, Source, source_of

MISSING = object()

_PURE_METHODS = frozenset(
    """state_dict copy items keys values get get_params tolist cpu detach format
    glob rglob iterdir listdir join""".split()
)
_PURE_FUNCTIONS = frozenset(
    "dict list tuple set len str int float vars range Path partial sorted reversed zip glob".split()
)


class Frame:
    def __init__(self, entry: TracebackType) -> None:
        self.code = entry.tb_frame.f_code
        self.line = entry.tb_lineno
        self.globals = entry.tb_frame.f_globals
        self._frame = entry.tb_frame
        self._instruction = entry.tb_lasti

    @cached_property
    def locals(self) -> dict[str, Any]:
        """A copy for a function, so that mending live objects reaches these names too."""
        found = self._frame.f_locals
        return self.globals if found is self.globals else dict(found)

    @property
    def module(self) -> str:
        return str(self.globals.get("__name__", ""))

    @property
    def is_top_level(self) -> bool:
        return self.code.co_name == "<module>"

    @cached_property
    def source(self) -> Source | None:
        return source_of(self.code)

    @property
    def is_users(self) -> bool:
        return self.source is not None and not self.source.in_library

    @cached_property
    def scope(self) -> tuple[Any, str] | None:
        """The module or definition that was running, and its qualified name."""
        if self.source is None:
            return None
        try:
            return (self.source.tree, "") if self.is_top_level else definition_of(self.code, self.source)
        except SyntaxError:
            return None

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """From the scope's own statement down to the innermost one that was running."""
        chain: list[ast.stmt] = []
        node = self.scope[0] if self.scope else None
        while node is not None and not (chain and isinstance(node, (ast.FunctionDef, ast.ClassDef))):
            node = next((inner for inner in inner_statements(node) if self._holds(inner)), None)
            chain += [node] if node is not None else []
        return chain

    @cached_property
    def calls(self) -> list[ast.Call]:
        """The call that was running; without column positions, every call that it could be."""
        if not self.statements:
            return []
        found = [node for node in own_nodes(self.statements[-1]) if isinstance(node, ast.Call)]
        if self._span is None:
            return found
        return [call for call in found if (call.end_lineno, call.end_col_offset) == self._span[1]]

    @cached_property
    def _span(self) -> tuple[tuple[int, int], tuple[int, int]] | None:
        if sys.version_info >= (3, 11):
            positions = itertools.islice(self.code.co_positions(), self._instruction // 2, None)
            line, end_line, column, end_column = next(positions, (None, None, None, None))
            if line and end_line and column is not None and end_column is not None:
                return (line, column), (end_line, end_column)
        return None

    def _holds(self, node: Any) -> bool:
        if self._span is None:
            return bool(node.lineno <= self.line <= node.end_lineno)
        return (node.lineno, node.col_offset) <= self._span[0] < (node.end_lineno, node.end_col_offset)

    def look_up(self, node: ast.expr) -> object:
        """The value of a dotted name, without running a property or any other code of the user's."""
        if isinstance(node, ast.Name):
            for names in (self.locals, self.globals, vars(builtins)):
                if node.id in names:
                    return names[node.id]
        if isinstance(node, ast.Attribute) and (owner := self.look_up(node.value)) is not MISSING:
            return inspect.getattr_static(owner, node.attr, MISSING)
        return MISSING

    def uses_up_iterator(self, node: ast.expr) -> bool:
        """As `list(rows)` does, which would give nothing the second time."""
        calls = (part for part in [node, *own_nodes(node)] if isinstance(part, (ast.Call, ast.comprehension)))
        given = (
            each for part in calls for each in (part.args if isinstance(part, ast.Call) else [part.iter])
        )
        return any(isinstance(self.look_up(each), Iterator) for each in given)

    def can_repeat(self, node: ast.expr) -> bool:
        return _is_pure(node) and not self.uses_up_iterator(node)

    def evaluate(self, node: ast.expr) -> object:
        """MISSING where working the value out again could cost time or change something."""
        if not self.can_repeat(node):
            return MISSING
        try:
            names = self.globals if self.locals is self.globals else {**self.globals, **self.locals}
            return eval(compile(ast.Expression(node), self.code.co_filename, "eval"), names)
        except Exception:
            return MISSING

    def mentioned(self) -> dict[str, object]:
        """The variables that the running statement names."""
        nodes = own_nodes(self.statements[-1]) if self.statements else []
        names = {node.id: self.look_up(node) for node in nodes if isinstance(node, ast.Name)}
        return {name: value for name, value in names.items() if value is not MISSING}

    def text_of(self, node: ast.AST) -> str:
        return (ast.get_source_segment(self.source.python, node) if self.source else None) or ""


def frames_of(error: BaseException) -> list[Frame]:
    frames, entry = [], error.__traceback__
    while entry is not None:
        if not entry.tb_frame.f_code.co_filename.startswith(PLUGIN_FOLDER):
            frames.append(Frame(entry))
        entry = entry.tb_next
    return frames


def chain_of(error: BaseException) -> list[BaseException]:
    """The error itself, then what it was raised from or during."""
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and len(chain) < 50:
        if any(earlier is known for known in chain):
            break
        chain.append(earlier)
    return chain


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    fields = (getattr(part, name, None) for part in parts for name in ("body", "orelse", "finalbody"))
    return [block for block in fields if isinstance(block, list)]


def inner_statements(node: ast.AST) -> list[ast.stmt]:
    return [statement for block in blocks_of(node) for statement in block]


def own_nodes(node: ast.AST) -> list[ast.AST]:
    """What a statement evaluates itself, operands before operators; no nested block or lambda body."""
    found: list[ast.AST] = []
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.stmt, ast.Lambda)):
            found += [*own_nodes(child), child]
    return found


def is_cheap_call(call: ast.Call) -> bool:
    if isinstance(call.func, ast.Attribute):
        return call.func.attr in _PURE_METHODS
    return isinstance(call.func, ast.Name) and call.func.id in _PURE_FUNCTIONS


def _is_pure(node: ast.expr) -> bool:
    effects = (ast.Await, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.comprehension, ast.Starred)
    return not any(
        isinstance(part, effects) or (isinstance(part, ast.Call) and not is_cheap_call(part))
        for part in ([] if isinstance(node, ast.Lambda) else [node, *own_nodes(node)])
    )
