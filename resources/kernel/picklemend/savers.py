"""Finding, in a traceback, the call that was saving and the value that it was given."""

from __future__ import annotations

import ast
import pickle
from dataclasses import dataclass
from typing import Literal

from .frames import MISSING, Frame, frames_of

# How a saver treats functions and classes: by name, by value (dill also takes locks and files), or as they are.
Mode = Literal["pickle", "cloudpickle", "dill", "copy"]


@dataclass(frozen=True)
class Saver:
    name: str
    mode: Mode
    value: str
    file: str | None = None


_SAVERS = {
    ("torch.serialization", "save"): Saver("torch.save", "pickle", "obj", "f"),
    ("joblib.numpy_pickle", "dump"): Saver("joblib.dump", "pickle", "value", "filename"),
    ("dill._dill", "dump"): Saver("dill.dump", "dill", "obj", "file"),
    ("dill._dill", "dumps"): Saver("dill.dumps", "dill", "obj"),
    ("cloudpickle", "dump"): Saver("cloudpickle.dump", "cloudpickle", "obj", "file"),
    ("cloudpickle", "dumps"): Saver("cloudpickle.dumps", "cloudpickle", "obj"),
    ("copy", "deepcopy"): Saver("copy.deepcopy", "copy", "x"),
    ("pickle", "_dump"): Saver("pickle.dump", "pickle", "obj", "file"),
    ("pickle", "_dumps"): Saver("pickle.dumps", "pickle", "obj"),
    ("pickle", "dump"): Saver("Pickler.dump", "pickle", "obj"),
    ("multiprocessing.reduction", "dump"): Saver("multiprocessing", "pickle", "obj"),
    ("multiprocessing.reduction", "dumps"): Saver("multiprocessing", "pickle", "obj"),
    ("joblib.externals.loky.backend.reduction", "dump"): Saver("multiprocessing", "cloudpickle", "obj"),
}
_PICKLE_DUMP = Saver("pickle.dump", "pickle", "obj", "file")
_PICKLE_DUMPS = Saver("pickle.dumps", "pickle", "obj")
_PICKLER_DUMP = Saver("Pickler.dump", "pickle", "obj")


@dataclass
class Save:
    saver: Saver
    mode: Mode
    callers: list[Frame]
    """From the outermost frame to the one that called the saver."""
    call: ast.Call | None
    value: object
    """MISSING where it was a temporary that is gone."""
    value_is_original: bool
    """False where it was worked out again from the call's text."""
    file: object
    is_direct: bool = True
    """False where the error was caught and another raised in its place."""

    @property
    def can_be_made_again(self) -> bool:
        return self.value_node is None or self.callers[-1].can_repeat(self.value_node)

    @property
    def value_node(self) -> ast.expr | None:
        return argument(self.call, 0, self.saver.value) if self.call else None


def argument(call: ast.Call, position: int, name: str | None) -> ast.expr | None:
    if len(call.args) > position:
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if name and keyword.arg == name), None)


def find_save(error: BaseException) -> Save | None:
    """The outermost save, since savers call one another and `__getstate__` may call another."""
    frames = frames_of(error)
    for index, frame in enumerate(frames):
        if saver := _saver_running(frame):
            return _python_save(saver, frames[:index], frame)
        inner = frames[index + 1] if index + 1 < len(frames) else None
        if save := _c_save(frames[: index + 1], inner, error):
            return save
    return None


def _saver_running(frame: Frame) -> Saver | None:
    # cloudpickle is vendored under many names.
    module = "cloudpickle" if "cloudpickle" in frame.module else frame.module
    saver = _SAVERS.get((module, frame.code.co_name))
    return saver if saver and saver.value in frame.locals else None


def _python_save(saver: Saver, callers: list[Frame], frame: Frame) -> Save:
    module = getattr(frame.locals.get("pickle_module"), "__name__", "")
    mode: Mode = "dill" if "dill" in module else "cloudpickle" if "cloudpickle" in module else saver.mode
    if "mlflow.pytorch.pickle_module" in module:
        mode = "cloudpickle"
    call = call_into(callers[-1], frame) if callers else None
    file = frame.locals.get(saver.file or "", MISSING)
    return Save(saver, mode, callers, call, frame.locals[saver.value], True, file)


def call_into(caller: Frame, callee: Frame) -> ast.Call | None:
    if len(caller.calls) <= 1:
        return next(iter(caller.calls), None)
    for call in caller.calls:
        runs_it = getattr(caller.look_up(call.func), "__code__", None) is callee.code
        if runs_it or getattr(call.func, "attr", None) == callee.code.co_name:
            return call
    return None


def _c_save(callers: list[Frame], inner: Frame | None, error: BaseException) -> Save | None:
    """CPython's own pickler leaves no frame, so the caller's text must tell."""
    frame = callers[-1]
    hooks = ("__getstate__", "__reduce__", "__reduce_ex__", "_reduce_ex", "__getnewargs__", "__getattr__")
    if inner is not None and inner.code.co_name not in hooks:
        return None
    for call in frame.calls:
        saver = _c_saver(frame, call)
        node = argument(call, 0, "obj")
        if saver is None or node is None or (len(frame.calls) > 1 and not _worded_as_pickling(error)):
            continue
        file_node = argument(call, 1, saver.file)
        file = frame.look_up(file_node) if file_node and saver.file else MISSING
        return Save(saver, "pickle", callers, call, frame.evaluate(node), False, file)
    return None


def _c_saver(frame: Frame, call: ast.Call) -> Saver | None:
    function = frame.look_up(call.func)
    if function is pickle.dump:
        return _PICKLE_DUMP
    if function is pickle.dumps:
        return _PICKLE_DUMPS
    if isinstance(call.func, ast.Attribute) and call.func.attr == "dump":
        owner = call.func.value
        made_here = isinstance(owner, ast.Call) and frame.look_up(owner.func) is pickle.Pickler
        if made_here or isinstance(frame.look_up(owner), pickle.Pickler):
            return _PICKLER_DUMP
    return None


def _worded_as_pickling(error: BaseException) -> bool:
    return isinstance(error, pickle.PickleError) or any(
        word in str(error) for word in ("pickl", "local object", "write() argument")
    )
