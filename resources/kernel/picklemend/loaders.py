"""Finding, in a traceback, the call that was loading and the file that it read."""

from __future__ import annotations

import ast
import io
import os
import pickle
from dataclasses import dataclass
from typing import Any

from .files import hold_bytes, path_of_file
from .frames import MISSING, Frame
from .savers import argument, call_into

# By module and function: the loader's name, and its parameter for the file.
_LOADERS = {
    ("torch.serialization", "load"): ("torch.load", "f"),
    ("joblib.numpy_pickle", "load"): ("joblib.load", "filename"),
    ("dill._dill", "load"): ("dill.load", "file"),
    ("dill._dill", "loads"): ("dill.loads", "str"),
    ("pandas.io.pickle", "read_pickle"): ("pandas.read_pickle", "filepath_or_buffer"),
    ("numpy.lib.npyio", "load"): ("numpy.load", "file"),
    ("numpy.lib._npyio_impl", "load"): ("numpy.load", "file"),
    ("safetensors.torch", "load_file"): ("safetensors.load_file", "filename"),
}
_DECOMPRESSORS = {"GzipFile": "gzip", "BZ2File": "bz2", "LZMAFile": "lzma"}


@dataclass
class Load:
    loader: str
    callers: list[Frame]
    """From the outermost frame to the one that called the loader."""
    call: ast.Call | None
    file: object
    restricted: bool = False
    tokenizer_class: str | None = None

    def describe(self) -> dict[str, Any]:
        file: Any = self.file
        if isinstance(file, io.BytesIO) and not file.closed:
            file = file.getvalue()
        inner = getattr(file, "fileobj", None) or getattr(file, "_fp", None)
        path = hold_bytes(file) if isinstance(file, bytes) else path_of_file(file) or path_of_file(inner)
        return {
            "loader": self.loader,
            "path": path,
            "inMemory": isinstance(file, bytes),
            "restricted": self.restricted,
            "asText": isinstance(file, io.TextIOBase),
            "decompressor": _DECOMPRESSORS.get(type(file).__name__),
            "tokenizerClass": self.tokenizer_class,
        }


def find_load(frames: list[Frame]) -> Load | None:
    """The outermost load, since loading a tensor may call another loader."""
    for index, frame in enumerate(frames):
        callers = frames[:index]
        if known := _LOADERS.get((frame.module, frame.code.co_name)):
            restricted = frame.locals.get("weights_only") is True or (
                known[0] in ("numpy.load", "safetensors.load_file") and not frame.locals.get("allow_pickle")
            )
            return Load(known[0], callers, _call_of(callers, frame), frame.locals.get(known[1]), restricted)
        if _loads_tokenizer(frame):
            name = frame.locals["cls"].__name__
            folder = _tokenizer_folder(frames[index:])
            return Load("from_pretrained", callers, _call_of(callers, frame), folder, tokenizer_class=name)
        if load := _c_load(frames[: index + 1]):
            return load
    return None


def _call_of(callers: list[Frame], frame: Frame) -> ast.Call | None:
    return call_into(callers[-1], frame) if callers else None


def _loads_tokenizer(frame: Frame) -> bool:
    is_transformers = frame.module.startswith("transformers.") and "tokenization" in frame.module
    return is_transformers and frame.code.co_name == "from_pretrained" and "cls" in frame.locals


def _tokenizer_folder(frames: list[Frame]) -> object:
    """For a model on the Hub, the folder in the cache."""
    for frame in frames[:10]:
        for path in (frame.locals.get("resolved_vocab_files") or {}).values():
            if isinstance(path, str):
                return os.path.dirname(path) or "."
    return frames[0].locals.get("pretrained_model_name_or_path")


def _c_load(callers: list[Frame]) -> Load | None:
    """CPython's own unpickler leaves no frame, so the caller's text must tell."""
    frame = callers[-1]
    for call in frame.calls:
        function, node = frame.look_up(call.func), argument(call, 0, "file")
        if node is not None and (function is pickle.load or function is pickle.loads):
            name = "pickle.load" if function is pickle.load else "pickle.loads"
            return Load(name, callers, call, _file_behind(frame, node))
        made = call.func.value if isinstance(call.func, ast.Attribute) and call.func.attr == "load" else None
        if isinstance(made, ast.Call) and made.args and frame.look_up(made.func) is pickle.Unpickler:
            return Load("pickle.load", callers, None, _file_behind(frame, made.args[0]))
    return None


def _file_behind(frame: Frame, node: ast.expr) -> object:
    """Sees through `open(path)`, `f.read()` and the like, without doing them again."""
    value = frame.evaluate(node)
    if value is not MISSING or not isinstance(node, ast.Call):
        return value
    owner = node.func.value if isinstance(node.func, ast.Attribute) else None
    if owner is not None and isinstance(frame.evaluate(owner), (os.PathLike, io.IOBase)):
        return frame.evaluate(owner)
    if owner is not None and getattr(node.func, "attr", "").startswith("read"):
        return _file_behind(frame, owner)
    return _file_behind(frame, node.args[0]) if node.args else MISSING
