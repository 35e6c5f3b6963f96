"""A reviewer's comments, on their way into the log and out of it.

Records get committed, so what a comment takes from a file is kept in a blob, which the comment names as `quoted`.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Protocol

from phasegate.events.errors import Error
from phasegate.events.event import encode, new_id
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git.blobs import is_content_of
from phasegate.statemachine.git.hashing import id_of
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.store.journal import Journal, Transaction
from phasegate.statemachine.submissions.rules import last_line

_MOST_CHARACTERS = 200_000
_TYPES = {
    "path": str,
    "line": int,
    "side": str,
    "text": str,
    "end_line": int,
    "quote": str,
    "suggestion": str,
    "outdated_suggestion": str,
    "blob": str,
}
_QUOTING = ("quote", "suggestion", "outdated_suggestion")


class Log(Protocol):
    """A project, or a log on a server."""

    @property
    def journal(self) -> Journal: ...

    def fetch(self, ids: list[str]) -> dict[str, bytes]: ...


def checked(comments: Iterable[object]) -> list[Json]:
    """Comments as a caller gave them, with the four keys that every comment has, and no other that says nothing."""
    found = [_checked(number, each) for number, each in enumerate(comments, 1)]
    if sum(len(str(value)) for each in found for value in each.values()) > _MOST_CHARACTERS:
        raise Error(f"The comments may have at most {_MOST_CHARACTERS:,} characters in all.")
    return found


def by_reference(tx: Transaction, checkout: Checkout | None, comments: list[Json]) -> list[Json]:
    """As they may stand in an event. Without the salt, a short secret could be guessed from the blob's id."""
    stored, contents = [], {}
    for comment in comments:
        rest = {key: value for key, value in comment.items() if key not in _QUOTING}
        if quoting := {key: comment[key] for key in _QUOTING if key in comment}:
            content = encode({**quoting, "salt": new_id()}).encode()
            rest["quoted"] = id_of(content)
            contents[rest["quoted"]] = content
        stored.append(rest)
    if checkout:
        checkout.blobs.keep(contents)
    if tx.remote and contents:
        tx.remote.put_blobs(contents)
    return stored


def in_full(log: Log, comments: list[Json]) -> list[Json]:
    """As they were made. One whose blob cannot be had keeps its `quoted`."""
    contents = contents_of(log, comments)
    return [spelled_out(each, contents) for each in comments]


def with_quotes(log: Log, state: State) -> State:
    """For whoever is told of the state: with its comments in full. Nothing may be decided or stored from it."""
    if not (contents := contents_of(log, comments_in(state))):
        return state
    copy: State = json.loads(encode(state))
    for review in _reviews(copy):
        review["comments"] = [spelled_out(each, contents) for each in review["comments"]]
    return copy


def comments_in(state: State) -> list[Json]:
    return [comment for review in _reviews(state) for comment in review["comments"]]


def contents_of(log: Log, comments: list[Json]) -> dict[str, bytes]:
    """Their blobs. A working tree keeps those that a reviewer has put on its server."""
    ids = [each["quoted"] for each in comments if "quoted" in each]
    found = log.fetch(ids) if ids else {}
    lacking, home = [blob for blob in ids if blob not in found], getattr(log, "home", None)
    if lacking and home:
        with suppress(Error, OSError):
            stored = log.journal.remote.get_blobs(lacking) if log.journal.remote else {}
            sound = {blob: content for blob, content in stored.items() if is_content_of(blob, content)}
            found |= sound
            Checkout(home).blobs.keep(sound)
    return found


def spelled_out(comment: Json, contents: dict[str, bytes]) -> Json:
    """One comment as it was made, if its blob is among these."""
    if not (content := contents.get(comment.get("quoted", ""))):
        return comment
    kept = json.loads(content)
    rest = {key: value for key, value in comment.items() if key != "quoted"}
    return rest | {key: kept[key] for key in _QUOTING if key in kept}


def _checked(number: int, given: object) -> Json:
    if not isinstance(given, dict):
        raise Error(f"Comment {number} must be a dict with `path`, `line` and `text`.")
    comment: Json = {"side": "new", "text": ""}
    comment |= {key: value for key, value in given.items() if value is not None}
    if fault := _fault(comment):
        raise Error(f"Comment {number} {fault}.")
    defaults = {"end_line": comment["line"], "quote": ""}
    return {key: comment[key] for key in _TYPES if key in comment and comment[key] != defaults.get(key)}


def _fault(comment: Json) -> str | None:
    for key, value in comment.items():
        if key not in _TYPES:
            return f"has the unknown key {key!r}"
        if type(value) is not _TYPES[key]:
            return f"needs {'text' if _TYPES[key] is str else 'a whole number'} for `{key}`"
    if not comment.get("path") or "line" not in comment:
        return "needs a `path` and a `line`"
    first, last = comment["line"], last_line(comment)
    if not (0 < first <= last < 10**9 or first == last == 0):
        return "names no lines: they count from 1 up to `end_line`, and 0 is the whole file"
    if comment["side"] not in ("old", "new"):
        return "needs `old` or `new` for `side`"
    if "suggestion" in comment and (comment["side"] == "old" or not first):
        return "can suggest a replacement only for lines of the new text"
    return None if comment["text"].strip() or "suggestion" in comment else "has no text and no suggestion"


def _reviews(state: State) -> Iterator[Any]:
    """Every answer in the state that can have comments."""
    checkpoints = state["checkpoints"].values()
    approvals = [*(each["approval"] for each in checkpoints), *state.get("parting", {}).values()]
    for approval in filter(None, approvals):
        yield approval
        yield from (each for each in approval.get("endorsements", []) if "comments" in each)
    for checkpoint in checkpoints:
        yield from checkpoint["rejections"]
