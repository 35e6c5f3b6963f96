"""Drop-in mode: the `mistaber` preset, in force where the plugin's session file is and `init` has not run."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import TYPE_CHECKING

from phasegate.statemachine import disk
from phasegate.statemachine.patterns import HOME
from phasegate.statemachine.state import initial, untouched

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import State, Workflow

MARK = f"{HOME}/drop-in"
"""Marks a drop-in root until its session file's removal has been recorded."""
PRESET = "mistaber"


@cache
def workflow() -> Workflow:
    """The drop-in preset, translated ahead of time: this runs outside projects, where nothing is cached."""
    with open(os.path.join(os.path.dirname(__file__), "drop-in.json"), "rb") as file:
        translated: Workflow = json.load(file)
    return translated


def sessionless_state() -> State:
    """What applies where there is no project."""
    checkpoints = {name: untouched() for name in workflow()["checkpoints"]}
    return {**initial(), "workflow": workflow(), "checkpoints": checkpoints}


def root_above(folder: str) -> str | None:
    marks = (workflow()["source"]["session_file"], MARK)
    return next((each for each in disk.upwards(folder) if any(disk.holds(each, m) for m in marks)), None)
