"""`status --line`: the state in a few words, at a hook's speed. It appends nothing, and holds nobody's text."""

from __future__ import annotations

import os

from phasegate.events.errors import Error
from phasegate.statemachine.projects import open_project, roots_above
from phasegate.statemachine.reviewers.rules import endorsements, panel_of
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import (
    APPROVED,
    PENDING,
    awaited,
    is_watching,
    marked,
    obstacle,
    waiting,
    waiting_asks,
)
from phasegate.statemachine.submissions.drift import drift_now
from phasegate.statemachine.text import counted


def status_line() -> str:
    """Outside a project it is empty, so that a shell prompt can always ask."""
    try:
        if not (found := roots_above(os.path.realpath(os.getcwd()))):
            return ""
        project = open_project(found[0])
        state = project.state()
        approved = [name for name, each in state["checkpoints"].items() if each["status"] == APPROVED]
        words = _words(state, drift_now(state, project.checkout(state), approved))
        is_watched = is_watching(state["workflow"] if state["log"] else project.known_workflow())
    except (Error, OSError):
        return "phasegate: trouble, run phasegate status"
    return f"phasegate{' (watch mode)' if is_watched else ''}: {', '.join(words)}"


def _words(state: State, drift: dict[str, list[str]]) -> list[str]:
    checkpoints, words = state["checkpoints"], []
    if state["breaches"]:
        words.append(f"BREACH in {counted(len(state['breaches']), 'file')}")
    if outside := marked(state):
        words.append(counted(len(outside), "outside change"))
    if asks := waiting_asks(state):
        words.append(f"{counted(len(asks), 'question')} waiting for your yes")
    if not state["session"]:
        return [*words, "no session"]
    current = next(iter(waiting(state)), None) or obstacle(state, list(checkpoints), drift)
    passed = [name for name in checkpoints if name != current and checkpoints[name]["status"] == APPROVED]
    shown = [*passed[-1:], current] if current else passed[-2:]
    return [*words, *(f"{name} {_word_for(state, name, drift)}" for name in shown)]


def _word_for(state: State, name: str, drift: dict[str, list[str]]) -> str:
    checkpoint = state["checkpoints"][name]
    if checkpoint["status"] == PENDING:
        panel = panel_of(state["workflow"], name)
        if panel and panel.needed > 1:
            return f"waiting for review ({len(endorsements(state, name))} of {panel.needed})"
        return "waiting for review"
    if checkpoint["status"] != APPROVED:
        return "rejected" if checkpoint["reworking"] else checkpoint["status"].replace("_", " ")
    if drift.get(name):
        return "stale"
    if awaited(state, name):
        return "kept"
    return "skipped" if checkpoint["skipped"] else "overridden" if checkpoint["overrides"] else "approved"
