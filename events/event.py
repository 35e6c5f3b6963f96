"""The envelope: one event is one line of JSON, chained to the line before by its hash."""

from __future__ import annotations

import hashlib
import json
import os
import time
from typing import TYPE_CHECKING

from phasegate.events.errors import InvalidEventError, NewerLogError

if TYPE_CHECKING:
    from typing import Any, NotRequired, TypedDict
else:
    TypedDict = dict  # only the type checker reads these shapes, and the hook does without `typing`


class Actor(TypedDict):
    kind: str
    name: str
    channel: str
    via: NotRequired[str]  # what a human answered with, within that channel. No rule reads it


class Event(TypedDict):
    v: int
    rules: int
    log: str
    seq: int
    prev: str
    id: str
    time: str
    type: str
    session: str | None
    actor: Actor
    data: dict[str, Any]


class Head(TypedDict):
    seq: int
    hash: str


Entry = tuple[Event, str]
"""An event and its line. The line's bytes are what is stored and hashed."""


FORMAT = 1
MAX_LINE = 32 * 2**20
START: Head = {"seq": 0, "hash": "0" * 64}

_FIELDS = ("v", "rules", "log", "seq", "prev", "id", "time", "type", "session", "actor", "data")
_decode = json.JSONDecoder().raw_decode


def encode(value: Any) -> str:
    """Compact ASCII JSON, so that a line's bytes depend on no encoding."""
    return json.dumps(value, separators=(",", ":"))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def fingerprint(value: Any) -> str:
    """A digest of a JSON value that does not depend on the order of its keys."""
    return digest(json.dumps(value, separators=(",", ":"), sort_keys=True))


def new_id() -> str:
    return os.urandom(16).hex()


def now() -> str:
    seconds, fraction = divmod(time.time_ns() // 1000, 10**6)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{fraction:06}Z"


def parse(line: str) -> Event:
    """The event on a line, with its envelope checked."""
    try:
        decoded, end = _decode(line)
        event: Event = decoded
        if event["v"] > FORMAT:
            raise NewerLogError(
                f"The log is in format {event['v']}, from a newer version of phasegate. Upgrade phasegate."
            )
        actor = event["actor"]
        if (
            end == len(line)
            and len(event) == len(_FIELDS)
            and event["v"] == FORMAT
            and type(event["seq"]) is type(event["rules"]) is int
            and type(event["log"]) is type(event["prev"]) is type(event["id"]) is str
            and type(event["time"]) is type(event["type"]) is type(event["session"] or "") is str
            and type(actor["kind"]) is type(actor["name"]) is type(actor["channel"]) is str
            and type(event["data"]) is dict
        ):
            return event
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise InvalidEventError(f"it is not an event: one JSON object with the keys {', '.join(_FIELDS)}")


def follow(head: Head, event: Event, line: str) -> Head:
    """The head after `line`, which must come directly after `head`."""
    if event["seq"] != head["seq"] + 1:
        raise InvalidEventError(f"event {event['seq']} stands where event {head['seq'] + 1} belongs")
    if event["prev"] != head["hash"]:
        raise InvalidEventError("its `prev` is not the hash of the line before it: one of them was changed")
    return {"seq": event["seq"], "hash": digest(line)}
