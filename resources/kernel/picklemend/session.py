"""What an attached client can ask of this kernel. Every public method is a call."""

from __future__ import annotations

import gc
import os
import subprocess
import sys
import time
from collections import OrderedDict
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from . import files
from .actions import Mender
from .failure import Failure
from .generated import held
from .live import Changes
from .resources import forget_types
from .resume import Resumption
from .runs import FailedCell, Runs
from .sources import Source, register_patched, shell
from .surroundings import survey

# Each one keeps its frames, and the models in them, alive.
_MOST_FAILURES = 3
# Undoing a live change needs the changed objects, so after this many cells only the source can be put back.
_CELLS_TO_UNDO_WITHIN = 5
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
        self.runs = Runs()
        self._failed_cells: WeakKeyDictionary[Failure, FailedCell] = WeakKeyDictionary()
        self._last_mended: int | None = None
        self._changes, self._file_changes = Changes(), Changes()
        self._cells_since_mend = 0
        self._has_garbage = False
        self._resumption: Resumption | None = None
        self._progress = "unmended"
        self._outcome: dict[str, Any] = {}
        self._cells_before_resume = 0
        self._paths: list[str] = []
        self._resumed_at = 0.0

    def watch(self, earlier_result: Any) -> None:
        self.runs.watch(earlier_result)
        shell().events.register("post_run_cell", self._let_go)

    def _let_go(self, result: Any) -> None:
        """Frees the frames, and the models in them, that no fix can use any more."""
        if result is None or not result.info.store_history:
            return
        self._cells_since_mend += 1
        is_late = self._cells_since_mend > _CELLS_TO_UNDO_WITHIN
        if self._cells_since_mend == _CELLS_TO_UNDO_WITHIN + 1 and self._last_mended:
            self._changes, self._has_garbage = Changes(), True
        for number in list(self._failures):
            ran = self._failed_cells.get(self._failures[number])
            is_past = is_late or number != self._last_mended
            if ran and self._failures[number].error and (is_past if ran.mended_as else ran.ran_again):
                self._failures[number] = self._remains_of(self._failures[number])
                self._has_garbage = True
        if self._has_garbage:
            # Frames that were kept for a while are old garbage in cycles, which Python is slow to look at.
            self._has_garbage = False
            gc.collect()

    def _remains_of(self, failure: Failure) -> Failure:
        """Still answers whether the problem stands, but holds nothing of the user's."""
        remains = Failure(None)
        if ran := self._failed_cells.get(failure):
            self._failed_cells[remains] = ran
        return remains

    def failure_count(self) -> int:
        """Tells a new error from one that the client has seen."""
        return self.runs.failure_count

    def skipped_cells(self) -> list[dict[str, Any]]:
        return self.runs.skipped

    def note_skipped(self, cells: list[dict[str, Any]]) -> None:
        self.runs.skipped = cells

    def last_failure(self, earlier: bool = False) -> dict[str, Any] | None:
        """The error of the last cell that ran. With `earlier`, also one that other cells have run after."""
        error, ran = getattr(sys, "last_value", None), self.runs.failed
        if ran is None or error is None or id(error) != ran.error:
            return None
        if not ran.is_latest and (not earlier or ran.ran_again or ran.mended_as is not None):
            return None
        failure = Failure(error, ran.started)
        self._failed_cells[failure] = ran
        cell = {"kind": "cell", "text": ran.text, "cellId": ran.cell_id}
        described = {**failure.describe_error(), "seconds": ran.seconds, "cell": cell}
        return self._keep(failure, {**described, "isLatest": ran.is_latest})

    def ensure_stands(self, failure: int) -> None:
        if failure not in self._failures:
            raise ValueError("This problem is out of date; run the cell again.")
        ran = self._failed_cells.get(self._failures[failure])
        if ran and ran.mended_as not in (None, failure):
            raise ValueError("This problem was fixed from another window.")
        if ran and ran.ran_again and ran.mended_as is None:
            raise ValueError(
                "The cell has been run again since this error, so there is nothing to go on from."
            )

    def ensure_last_mended(self, failure: int) -> None:
        if failure != self._last_mended:
            raise ValueError(
                "Another fix has been applied in this kernel since; only the last can be undone."
            )

    def check(self, name: str) -> dict[str, Any]:
        if name not in shell().user_ns:
            raise ValueError(f"there is no variable named {name}")
        failure = Failure(None)
        facts = failure.describe_value(name, shell().user_ns[name])
        return self._keep(failure, {**facts, "seconds": None, "cell": None})

    def _keep(self, failure: Failure, facts: dict[str, Any]) -> dict[str, Any]:
        self._last_id += 1
        evidence = ("save", "load", "stateDicts", "workersLack")
        is_ours = any(map(facts.get, evidence)) if failure.error else bool(failure.groups)
        self._failures[self._last_id] = failure if is_ours else self._remains_of(failure)
        if len(self._failures) > _MOST_FAILURES:
            # An error that stands outlives checks, and errors that are not ours.
            older = list(self._failures)[:-1]
            del self._failures[next((n for n in older if self._failures[n].error is None), older[0])]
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
        self._has_garbage = True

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
        self.ensure_stands(failure)
        found = self._failures[failure]
        if found.error is None and found in self._failed_cells:
            raise ValueError("this problem is out of date; run the cell again")
        self._changes, self._file_changes, self._resumption = Changes(), Changes(), None
        self._cells_since_mend = 0
        self._last_mended = failure
        try:
            self._note_mended(failure, changes)
            patched = {change["target"]: self._patch(change) for change in changes}
            mender = Mender(found.groups, patched, self._changes, found.frames)
            for action in actions:
                getattr(mender, action.pop("do"))(**action)
            if found.error is not None:
                as_run = {source.written: before for before, source in found.patches}
                patches = [
                    (as_run.get(each["before"], each["before"] or ""), patched[each["target"]])
                    for each in changes
                ]
                self._changes.on_undo(found.patches.__delitem__, slice(len(patches)))
                found.patches[:0] = patches
                self._resumption = Resumption(found.frames, found.save, found.patches, resume)
                self._paths = found.paths_in_play()
                found.rewind()
        except BaseException:
            self.undo()
            raise
        self._resumed_at = time.time()
        self._progress = "mended"
        return {"awaits": self.awaits()}

    def awaits(self) -> bool:
        return bool(self._resumption and self._resumption.awaits)

    def progress(self, failure: int) -> str:
        """How far a fix got, for a client that lost its connection during it."""
        reached = self._progress if failure == self._last_mended else "unmended"
        if reached == "resumed":
            return reached
        if failure not in self._failures:
            return "overtaken"
        ran = self._failed_cells.get(self._failures[failure])
        is_overtaken = ran and (ran.ran_again or (reached == "unmended" and ran.mended_as is not None))
        return "overtaken" if is_overtaken else reached

    def _note_mended(self, failure: int, changes: list[dict[str, Any]]) -> None:
        if ran := self._failed_cells.get(self._failures[failure]):
            self._changes.set_attribute(ran, "mended_as", failure)
            same = (each["after"] for each in changes if (each["before"] or "").strip() == ran.text.strip())
            self.runs.resuming = FailedCell(next(same, ran.text), ran.cell_id, ran.error)

    def _patch(self, change: dict[str, Any]) -> Source:
        path = change["path"]
        if path is not None:
            compile(change["after"].lstrip("\ufeff"), path, "exec", dont_inherit=True)
            files.write_text(path, change["before"], change["after"])
            self._file_changes.on_undo(files.write_text, path, change["after"], change["before"])
            if change["before"] is None:
                self._file_changes.on_undo(sys.modules.pop, os.path.basename(path)[: -len(".py")], None)
        return register_patched(change["after"], path)

    def resume(self) -> Any:
        """Run as a cell of its own, so that its output and errors take the usual way."""
        assert self._resumption
        self._progress, self._cells_before_resume = "resumed", self._cells_since_mend
        return self._resumption.run()

    def outcome(self) -> dict[str, Any]:
        """Can be asked again, since the first answer may be lost."""
        if self._resumption:
            since = self._resumed_at - 2
            written = [
                path for path in self._paths if os.path.isfile(path) and os.stat(path).st_mtime >= since
            ]
            self._outcome = {
                "passed": self._resumption.passed,
                "written": written,
                "error": self.runs.resumed_error,
            }
        self._resumption = None
        held.clear()
        return {**self._outcome, "isLatest": self._cells_since_mend == self._cells_before_resume}

    def undo(self) -> bool:
        """Says whether the live objects could still be put back."""
        self._progress = "unmended"
        self._changes.undo()
        self._file_changes.undo()
        return self._cells_since_mend <= _CELLS_TO_UNDO_WITHIN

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
