"""One error, or one object checked before any error, with the evidence that can be had for it."""

from __future__ import annotations

import ast
import gc
import io
import multiprocessing
import os
import re
import traceback
from types import CodeType, FunctionType
from typing import Any

from .codes import all_codes
from .continuation import lends_context
from .culprits import UNNAMED, Group, describe, describe_chain, describe_code, grouped
from .files import born_at, path_of_file
from .frames import MISSING, Frame, chain_of, frames_of, inner_statements, own_nodes
from .load_facts import describe_endless_getattr, describe_load
from .resume import Resumption
from .savers import Save, find_save
from .sites import function_site
from .sources import Source
from .walk import Walk, walk

_LONGEST_TRACEBACK = 20_000


class Failure:
    def __init__(self, error: BaseException | None, started: float | None = None) -> None:
        self.error, self.started = error, started
        self.frames = frames_of(error) if error else []
        self.save: Save | None = None
        self.groups: list[Group] = []
        self.loaded_file: Any = None
        # For each text that a fix patched: that text as the frames ran it, and as it is now.
        self.patches: list[tuple[str, Source]] = []

    @property
    def user_frame(self) -> Frame | None:
        """The innermost of the user's own frames that led to the failing call."""
        callers = self.save.callers if self.save else self.frames
        return next((frame for frame in reversed(callers) if frame.is_users and frame.statements), None)

    def describe_error(self) -> dict[str, Any]:
        assert self.error
        try:
            evidence = self._evidence(self.error)
        except Exception:
            # The user's objects can raise anything while they are looked at. The traceback alone still tells much.
            evidence = {"statement": None, "save": None, "resume": None}
        text = "".join(traceback.format_exception(type(self.error), self.error, self.error.__traceback__, 60))
        if len(text) > _LONGEST_TRACEBACK:
            text = f"{text[: _LONGEST_TRACEBACK // 2]}\n  ...\n{text[-_LONGEST_TRACEBACK // 2 :]}"
        return {
            "error": {
                "name": type(self.error).__name__,
                "message": str(self.error)[:4000],
                "traceback": text,
            },
            **evidence,
        }

    def _evidence(self, error: BaseException) -> dict[str, Any]:
        self.save = self._find_save()
        load = None if self.save else describe_load(error)
        if load:
            self.frames, self.loaded_file = load.frames, load.file
        extras = {
            "endlessGetattr": describe_endless_getattr(error) if load or self.save else None,
            "workersLack": self._names_workers_lack(),
        }
        return {
            "statement": describe_statement(self.user_frame),
            "save": self._describe_save(self.save) if self.save else None,
            "resume": self._describe_resumption(),
            **(load.facts if load else {}),
            **{name: found for name, found in extras.items() if found},
        }

    def describe_value(self, name: str, value: object) -> dict[str, Any]:
        save = self._describe_walk(walk(value, "pickle"), name, {name: value})
        return {"error": None, "statement": None, "resume": None, "save": {**_UNSAVED, **save}}

    def _find_save(self) -> Save | None:
        assert self.error
        save = find_save(self.error)
        if save:
            self.frames = [*save.callers, *self.frames[len(save.callers) :]]
            return save
        # A library may catch the saver's error and raise its own; then the user's statement starts over.
        for earlier in chain_of(self.error)[1:]:
            if save := find_save(earlier):
                save.callers, save.call, save.is_direct = self.frames, None, False
                return save
        return None

    def _describe_save(self, save: Save) -> dict[str, Any]:
        frame = self.user_frame
        names = _mentioned(frame)
        by_user = save.is_direct and bool(save.callers) and save.callers[-1] is frame
        text = frame.text_of(save.value_node) if frame and by_user and save.value_node else ""
        root = next((name for name, value in names.items() if value is save.value), None) or text
        if not root or len(root) > 40 or "\n" in root:
            root = UNNAMED
        path = path_of_file(save.file)
        facts = {
            "saver": save.saver.name,
            "mode": save.mode,
            "valueText": text or None,
            "path": path,
            "overwrote": bool(path) and self._overwrote(save, path or ""),
            "spawns": save.saver.name == "multiprocessing"
            and (_spawns(self.frames) or _uses_older_pool(frame)),
            "libraries": sorted({each.module.split(".")[0] for each in save.callers if not each.is_users}),
        }
        if save.value is not MISSING:
            found = walk(save.value, save.mode, for_workers=save.saver.name == "multiprocessing")
            return {**facts, **self._describe_walk(found, root, names)}
        culprits = [describe_code(code, name) for code, name in self._named_in_message(save)]
        self.groups = [Group([]) for _ in culprits]
        return {
            **facts,
            "root": root,
            "complete": False,
            "mainNames": [],
            "culprits": culprits,
            "chain": None,
            "isModule": False,
        }

    def _describe_walk(self, found: Walk, root: str, names: dict[str, object]) -> dict[str, Any]:
        self.groups = grouped(list(found.culprits.values()))
        too_deep = (
            self.error is None or isinstance(self.error, RecursionError) or "recursion" in str(self.error)
        )
        return {
            "root": root,
            "complete": found.complete,
            "mainNames": sorted(found.main_names),
            "culprits": [describe(group, root, names) for group in self.groups],
            "chain": describe_chain(found.deepest, root, names) if too_deep else None,
            "isModule": bool(self.save) and hasattr(type(getattr(self.save, "value", None)), "state_dict"),
        }

    def _named_in_message(self, save: Save) -> list[tuple[CodeType, str]]:
        """The value was a temporary and is gone, so only the message can say which definition it was."""
        named = re.search(
            r"(?:local object '|<(?:function|class) '?(?:__main__\.)?)([\w.<>]+)", str(self.error)
        )
        if not named:
            return []
        frame, qualified = save.callers[-1], named.group(1)
        functions = (each for each in gc.get_objects() if type(each) is FunctionType)
        address = re.search(r" at (0x[0-9a-fA-F]+)", str(self.error))
        makers = []
        for function in functions:
            if address and id(function) == int(address.group(1), 16) and function.__qualname__ == qualified:
                return [(function.__code__, qualified)]
            if qualified.startswith(function.__qualname__ + ".<locals>."):
                makers.append(function.__code__)
        codes = {id(code): code for maker in makers or [frame.code] for code in all_codes(maker)}
        alike = [code for code in codes.values() if code.co_name == qualified.split(".")[-1]]
        return [(code, qualified) for code in alike if (function_site(code) or {}).get("name") == qualified]

    def _overwrote(self, save: Save, path: str) -> bool:
        if not os.path.isfile(path) or "a" in str(getattr(save.file, "mode", "w")):
            return False
        born, changed = born_at(path), os.stat(path).st_mtime
        # File times are coarser than the clock.
        started = self.started - 0.02 if self.started else changed - 2
        return born is not None and born < started <= changed

    def _describe_resumption(self) -> dict[str, Any] | None:
        try:
            return {"repeats": Resumption(self.frames, self.save, [], "statement").repeats}
        except (ValueError, SyntaxError):
            return None

    def _names_workers_lack(self) -> list[str]:
        """A spawned worker dies on a name from `__main__`, and its parent only hears that it died."""
        died = re.search("terminated abruptly|exited unexpectedly", str(self.error))
        if not died or self.save or not _spawns(self.frames):
            return []
        return sorted(walk(list(_mentioned(self.user_frame).values()), "pickle", for_workers=True).main_names)

    def rewind(self) -> None:
        """A load that failed has moved on in a file that is still open."""
        file = self.loaded_file
        if isinstance(file, io.IOBase) and not file.closed and file.seekable():
            file.seek(0)

    def paths_in_play(self) -> list[str]:
        """Files that the resumed statement may write: the save's own, and any that its text names."""
        frames = self.save.callers[-1:] if self.save else []
        nodes = [
            (frame, node) for frame in frames for part in frame.statements[-1:] for node in own_nodes(part)
        ]
        named = [
            frame.evaluate(node) for frame, node in nodes if isinstance(node, _PATH_NODES) and _is_read(node)
        ]
        values = [self.save.file if self.save else None, *named]
        return list(dict.fromkeys(path for path in map(path_of_file, values) if path))


