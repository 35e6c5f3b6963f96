"""Which projects a path belongs to."""

from __future__ import annotations

import json
import os

from statemachine.model.patterns import HOME, WORKFLOW_FILE
from statemachine.model.state import initial, untouched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType

    from statemachine.model.shapes import State, Workflow

INITIALISED = f"{HOME}/initialised"
"""Marks a root whose workflow file may since have been deleted."""
DROP_IN = f"{HOME}/drop-in"
"""Marks a drop-in root until its session file's removal has been recorded."""
DATABASE = f"{HOME}/events.db"
PINNED_STORE = f"{HOME}/store.json"
"""Names the log on a server that this working tree uses."""
DROP_IN_PRESET = "mistaber"

_drop_in: list[Workflow] = []


def drop_in_workflow() -> Workflow:
    """The drop-in preset, translated ahead of time: this runs outside projects, where nothing is cached."""
    if not _drop_in:
        with open(os.path.join(os.path.dirname(__file__), "..", "mistaber", "drop-in.json"), "rb") as file:
            _drop_in.append(json.load(file))
    return _drop_in[0]


def sessionless_state() -> State:
    """What applies where there is no project."""
    workflow = drop_in_workflow()
    return {
        **initial(),
        "workflow": workflow,
        "checkpoints": {n: untouched() for n in workflow["checkpoints"]},
    }


def upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def git_top(folder: str) -> str | None:
    return next((each for each in upwards(folder) if _holds(each, ".git")), None)


def is_initialised(folder: str) -> bool:
    return _holds(folder, WORKFLOW_FILE) or _holds(folder, INITIALISED)


def roots_above(folder: str) -> list[str]:
    """The roots whose gates apply in `folder`, nearest first."""
    found = []
    for each in upwards(folder):
        if is_initialised(each):
            found.append(each)
            if _holds(each, ".git"):
                break
    if found:
        return found
    session_file = drop_in_workflow()["source"]["session_file"]
    return [each for each in upwards(folder) if _holds(each, session_file) or _holds(each, DROP_IN)][:1]


def relative(path: str, root: str, flavour: ModuleType = os.path) -> str | None:
    """An absolute path as patterns see it: from the root, with slashes. None if it lies outside."""
    path, root = (_plain(each, flavour) for each in (path, root))
    prefix = root.rstrip(flavour.sep) + flavour.sep
    if not flavour.normcase(path + flavour.sep).startswith(flavour.normcase(prefix)):
        return None
    segments: list[str] = path[len(prefix) :].split(flavour.sep)
    if flavour.sep == "\\":  # Windows opens the same file for `a.lp`, `a.lp. ` and `a.lp::$DATA`
        segments = [segment.partition(":")[0].rstrip(". ") for segment in segments]
    return "/".join(segments)


def _plain(path: str, flavour: ModuleType) -> str:
    path = str(flavour.normpath(path))
    if flavour.sep == "\\":
        return path.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
    return "/" + path.lstrip("/")


def _holds(folder: str, name: str) -> bool:
    return os.path.lexists(os.path.join(folder, name))
