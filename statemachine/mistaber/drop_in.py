"""Drop-in mode: the `mistaber` preset, in force where the plugin's session file is and `init` has not run."""

from __future__ import annotations

import json
import os

from statemachine.model.patterns import HOME
from statemachine.model.state import initial, untouched
from statemachine.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import State, Workflow

MARK = f"{HOME}/drop-in"
"""Marks a drop-in root until its session file's removal has been recorded."""
PRESET = "mistaber"

_loaded: list[Workflow] = []


def workflow() -> Workflow:
    """The drop-in preset, translated ahead of time: this runs outside projects, where nothing is cached."""
    if not _loaded:
        with open(os.path.join(os.path.dirname(__file__), "drop-in.json"), "rb") as file:
            _loaded.append(json.load(file))
    return _loaded[0]


def sessionless_state() -> State:
    """What applies where there is no project."""
    return {
        **initial(),
        "workflow": workflow(),
        "checkpoints": {n: untouched() for n in workflow()["checkpoints"]},
    }


def root_above(folder: str) -> str | None:
    marks = (workflow()["source"]["session_file"], MARK)
    return next((each for each in roots.upwards(folder) if any(roots.holds(each, m) for m in marks)), None)
