"""A checkpoint's earlier submissions and answers, which the state forgets once it is submitted anew."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from phasegate.events.event import Event, parse
from phasegate.events.store import Store
from phasegate.statemachine.approvals.carries import is_mergeable, merged, with_conflicts
from phasegate.statemachine.events import REQUESTS
from phasegate.statemachine.git.hashing import id_of
from phasegate.statemachine.legacy import history_in
from phasegate.statemachine.modes import bare, tag_of
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.shapes import History, Manifest, State, Submission
from phasegate.statemachine.state import STATELESS, carries_merges
from phasegate.statemachine.store import journal

_SUBMISSIONS = [REQUESTS[name].event for name in ("submit", "narrow")]
_ANSWERS = [REQUESTS[name].event for name in ("approve", "endorse", "reject")]
_REOPENINGS = [REQUESTS[name].event for name in ("amend", "reopen")]
_NO_PLAIN_APPROVALS = [REQUESTS[name].event for name in ("reject", "override", "skip", "pass")]


class Round(NamedTuple):
    """A submission, and the answers to it."""

    manifest: Manifest
    before: Manifest
    answers: list[Event]


class Approved(NamedTuple):
    """A submission that was approved, and by whom."""

    by: str
    manifest: Manifest
    before: Manifest
    history: History


def last_round(store: Store, state: State, name: str) -> Round | None:
    """The last one in this session that a human answered."""
    found, current = None, None
    for event in _events_of(store, state, name):
        if "revocation" in event["data"]:
            found = None
        if "manifest" in event["data"]:
            current = Round(event["data"]["manifest"], event["data"]["before"], [])
        elif current and event["type"] in _ANSWERS:
            current.answers.append(event)
            found = current
    return found


def last_approved(store: Store, state: State, name: str) -> Approved | None:
    """None unless a human's last answer for it in this session was a plain approval."""
    found, submitted, former = None, None, None
    history: History = {}
    for event in _events_of(store, state, name):
        if "revocation" in event["data"]:
            found = former = None
        if event["type"] in _SUBMISSIONS:
            submitted = event["data"]
            history = history if "leave_out" in submitted else history_in(submitted)
        elif event["type"] == REQUESTS["approve"].event and submitted:
            found = Approved(event["actor"]["name"], submitted["manifest"], submitted["before"], history)
        elif event["type"] in _REOPENINGS and event["data"]["from"] == "approved":
            former = found
        elif event["type"] == REQUESTS["restore"].event:
            found = former
        elif event["type"] in _NO_PLAIN_APPROVALS:
            found = None
    return found


def on_the_trunk(log: Log, state: State, name: str, before: Manifest) -> set[str]:
    """Of the files of an earlier round, each with what it was `before`, those whose change the trunk has taken since.

    They have left the submission, but nobody has put them back. Only a checkout can tell.
    """
    fixed = state["checkpoints"][name]["submission"]
    if not (isinstance(log, Project) and before):
        return set()
    tree = log.checkout(state).tree
    theirs = tree.files_at((fixed and fixed.get("shared")) or tree.upstream_base, before)
    now = tree.digests(before)
    return {
        path for path, old in before.items() if tree.upstream_base and old != theirs.get(path) == now[path]
    }


def starting_points(
    log: Log, state: State, last: Approved, before: Manifest, most_marked: float = math.inf
) -> tuple[Manifest, dict[str, bytes]]:
    """For files that are now compared with `before`: what they would be with only the last approval's change.

    Where upstream has moved, that is git's merge, with any conflicts marked. Such texts are returned too.
    To mark them takes a call to git for each file. Those past `most_marked` are left out, and so show in full.
    """
    known = {path: blob for path, blob in last.manifest.items() if last.before.get(path) == before.get(path)}
    sides = {
        path: [blob, last.before.get(path) or "", before.get(path) or ""]
        for path, blob in last.manifest.items()
        if blob and path not in known and before.get(path) and carries_merges(state["workflow"])
    }
    texts = {"": b"", **log.fetch([blob for each in sides.values() for blob in each if blob])}
    sides = {p: each for p, each in sides.items() if all(b in texts and is_mergeable(texts[b]) for b in each)}
    triples = [(texts[ours], texts[base], texts[theirs]) for ours, base, theirs in sides.values()]
    made = {}
    for (path, (ours, base, theirs)), own, clean in zip(sides.items(), triples, merged(triples), strict=True):
        is_marked = clean is None and (most_marked := most_marked - 1) >= 0
        if (text := with_conflicts(*own) if is_marked else clean) is not None:
            tag = tag_of(theirs if tag_of(ours) == tag_of(base) else ours)
            known[path] = blob = tag + id_of(text, "sha1" if len(bare(ours)) == 40 else "sha256")
            made[blob] = text
    return known, made


def note_of(store: Store, fixed: Submission) -> str | None:
    """What its submitter said with it."""
    events = map(parse, store.read(fixed["seq"] - 1, fixed["seq"]))
    return next((str(each["data"]["reason"]) for each in events if each["data"]["reason"]), None)


def _events_of(store: Store, state: State, name: str) -> Iterator[Event]:
    """A checkpoint's events in the open session. The log is not read unless somebody has answered for it."""
    session = state["session"]
    if not (session and state["checkpoints"][name]["answered"]):
        return
    for event in map(parse, journal.read(store, state, session["seq"], state["head"]["seq"], STATELESS)):
        if event["data"].get("checkpoint") == name and event["session"] == session["id"]:
            yield event
