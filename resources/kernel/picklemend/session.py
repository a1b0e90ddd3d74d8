"""What an attached client can ask of this kernel. Every public method is a call."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections import OrderedDict
from types import FunctionType, ModuleType
from typing import Any

from . import files
from .actions import Mender
from .continuation import held
from .failure import Failure
from .live import Changes
from .resources import forget_types
from .resume import Resumption
from .sources import Source, cell_ids, register_patched, shell
from .surroundings import survey

# Each one keeps its frames, and the models in them, alive.
_MOST_FAILURES = 3
_MOST_CELL_IDS = 500
_FRESH_LOAD_LIMIT_S = 300
_FRESH_LOAD = """
import importlib, sys
loader, path = sys.argv[1:]
module = importlib.import_module(loader)
with open(path, "rb") as file:
    module.load(file, **({"weights_only": False, "map_location": "cpu"} if loader == "torch" else {}))
"""


class Session:
    def __init__(self) -> None:
        self._failures: OrderedDict[int, Failure] = OrderedDict()
        self._last_id = 0
        self._started: float | None = None
        self._cell: dict[str, Any] | None = None
        self._changes = Changes()
        self._resumption: Resumption | None = None
        self._paths: list[str] = []
        self._resumed_at = 0.0

    def watch(self, earlier_result: Any) -> None:
        """`earlier_result` is that of the last cell from before the client attached."""
        shell().events.register("pre_run_cell", self._before_cell)
        shell().events.register("post_run_cell", self._after_cell)
        if getattr(earlier_result, "info", None) is not None:
            self._before_cell(earlier_result.info)
            self._started = None
            self._after_cell(earlier_result)

    def _before_cell(self, info: Any) -> None:
        self._started = time.time()
        if cell_id := getattr(info, "cell_id", None):
            cell_ids[info.raw_cell.strip()] = cell_id
            if len(cell_ids) > _MOST_CELL_IDS:
                del cell_ids[next(iter(cell_ids))]

    def _after_cell(self, result: Any) -> None:
        error = getattr(result, "error_in_exec", None)
        seconds = time.time() - self._started if self._started else None
        self._cell = None
        if error is not None:
            self._cell = {
                "error": id(error),
                "seconds": seconds,
                "text": result.info.raw_cell,
                "started": self._started,
            }

    def last_failure(self) -> dict[str, Any] | None:
        """The error of the last cell that ran, if it failed."""
        error = getattr(sys, "last_value", None)
        if self._cell is None or error is None or id(error) != self._cell["error"]:
            return None
        failure = Failure(error, self._cell["started"])
        text = self._cell["text"]
        cell = {"kind": "cell", "text": text, "cellId": cell_ids.get(text.strip())}
        return self._keep(
            failure, {**failure.describe_error(), "seconds": self._cell["seconds"], "cell": cell}
        )

    def check(self, name: str) -> dict[str, Any]:
        if name not in shell().user_ns:
            raise ValueError(f"there is no variable named {name}")
        failure = Failure(None)
        facts = failure.describe_value(name, shell().user_ns[name])
        return self._keep(failure, {**facts, "seconds": None, "cell": None})

    def _keep(self, failure: Failure, facts: dict[str, Any]) -> dict[str, Any]:
        self._last_id += 1
        self._failures[self._last_id] = failure
        while len(self._failures) > _MOST_FAILURES:
            self._failures.popitem(last=False)
        held.clear()
        forget_types()
        names = [name for name in shell().user_ns if isinstance(name, str)]
        return {
            **facts,
            "id": self._last_id,
            "folder": os.getcwd(),
            "names": names,
            "files": os.listdir()[:5000],
        }

    def release(self, failure: int) -> None:
        self._failures.pop(failure, None)

    def variables(self) -> list[dict[str, str]]:
        hidden = shell().user_ns_hidden
        return [
            {"name": name, "type": type(value).__name__}
            for name, value in shell().user_ns.items()
            if not (
                name.startswith("_")
                or name in hidden
                or issubclass(type(value), (ModuleType, FunctionType, type))
            )
        ]

    def mend(
        self, failure: int, changes: list[dict[str, Any]], actions: list[dict[str, Any]], resume: str
    ) -> dict[str, Any]:
        """Writes the patched files and mends the live objects; all of it or none."""
        if failure not in self._failures:
            raise ValueError("this problem is out of date; run the cell again")
        found = self._failures[failure]
        self._changes, self._resumption = Changes(), None
        try:
            patched = {change["target"]: self._patch(change) for change in changes}
            mender = Mender(found.groups, patched, self._changes)
            for action in actions:
                getattr(mender, action.pop("do"))(**action)
            if found.error is not None:
                as_run = {source.written: before for before, source in found.patches}
                patches = [
                    (as_run.get(each["before"], each["before"] or ""), patched[each["target"]])
                    for each in changes
                ]
                self._changes.set_attribute(found, "patches", [*patches, *found.patches])
                self._resumption = Resumption(found.frames, found.save, found.patches, resume)
                self._paths = found.paths_in_play()
                found.rewind()
        except BaseException:
            self._changes.undo()
            raise
        self._resumed_at = time.time()
        return {"awaits": bool(self._resumption and self._resumption.awaits)}

    def _patch(self, change: dict[str, Any]) -> Source:
        path = change["path"]
        if path is not None:
            compile(change["after"].lstrip("\ufeff"), path, "exec", dont_inherit=True)
            files.write_text(path, change["before"], change["after"])
            self._changes.on_undo(files.write_text, path, change["after"], change["before"])
            if change["before"] is None:
                self._changes.on_undo(sys.modules.pop, os.path.basename(path)[: -len(".py")], None)
        return register_patched(change["after"], path)

    def resume(self) -> Any:
        """Run as a cell of its own, so that its output and errors take the usual way."""
        assert self._resumption
        return self._resumption.run()

    def outcome(self) -> dict[str, Any]:
        resumption, self._resumption = self._resumption, None
        held.clear()
        since = self._resumed_at - 2
        written = [path for path in self._paths if os.path.isfile(path) and os.stat(path).st_mtime >= since]
        return {"passed": bool(resumption and resumption.passed), "written": written}

    def undo(self) -> None:
        self._changes.undo()

    def load_afresh(self, path: str, loader: str) -> dict[str, Any]:
        command = [sys.executable, "-c", _FRESH_LOAD, loader, path]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=_FRESH_LOAD_LIMIT_S, check=False
        )
        return {"loads": done.returncode == 0, "error": done.stderr.strip().split("\n")[-1]}

    survey = staticmethod(survey)
    stat = staticmethod(files.stat)
    list_folder = staticmethod(files.list_folder)
    read = staticmethod(files.read)
