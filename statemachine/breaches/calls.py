"""When the agent's calls and background jobs ran. A change is an outside one only if no call can have made it.

Each has a span, in a file of its own: `from`, and `to` once its end is seen.
"""

from __future__ import annotations

import os
import time
from functools import cached_property
from typing import TYPE_CHECKING

from phasegate.statemachine import disk
from phasegate.statemachine.home import Home

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

LONGEST_CALL = 15 * 60
"""A call whose end is still unseen after this counts as a background job."""
LONGEST_JOB = 24 * 3600
"""How long a job whose end nobody tells of is taken to run."""
_SLOWEST_HOOK = 30
"""How long after a command's end its hook may start, on a busy machine."""
_FOLDER, _LOOKED = "running", "looked.json"


def note_start(home: Home, name: str, chat: str | None, is_blind: bool = False) -> None:
    """`is_blind` says that the files could not be looked at first, so any change may be this call's."""
    _write(home, name, {"chat": chat, **({"from": 0} if is_blind else {})})


def note_end(home: Home, name: str, seconds: float | None) -> None:
    """`seconds` leave out the time that it waited for the user's permission."""
    now, span = time.time(), _read(home, name)
    ran = now - seconds - _SLOWEST_HOOK if seconds is not None else 0
    began = ran
    if span:
        began = span["from"] and max(span["from"], ran)  # a blind call stays so
    _write(home, name, {"chat": None, "from": began, "to": now})


def note_write(home: Home, name: str, at: float) -> None:
    """A file tool has ended. It may have changed another file too, by a hard link or a formatter's hook."""
    _write(home, name, {"chat": None, "from": at, "to": time.time()})


def note_job(home: Home, name: str, chat: str | None) -> None:
    """`chat` is the one whose client runs it, and will tell when it has ended."""
    _write(home, f"{name}-job", {"chat": chat, "is_job": True})


def note_turn_end(home: Home, chat: str, has_jobs: bool) -> None:
    """A call that was declined or interrupted has no end of its own."""
    for name, span in _spans(home).items():
        if span["chat"] == chat and "to" not in span and not (has_jobs and "is_job" in span):
            _write(home, name, {**span, "to": time.time()})


def note_scan(home: Home, at: float, thorough: bool) -> None:
    """A comparison of the files began then. A thorough one has found all that the calls before it did."""
    home.local.put(_LOOKED, at)
    if not thorough:
        return
    for name, span in _spans(home).items():
        if _end_of(span) < at - _SLOWEST_HOOK:
            disk.remove(home.local.path(f"{_FOLDER}/{name}"))


class Calls:
    """The questions are about a change that has only now been found, dated by `at`."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def may_have_made(self, at: float) -> bool:
        return any(
            self._fits(span, at) and ("to" in span or not span["from"] or at < span["from"] + LONGEST_CALL)
            for span in self._spans
            if "is_job" not in span
        )

    def had_a_job(self, at: float) -> bool:
        return any(self._fits(span, at) for span in self._spans)

    def _fits(self, span: Json, at: float) -> bool:
        """A file that is older than the last look came with its folder, or was hidden, so its date proves nothing."""
        return bool(at < self._looked or span["from"] <= at <= _end_of(span))

    @cached_property
    def _spans(self) -> list[Json]:
        return list(_spans(self._home).values())

    @cached_property
    def _looked(self) -> float:
        return float(self._home.local.get(_LOOKED) or 0)


def _end_of(span: Json) -> float:
    return float(span.get("to", span["noted"] + LONGEST_JOB))


def _spans(home: Home) -> dict[str, Json]:
    folder = home.local.path(_FOLDER)
    names = [n for n in os.listdir(folder) if "." not in n] if os.path.isdir(folder) else []
    return {name: span for name in names if (span := _read(home, name))}


def _read(home: Home, name: str) -> Json | None:
    """It begins by the clock that dates the files."""
    span, noted = home.local.get(f"{_FOLDER}/{name}"), disk.changed_at(home.local.path(f"{_FOLDER}/{name}"))
    return {"from": noted, **span, "noted": noted} if isinstance(span, dict) and noted else None


def _write(home: Home, name: str, span: Json) -> None:
    home.local.put(f"{_FOLDER}/{name}", span)
