"""Whether a failed save destroyed a file that was worth keeping, or only what an earlier failure left."""

from __future__ import annotations

import os
from contextlib import suppress

from .files import born_at

# The last failed save's path, with the time that it was left at and whether that save destroyed a file.
_left: dict[str, tuple[int, bool]] = {}


def destroyed_older_file(path: str, started: float | None) -> bool:
    """`started` is when the failing cell began."""
    born, found = born_at(path), os.stat(path)
    # File times are coarser than the clock.
    started = started - 0.02 if started else found.st_mtime - 2
    destroyed = _left[path][1] if path in _left else born is not None and born < started <= found.st_mtime
    _left.clear()
    _left[path] = (found.st_mtime_ns, destroyed)
    return destroyed


def forget_if_rewritten() -> None:
    """Called before each cell, since a save that then fails leaves no sign of what it replaced."""
    for path, (changed, _) in _left.items():
        with suppress(OSError):
            if os.stat(path).st_mtime_ns == changed:
                return
    _left.clear()
