"""The text that a piece of running code was compiled from."""

from __future__ import annotations

import ast
import linecache
import os
import re
import sys
import sysconfig
import tokenize
from dataclasses import dataclass
from functools import cached_property
from types import CodeType
from typing import Any, Iterator

from .codes import compile_module, find_same_code

PLUGIN_FOLDER = os.path.dirname(__file__)
# How the request that resumes a cell ends.
RESUME_CALL = '.rpc").session.resume()'
_TRANSPARENT_CELL_MAGIC = re.compile(r"\s*%%(?:time|capture|prun)\b[^\n]*\n")
_STANDARD_LIBRARY = os.path.normcase(sysconfig.get_paths()["stdlib"]) + os.sep


@dataclass
class Source:
    """`python` is what was compiled; `written` is the cell or file that the user sees."""

    filename: str
    python: str
    written: str
    path: str | None = None

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse(self.python)

    @property
    def in_library(self) -> bool:
        return self.path is not None and is_library_path(self.path)

    def describe(self) -> dict[str, Any]:
        if self.path is None:
            return {"kind": "cell", "text": self.written, "cellId": cell_ids.get(self.written.strip())}
        kind = "library" if self.in_library else "file"
        return {"kind": kind, "text": read_text(self.path) or self.written, "path": self.path}


cell_ids: dict[str, str] = {}
_patched: dict[str, Source] = {}


def shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None


def is_library_path(path: str) -> bool:
    parts = re.split(r"[\\/]", path)
    standard = os.path.normcase(path).startswith(_STANDARD_LIBRARY)
    return standard or "site-packages" in parts or "dist-packages" in parts


def read_text(path: str) -> str | None:
    """With its line ends and byte order mark, so that writing it back changes nothing else."""
    try:
        with open(path, "rb") as file:
            return file.read().decode(encoding_of(path))
    except (OSError, SyntaxError, UnicodeDecodeError):
        return None


def encoding_of(path: str) -> str:
    if not os.path.exists(path):
        return "utf-8"
    with open(path, "rb") as file:
        encoding = tokenize.detect_encoding(file.readline)[0]
    return "utf-8" if encoding == "utf-8-sig" else encoding


def to_python(cell: str) -> str:
    """A cell's statements. Magics that only wrap the body, such as %%time, are seen through."""
    wrapper = _TRANSPARENT_CELL_MAGIC.match(cell)
    body = cell[wrapper.end() :] if wrapper else cell
    return str(shell().transform_cell(body)) if shell() else body


def register_patched(written: str, path: str | None) -> Source:
    """Makes patched text compilable, and visible to tracebacks and to later diagnoses."""
    if path is not None:
        linecache.checkcache(path)
        return Source(path, written.lstrip("\ufeff"), written, path)
    source = Source(f"<mended cell {len(_patched) + 1}>", to_python(written), written)
    _patched[source.filename] = source
    lines = source.python.splitlines(keepends=True)
    linecache.cache[source.filename] = (len(source.python), None, lines, source.filename)
    return source


def patched_counterpart(old: Source, patched: Source) -> list[Source]:
    """What may stand for `old` in the patched text: for a `%time` line, each such line's statement."""
    if old.filename.startswith("<timed ") and not _TRANSPARENT_CELL_MAGIC.match(old.written):
        bodies = [
            Source(old.filename, to_python(body), patched.written) for body in _timed_bodies(patched.python)
        ]
        return bodies or [old]
    return [patched]


def source_of(code: CodeType) -> Source | None:
    filename = code.co_filename
    if filename in _patched:
        return _patched[filename]
    if filename.startswith("<timed "):
        return _timed_source(code)
    if _is_cell(filename):
        python = "".join(linecache.getlines(filename))
        return Source(filename, python, _written_cell(python))
    return file_source(filename)


def file_source(filename: str) -> Source | None:
    text = read_text(filename) if filename.endswith(".py") else None
    if text is None:
        return None
    return Source(filename, text.lstrip("\ufeff"), text, os.path.abspath(filename))


def _is_cell(filename: str) -> bool:
    named_as_cell = re.search(r"^<ipython-input-|ipykernel_\d+[\\/]\d+\.py$", filename)
    known = filename in getattr(getattr(shell(), "compile", None), "_filename_map", ())
    return bool(named_as_cell or known) and filename in linecache.cache


def _history() -> Iterator[tuple[str, str]]:
    """Each cell that ran, as written and as Python, the latest first."""
    manager = getattr(shell(), "history_manager", None)
    if manager is not None:
        yield from zip(reversed(manager.input_hist_raw), reversed(manager.input_hist_parsed))


def _written_cell(python: str) -> str:
    for written, parsed in _history():
        if parsed.strip() == python.strip():
            return written
        if _TRANSPARENT_CELL_MAGIC.match(written) and to_python(written).strip() == python.strip():
            return written
    return python


def _timed_source(code: CodeType) -> Source | None:
    """%time keeps no text, so look for a timed body in the history that compiles to this code."""
    for written, parsed in _history():
        if "%time" not in written:
            continue
        for body in _timed_bodies(parsed):
            source = Source(code.co_filename, to_python(body), written)
            if _could_hold(source, code):
                return source
    return None


def _timed_bodies(python: str) -> Iterator[str]:
    try:
        tree = ast.parse(python)
    except SyntaxError:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and str(getattr(node.func, "attr", "")).endswith("_magic"):
            texts = [arg.value for arg in node.args if isinstance(arg, ast.Constant)]
            if texts[:1] == ["time"]:
                yield str(texts[-1])


def _could_hold(source: Source, code: CodeType) -> bool:
    try:
        whole = compile_module(source.tree, source.filename)
    except SyntaxError:
        return False
    if code.co_name == "<module>":
        # IPython compiles a last expression apart from the statements before it.
        return set(code.co_names) <= set(whole.co_names)
    return bool(find_same_code(whole, code))
