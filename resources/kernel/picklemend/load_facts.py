"""The evidence for a failed load. A fix for one edits a cell, however deep the failing call was."""

from __future__ import annotations

import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

from .frames import Frame, chain_of, frames_of
from .loaders import find_load
from .sites import function_site
from .state_dicts import describe_state_dicts, find_state_dict_call

_MANY_FRAMES = 20


@dataclass
class LoadFacts:
    facts: dict[str, Any]
    frames: list[Frame]
    """Down to the innermost cell, whose statement is the one to patch and run again."""
    file: object = None


def describe_load(error: BaseException) -> LoadFacts | None:
    frames = frames_of(error)
    for earlier in chain_of(error):
        # A library may have caught the loader's error and raised its own.
        if load := find_load(frames if earlier is error else frames_of(earlier)):
            callers = load.callers if earlier is error else frames
            in_cell = _down_to_cell(callers)
            is_direct = earlier is error and len(in_cell) == len(callers) and load.call is not None
            call = callers[-1].text_of(load.call) if is_direct and load.call else None
            return LoadFacts({"load": {**load.describe(), "call": call}}, in_cell, load.file)
    index = find_state_dict_call(frames)
    if index is None:
        return None
    in_cell = _down_to_cell(frames[:index])
    facts = {"isDirect": len(in_cell) == index, "hasRemoveprefix": sys.version_info >= (3, 9)}
    return LoadFacts({"stateDicts": {**describe_state_dicts(frames[index]), **facts}}, in_cell)


def _down_to_cell(frames: list[Frame]) -> list[Frame]:
    for index in reversed(range(len(frames))):
        source = frames[index].source
        if source is not None and source.path is None and frames[index].statements:
            return frames[: index + 1]
    return []


def describe_endless_getattr(error: BaseException) -> dict[str, Any] | None:
    frames = frames_of(error) if isinstance(error, RecursionError) else []
    counts = Counter(frame.code for frame in frames if frame.code.co_name == "__getattr__")
    code, count = counts.most_common(1)[0] if counts else (None, 0)
    if code is None or count < _MANY_FRAMES or code.co_argcount < 2:
        return None
    last = [frame for frame in frames if frame.code is code][-2]
    instance, name = (last.locals.get(parameter) for parameter in code.co_varnames[:2])
    try:
        is_blank = not object.__getattribute__(instance, "__dict__")
    except AttributeError:
        is_blank = True
    return {"site": function_site(code), "attribute": str(name)} if is_blank else None
