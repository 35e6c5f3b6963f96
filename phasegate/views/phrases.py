"""Events, evidence, times and origins in a few words. What comes out is plain text, not yet escaped."""

from __future__ import annotations

from datetime import UTC, datetime

from phasegate.events.event import Actor, Event
from phasegate.statemachine.asks.messages import how_it_ended
from phasegate.statemachine.breaches.messages import mark_label
from phasegate.statemachine.evidence.messages import expectation
from phasegate.statemachine.sessions.messages import why_stale
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import RETURNS, REVOKED, RUN_ENDED, RUN_STARTED, SET_ASIDE
from phasegate.statemachine.store.journal import STAND_IN
from phasegate.statemachine.text import counted, listed, one_line

VOUCHED = "The database vouches for the login and the age. The rest is the agent's own word."
_CHANNELS = {
    ("terminal", "command"): "in a terminal",
    ("terminal", "page"): "on the review page",
    ("terminal", "api"): "through the Python API, in a terminal",
    ("terminal", ""): "in a terminal or on the review page (the log does not say which)",
    ("chat", "command"): "in the chat",
    ("chat", "page"): "on the review page, opened from the chat",
    ("chat", ""): "in the chat or on a review page opened from it (the log does not say which)",
    ("signed", "command"): "with a signature, on the command line",
    ("signed", "page"): "with a signature, on the review page",
    ("signed", "api"): "with a signature, through the Python API",
    ("signed", ""): "with a signature",
    ("dialog", ""): "in the client's plan dialog",
}


def channel_of(actor: Actor) -> str:
    """How a human answered. An event from before `via` was noted cannot tell the page from what opened it."""
    channel = actor["channel"]
    known = _CHANNELS.get((channel, str(actor.get("via")))) or _CHANNELS.get((channel, ""))
    return known or f"through the channel {channel}"


def channel_word(actor: Actor | Json) -> str:
    """The channel, but `page` where an unsigned answer was given there."""
    return "page" if actor.get("via") == "page" and actor["channel"] != "signed" else actor["channel"]


def age(time: str) -> str:
    try:
        seconds = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
    except (ValueError, TypeError):
        return time
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return f"{counted(int(seconds // size), unit)} ago"
    return "just now"


def origin(row: Json) -> str:
    """Whose a log is, by a row of the queue."""
    place = " on ".join(filter(None, [row["repository"] or "unknown repository", row["branch"]]))
    machine = " at ".join(filter(None, [row["client"], row["host"]]))
    login = f"login {row['login']}" if row["login"] else None
    # Ours comes first, and the agent's words cannot hold the mark between the parts.
    return " · ".join(one_line(each).replace("·", ".") for each in (login, place, machine) if each)


def place_of(row: Json) -> str:
    """To follow the name of a piece of work. It is empty where nothing is known."""
    repository = f" in {one_line(row['repository'])}" if row["repository"] else ""
    return repository + (f" on {one_line(row['branch'])}" if row["branch"] else "")


def result(evidence: Json) -> str:
    counts = [f"{number} {word}" for word, number in (evidence["counts"] or {}).items() if number]
    said = ", ".join(counts) or str(evidence["error_type"] or "")
    return ", ".join(filter(None, [said, expectation(evidence)]))


def tone_of(evidence: Json) -> str:
    """The verdict whose colour a result has. An expected failure is good news."""
    verdict: str = evidence["verdict"]
    return {"pass": "fail", "fail": "pass"}.get(verdict, verdict) if "expect" in evidence else verdict


def detail_of(event: Event | Json) -> str:
    """What an event says beyond its type."""
    try:
        return _detail(event["type"], event["data"])
    except (KeyError, TypeError, AttributeError):  # on a server, an agent can append any data
        return "(malformed)"


