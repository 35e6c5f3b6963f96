"""What a signature is over."""

from __future__ import annotations

from events.event import fingerprint
from statemachine.model.shapes import Json, State

SIGNED = {
    "checkpoint.approved": ("checkpoint", "reason", "submission"),
    "checkpoint.overridden": ("checkpoint", "reason", "manifest", "unticked"),
    "change.approved": ("reason", "manifest"),
    "breach.accepted": ("path", "after"),
}
"""The events that a key signs, and the data that each signature vouches for."""
SIGNATURE_REACH = 10_000
ENDS_REACH = (*SIGNED, "checkpoint.rejected", "workflow.adopted", "session.begun", "session.ended")
"""A log may move on while a human signs: by fewer than so many events, and by none of these."""


def statement(state: State, kind: str, data: Json) -> str:
    """The text to sign. A submission's hash, or else the head's, ties it to one place in one log."""
    head = data.get("signed_after", state["head"]["hash"])
    place = data["submission"] if kind == "checkpoint.approved" else head
    return f"{kind}\n{place}\n{fingerprint({key: data[key] for key in SIGNED[kind]})}\n"