_UNSAVED: dict[str, Any] = {
    **{"saver": "pickle.dumps", "mode": "pickle", "valueText": None, "path": None},
    **{"overwrote": False, "spawns": False, "libraries": []},
}


_PATH_NODES = (ast.Name, ast.Constant, ast.JoinedStr, ast.BinOp, ast.Attribute)


def _is_read(node: ast.expr) -> bool:
    return not isinstance(getattr(node, "ctx", None), ast.Store)


def _mentioned(frame: Frame | None) -> dict[str, object]:
    nodes = own_nodes(frame.statements[-1]) if frame else []
    names = {node.id: frame.look_up(node) for node in nodes if frame and isinstance(node, ast.Name)}
    return {name: value for name, value in names.items() if value is not MISSING}


def _spawns(frames: list[Frame]) -> bool:
    """Whether the workers are new interpreters, which can't see what a notebook defines."""
    for frame in frames:
        if "popen_spawn" in frame.module or "popen_forkserver" in frame.module:
            return True
        owner = (
            frame.locals.get("self") if frame.module.startswith(("multiprocessing", "concurrent")) else None
        )
        values = [
            owner,
            getattr(owner, "_pool", None),
            *(_mentioned(frame).values() if frame.is_users else ()),
        ]
        for value in values:
            if type(value).__name__ == "DataLoader" and (
                context := getattr(value, "multiprocessing_context", None)
            ):
                return bool(context.get_start_method() != "fork")
            if type(value).__module__.startswith(("multiprocessing", "concurrent")):
                context = getattr(value, "_mp_context", None) or getattr(value, "_ctx", None)
                if context is not None:
                    return bool(context.get_start_method() != "fork")
    method = multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    return method != "fork"


def _uses_older_pool(frame: Frame | None) -> bool:
    """Workers that were forked before a definition existed can't see it either."""
    kinds = (type(value).__name__ for value in _mentioned(frame).values())
    return frame is not None and not lends_context(frame) and any("Pool" in kind for kind in kinds)


def describe_statement(frame: Frame | None) -> dict[str, Any] | None:
    """Told by its first line and its rank among its likes, since magics shift positions in a cell."""
    if frame is None or frame.source is None:
        return None

    def opening(node: ast.stmt) -> str:
        assert frame
        return frame.text_of(node).split("\n")[0].strip()

    statement, everything, pending = frame.statements[-1], [], list(frame.source.tree.body)
    while pending:
        everything.append(pending.pop())
        pending += inner_statements(everything[-1])
    on_like_lines = frame.source.python.split("\n")
    first = opening(statement)
    likes = [
        node for node in everything if first in on_like_lines[node.lineno - 1] and opening(node) == first
    ]
    likes.sort(key=lambda node: (node.lineno, node.col_offset))
    return {
        "source": frame.source.describe(),
        "opening": first,
        "ordinal": likes.index(statement) if statement in likes else 0,
        "call": frame.text_of(frame.calls[0]) if len(frame.calls) == 1 else None,
    }