def _detail(kind: str, data: Json) -> str:
    reason = f": {data['reason']}" if data.get("reason") else ""
    if kind == "ask.submitted":
        return f"{data['checkpoint']} `{data['asked']['command']}`"
    if kind == RUN_STARTED:
        return f"`{data['run']['command']}`" + (f", allowed as {data['ask']}" if "ask" in data else "")
    if kind == RUN_ENDED:
        return f"of event {data['run']}: {how_it_ended(data)}"
    if kind.startswith("gate."):
        what = f"`{data['facts']['run']['command']}`" if data["action"] == "run" else listed(data["paths"], 3)
        attempt = f"{data['action']} {what}".rstrip()
        why = f"needs {data['needs']}: {data['why']}" if data["needs"] else data["why"]
        watched = ", let through by watch mode" if "watched" in data else ""
        return f"{attempt} ({why}){watched}"
    if kind.startswith("breach."):
        return str(data["path"]) + (f" by `{data['command']}`" if data["command"] else "") + reason
    if kind.startswith("outside."):
        return str(data["path"]) + (
            f" {mark_label(bool(data['background']))}" if "background" in data else ""
        )
    if kind == "evidence.recorded":
        run = f"{data['name']} {data['verdict']} {result(data)}".rstrip()
        return f"{run} in `{data['command'] or 'bare text'}`"
    if kind == REVOKED:
        return listed(data["approvals"], 3) + reason
    if kind == STAND_IN:
        return f"a {data['type']} that counts for nothing: {data['why']}"
    if kind == SET_ASIDE:
        seqs = [str(each["seq"]) for each in data["events"]]
        return f"event{'s' * (len(seqs) > 1)} {listed(seqs, 3)}{reason}"
    if kind == "request.refused":
        return f"{data['request']}: {data['message']}"
    if kind == "checkpoint.borrowed":
        return f"{data['checkpoint']}, from session {data['loan']['session']} of log {data['loan']['log']}"
    if kind == "session.parked":
        return "another branch is checked out"
    if kind in ("session.moved", *RETURNS):
        conflict = (
            f", to review the resolution of {listed(data['resolving'], 3)}" if "resolving" in data else ""
        )
        return f"on {data['branch'] or 'no branch'}{conflict}{reason}"
    if "branches" in data:
        said = [
            f"{name} is now on {to}" if to else f"{name} is over" for name, to in data["branches"].items()
        ]
        return f"branches changed: {listed(said, 3)}"
    if "taken_in" in data:
        return f"no longer left out: {listed(data['taken_in'], 3)}"
    if "leave_out" in data:
        return f"{data['checkpoint']}, leaving out {listed(data['leave_out'], 3)}"
    if "leftovers" in data:
        return f"left uncommitted: {listed(data['leftovers'], 3)}; copies are in {data['kept']}"
    if "resting" in data:
        return f"left from earlier work: {listed(data['resting'], 3)}"
    if "hidden" in data:
        return f"stashed or committed behind a shut gate: {listed([path for path, _ in data['hidden']], 3)}"
    if kind == "tree.observed":
        drift = data.get("facts", {}).get("drift", {})
        said = [
            f"{name}: {why_stale(paths, 3) if paths else 'as submitted again'}"
            for name, paths in drift.items()
        ]
        return "; ".join(said) or (
            "the gated files' baseline moved" if "baselines" in data else "covered files changed"
        )
    if kind.startswith("workflow."):
        return " → ".join(data["workflow"]["checkpoints"])
    words = [
        "by quick OVERRIDE" if kind == "change.approved" else "",
        data.get("checkpoint") or data.get("target") or data.get("outcome") or "",
        "as untouched" if kind == "checkpoint.skipped" and "outcome" in data else "",
        "with --reset-later" if "reset_later" in data else "",
        "with --always" if "always" in data else "",
        f"as {data['to']}" if kind == "checkpoint.imported" else "",
        f"({listed(data['manifest'], 3) or 'no files'})" if "manifest" in data else "",
    ]
    return " ".join(filter(None, words)) + reason
