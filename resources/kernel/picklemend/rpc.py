"""The one entrance for an attached client. Nothing escapes it: an error here would replace the user's own."""

from __future__ import annotations

import contextlib
import io
import json
import warnings

from .session import Session

session = Session()


class Reply:
    def __init__(self, content: object) -> None:
        self.text = json.dumps(content)

    def __repr__(self) -> str:
        return "Reply"

    def _repr_json_(self) -> dict[str, str]:
        return {"json": self.text}


def call(request: str) -> Reply:
    try:
        session.runs.wipe_traces()
        method, arguments = json.loads(request)
        quiet = io.StringIO()
        with warnings.catch_warnings(), contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
            warnings.simplefilter("ignore")
            return Reply({"result": getattr(session, method)(**arguments)})
    except BaseException as error:
        return Reply(
            {"error": str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"}
        )
