"""What a workflow needs of a host, in no host's words."""

from __future__ import annotations

from dataclasses import dataclass

from statemachine.model.catalogue import ANYONE, ASKABLE
from statemachine.model.shapes import Json

FREE_COMMANDS = (*(name for name, kind in ASKABLE.items() if kind.who == ANYONE), "status", "wait", "check")
"""The commands that need no permission prompt. `run` is none of them, as it runs anything."""


@dataclass(frozen=True)
class Needs:
    tools: tuple[str, ...] = ()  # that the workflow names, which the gate must hear of too
    turns: bool = False  # to hear of the end of a turn, and to wake an idle agent
    plans: bool = False  # to hear of the host's own plan dialog
    commands: tuple[str, ...] = ()  # of phasegate's, to be run with no prompt
    how_to_install: str | None = None  # for whoever lacks phasegate. None keeps what the settings say


def of(source: Json, how_to_install: str | None = None) -> Needs:
    plans = "plan_mode" in source
    turns = plans or source["version"] >= 2 or source.get("steps") == "auto"
    return Needs(tuple(source.get("tools", {})), turns, plans, FREE_COMMANDS if turns else (), how_to_install)
