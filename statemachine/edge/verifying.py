"""Verifying a log or an export, in one pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from events.errors import InvalidEventError
from events.store import Event
from statemachine.audit import Audit
from statemachine.edge.signatures import is_signed_by
from statemachine.shapes import Json, State
from statemachine.text import counted


def verify(
    lines: Iterable[str],
    head: str | None = None,
    snapshot: State | None = None,
    each: Callable[[Event], None] | None = None,
) -> Json:
    """`head` is the hash that the last line should have, and `snapshot` what the lines should add up to."""
    audit, error = Audit(is_signed_by), None
    try:
        for line in lines:
            event = audit.take(line)
            if each:
                each(event)
        audit.close()
    except InvalidEventError as invalid:
        seq = audit.state["head"]["seq"] + 1 if audit.state["log"] else audit.first or 1
        error = {"seq": seq, "why": str(invalid)}
    last = audit.state["head"]
    if not error and not audit.state["log"]:
        error = {"seq": 1, "why": "there are no events"}
    if not error and head is not None and head.strip().lower() != last["hash"]:
        error = {"seq": last["seq"], "why": f"the head is {last['hash']}, not the one given"}
    if not error and snapshot and snapshot != audit.state:
        why = "the stored snapshot is not what the events add up to. A human can run `phasegate doctor --repair`"
        error = {"seq": last["seq"], "why": why}
    return {
        "verified": not error,
        "error": error,
        "events": last["seq"] - (audit.first or 1) + 1 if audit.state["log"] else 0,
        "head": last,
        "signed": audit.signed,
        "overrides": audit.overrides,
        "not_established": [] if error else _not_established(audit, head),
    }


def _not_established(audit: Audit, head: str | None) -> list[str]:
    notes = []
    if audit.unsigned or not audit.signed:
        count = f"{counted(audit.unsigned, 'approval')} unsigned" if audit.unsigned else "nothing is signed"
        notes.append(f"Who approved: {count}, and an unsigned log can be rewritten whole.")
    if audit.signed:
        notes.append("That the keys are the right people's: they come from the log's own workflow.")
        notes.append("The time of the last signed event, and what follows it: no signature covers them.")
    if audit.adoptions:
        notes.append(f"Who changed the workflow: {counted(audit.adoptions, 'adoption')}, which no key signs.")
    if head is None:
        notes.append("That the log ends here: give --head a hash that you got elsewhere.")
    if audit.first != 1:
        notes.append(f"What came before event {audit.first}: this is a record, not a whole log.")
    if audit.unjudged:
        notes.append(f"{counted(audit.unjudged, 'gate answer')} on approvals from before this record.")
    return notes
