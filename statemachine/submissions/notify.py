"""The workflow's `notify` command, which tells a human elsewhere that the work waits for them, and why."""

from __future__ import annotations

import subprocess
import tempfile

from phasegate.events.event import Event, encode, now
from phasegate.statemachine import system
from phasegate.statemachine.asks.messages import subject
from phasegate.statemachine.asks.rules import as_checkpoints
from phasegate.statemachine.home import Home
from phasegate.statemachine.masking import masked
from phasegate.statemachine.reviewers.rules import panels
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import breached, is_for_the_forge, shut
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.text import listed


def of_submission(home: Home, state: State, event: Event) -> None:
    """One for the forge is announced once its pull request holds it."""
    if not is_for_the_forge(state["workflow"], name := event["data"]["checkpoint"]):
        _of_review(home, state, name, {**event["data"], "time": event["time"]}, {})


def of_pull_request(home: Home, state: State, name: str, url: str) -> None:
    if fixed := state["checkpoints"][name]["submission"]:
        _of_review(home, state, name, {**fixed}, {"url": url})


def _of_review(home: Home, state: State, name: str, submission: Json, more: Json) -> None:
    facts = {key: submission[key] for key in ("manifest", "evidence", "time")} | more
    for panel in panels(state["workflow"], [name]):
        facts |= {"quorum": panel.needed, "awaited": panel.awaited([])}
    _start(home, state, "review", name, f"{name} is waiting for your review.", facts)


def of_ask(home: Home, state: State, name: str) -> None:
    asked = state["asks"][name]["asked"]
    facts: Json = {"action": asked["action"], "command": asked["command"]}
    for panel in panels(as_checkpoints(state)["workflow"], [name]):
        facts |= {"quorum": panel.needed, "awaited": panel.awaited([])}
    _start(home, state, "ask", name, f"The agent asks you to allow {subject(asked)}.", facts)


def of_breaches(home: Home, state: State) -> None:
    """Once for each file, however often it changes while it waits."""
    opened = sorted(each["since"] for each in state["copies"].values())
    if state["breaches"] and chats.is_news(home, ["notified", state["log"], opened[-1:]]):
        said = f"{listed(state['breaches'])} changed behind a shut gate. Keep that, or undo it."
        _start(home, state, "breach", next(iter(shut(state)), None), said, {"manifest": breached(state)})


def of_standstill(home: Home, state: State, name: str | None, said: str) -> None:
    """The agent has stopped, and its work is not submitted."""
    _start(home, state, "stuck", name, said, {})


def _start(home: Home, state: State, cause: str, name: str | None, said: str, more: Json) -> None:
    """Start the command and leave it to itself, so that it can neither stall nor fail us."""
    if not (command := state["workflow"]["source"].get("notify")):
        return
    session = state["session"]
    facts: Json = {
        "cause": cause,
        "message": masked(said),
        "checkpoint": name,
        "manifest": {},
        "evidence": {},
    }
    facts |= {
        "target": session and session["target"],
        "session": session and session["id"],
        "log": state["log"],
    }
    with tempfile.TemporaryFile() as feed:
        feed.write(encode({**facts, "time": now(), "root": home.root, **more}).encode() + b"\n")
        feed.seek(0)
        subprocess.Popen(
            system.shell(command),
            cwd=home.root,
            stdin=feed,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **system.detached(),
        )
