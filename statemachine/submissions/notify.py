"""The workflow's `notify` command, which tells a reviewer elsewhere of a submission."""

from __future__ import annotations

import subprocess
import tempfile

from phasegate.events.event import Event, encode
from phasegate.statemachine.reviewers.rules import panels
from phasegate.statemachine.shapes import State


def notify(root: str, state: State, event: Event) -> None:
    """Start the command and leave it to itself, so that it can neither stall nor fail us."""
    if not (command := state["workflow"]["source"].get("notify")) or not state["session"]:
        return
    facts = {key: event["data"][key] for key in ("checkpoint", "manifest", "evidence")}
    facts |= {"target": state["session"]["target"], "session": event["session"], "log": event["log"]}
    for panel in panels(state["workflow"], [facts["checkpoint"]]):
        facts |= {"quorum": panel.needed, "awaited": panel.awaited([])}
    with tempfile.TemporaryFile() as feed:
        feed.write(encode({**facts, "time": event["time"], "root": root}).encode() + b"\n")
        feed.seek(0)
        subprocess.Popen(
            command,
            shell=True,
            cwd=root,
            stdin=feed,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
