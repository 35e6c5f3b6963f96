"""What each reviewer has been shown: which files' changes, and which submission.

It is a cache: without it, a later round only shows more.
"""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Collection, Iterable
from typing import Any

from phasegate.events.event import digest, fingerprint, parse
from phasegate.statemachine import events
from phasegate.statemachine.asks.rules import as_checkpoints
from phasegate.statemachine.disk import Cache
from phasegate.statemachine.modes import bare
from phasegate.statemachine.project import Log
from phasegate.statemachine.shapes import Json, State, Submission
from phasegate.statemachine.state import STATELESS, waiting

MOST_LOGS = 20_000
_SUBMISSIONS = [events.REQUESTS[action].event for action in ("submit", "narrow", "ask")]
_ANSWERS = [
    events.REQUESTS[action].event
    for action in ("approve", "endorse", "reject", "override", "allow", "second", "deny")
]

Changes = dict[str, tuple[str | None, str | None]]
"""By path, the two ends of a change that was shown in full."""


class Seen:
    """The changes of one checkpoint that one reviewer has been shown.

    A look counts only once the reviewer has answered, so looking twice shows the same twice.
    """

    def __init__(self, cache: Cache | None, state: State, name: str, names: list[str]) -> None:
        """`names` are those that one reviewer answers under."""
        self._session = state["session"] and state["session"]["id"]
        key = [state["log"], self._session, name, names[0]]
        self._notes = cache or users_cache()  # a reviewer with no checkout has their own
        self._note = f"seen-{fingerprint(key)[:32]}.json"
        answered = state["checkpoints"][name]["answered"]
        self._answer = max((answered[each] for each in names if each in answered), default=None)
        kept = self._notes.get(self._note)
        kept = kept if isinstance(kept, dict) else {}
        self.answered, self._since = _changes(kept.get("answered")), _changes(kept.get("since"))
        if kept.get("answer") != self._answer:
            self.answered, self._since = self.answered | self._since, {}

    def add(self, changes: Changes) -> None:
        if changes:
            self._since |= changes
            shown = {"answer": self._answer, "answered": self.answered, "since": self._since}
            self._notes.put(self._note, shown | {"session": self._session})  # by which `gc` knows it


def users_cache() -> Cache:
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    folder = chosen if os.path.isabs(chosen) else os.path.expanduser("~/.cache")
    return Cache(os.path.join(folder, "phasegate"))


def _changes(kept: Any) -> Changes:
    try:
        pairs = {path: (old, new) for path, (old, new) in kept.items()}
        blobs = (blob for pair in pairs.values() for blob in pair if blob is not None)
        return pairs if all(re.fullmatch("[0-9a-f]{40,64}", bare(blob)) for blob in blobs) else {}
    except (AttributeError, TypeError, ValueError):
        return {}


# Which submission each reviewer was last shown, so that an answer which shows nothing is not to a later one.


def note_rows(login: str | None, rows: Iterable[Json]) -> None:
    """These rows of the queue were put before the reviewer, who on a server is this login."""
    looks = _read(login)
    new: dict[str, dict[str, int]] = {}
    for row in rows:
        new.setdefault(row["log"], looks.pop(row["log"], {}))[row["checkpoint"]] = row["seq"]
    if new:
        users_cache().put(_file(login), dict([*looks.items(), *new.items()][-MOST_LOGS:]))


def note_submission(log: Log, state: State, name: str) -> None:
    if fixed := _waiting_submission(state, name):
        note_rows(_login(log), [{"log": state["log"], "checkpoint": name, "seq": fixed["seq"]}])


def submission_meant(
    log: Log, state: State, name: str, names: Collection[str], *, is_named: bool, must_look: bool
) -> str | None:
    """The hash of the submission that an answer for this checkpoint is to. If that no longer waits, it is late.

    It is the one that the reviewer, who has these `names`, was last shown and has not answered. With `must_look`,
    one that they were not shown is meant only if it is the first. Unless the checkpoint `is_named`, any counts.
    """
    if not (fixed := _waiting_submission(state, name)):
        return None
    looks, store = _read(_login(log)).get(str(state["log"]), {}), log.journal.store
    seen = looks.get(name, 0) if is_named else max(looks.values(), default=0)
    if fixed["seq"] in (seen, looks.get(name)):
        return fixed["hash"]
    if seen and (must_look or not _has_answered(log, seen, names)):
        return next(map(digest, store.read(seen - 1, seen)), fixed["hash"])
    lines = store.read(0, fixed["seq"] - 1, _all_but(_SUBMISSIONS)) if must_look else ()
    earlier = (line for line in lines if not is_named or parse(line)["data"].get("checkpoint") == name)
    last = deque(earlier, maxlen=1)
    return digest(last[0]) if last else fixed["hash"]


def _waiting_submission(state: State, name: str) -> Submission | None:
    state = as_checkpoints(state)
    return state["checkpoints"][name]["submission"] if name in waiting(state) else None


def _has_answered(log: Log, after: int, names: Collection[str]) -> bool:
    if remote := log.journal.remote:
        return any(seq > after and who == remote.login for seq, who in remote.stamps(_ANSWERS).items())
    answers = map(parse, log.journal.store.read(after, None, _all_but(_ANSWERS)))
    return any(event["actor"]["name"] in names for event in answers)


def _all_but(types: list[str]) -> list[str]:
    every = {*STATELESS, *events.OBSERVATIONS, *(each.event for each in events.REQUESTS.values())}
    return sorted(every.difference(types))


def _login(log: Log) -> str | None:
    return log.journal.remote.login if log.journal.remote else None


def _file(login: str | None) -> str:
    return f"looks-{digest(login or '')[:16]}.json"


def _read(login: str | None) -> dict[str, dict[str, int]]:
    """By log and checkpoint, the submission's seq."""
    try:
        kept = users_cache().get(_file(login))
        return {log: {name: int(seq) for name, seq in each.items()} for log, each in kept.items()}
    except (AttributeError, TypeError, ValueError):
        return {}
