"""Verifying a log or an export, in one pass."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import Event, Head, digest
from phasegate.statemachine.audit import Audit, SetAsideAudit
from phasegate.statemachine.events import SIGNED
from phasegate.statemachine.home import Home
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import is_watching
from phasegate.statemachine.store import server_log
from phasegate.statemachine.store.journal import Journal, new_audit
from phasegate.statemachine.store.messages import LOST, cut_short, set_aside_command
from phasegate.statemachine.text import counted, listed

Watch = Callable[[Iterator[str], Callable[[str], float]], Iterator[str]]
"""Passes lines on, and is told what share of the whole each one is."""


def verify_log(
    journal: Journal,
    head: str | None = None,
    watch: Watch | None = None,
    each: Callable[[Event, State], None] | None = None,
    *,
    home: Home | None = None,
) -> Json:
    """A stored log, held against all that its store knows of it, and its working tree if `home` is given."""
    last, snapshot = journal.stored()
    remote, lines = journal.remote, journal.store.read(0, last["seq"])
    result = verify(
        watch(lines, lambda line: 1 / last["seq"]) if watch else lines,
        head,
        snapshot if snapshot["head"]["seq"] >= last["seq"] else None,
        each,
        _end(last, snapshot),
        writers=remote.stamps(list(SIGNED)) if remote else {},
        on_server=remote.log if remote else None,
    )
    if result["verified"] and (seq := _lost_event(journal, home, last)):
        return result | {
            "verified": False,
            "error": {"seq": seq, "why": LOST},
            "not_established": [],
        }
    return result


def whole_log(journal: Journal, home: Home | None = None) -> Iterator[str]:
    """A stored log's lines. Raises after the last unless the log is known to end there."""
    last, snapshot = journal.stored()
    end, line = _end(last, snapshot), None
    for line in journal.store.read(0, last["seq"]):
        yield line
    if end["seq"] and (line is None or digest(line) != end["hash"]):
        raise InvalidEventError(f"Not sealed: {cut_short(end['seq'])}. Run `phasegate verify`.")
    if seq := _lost_event(journal, home, last):
        raise InvalidEventError(f"Not sealed, for lack of event {seq}: {LOST}.")


def verify(
    lines: Iterable[str],
    head: str | None = None,
    snapshot: State | None = None,
    each: Callable[[Event, State], None] | None = None,
    end: Head | None = None,
    *,
    writers: dict[int, str] | None = None,
    on_server: str | None = None,
) -> Json:
    """`head` is the caller's word for the last line's hash and `end` the store's. `snapshot` is their sum.

    `writers` are the database's stamps, by seq, and `on_server` is the log's id there.
    """
    audit = new_audit()
    sieve = SetAsideAudit(audit)
    error: Json | None
    try:
        for event, state in sieve.steps(lines if each else audit.skim(lines)):
            if each:
                each(event, state)
    except (InvalidEventError, NewerLogError) as fault:
        is_newer = isinstance(fault, NewerLogError)
        # On a server any agent can claim to be newer, and must not stop the audit of other logs.
        if is_newer and not on_server:
            raise
        seq = audit.state["head"]["seq"] + 1 if audit.state["log"] else audit.first or 1
        error = {"seq": seq, "why": str(fault)}
        if on_server and sieve.last == end:
            error["cure"] = set_aside_command(on_server, is_newer)
    else:
        error = _wrong_ending(audit.state, end, head, snapshot)
    return {
        "verified": not error,
        "error": error,
        "events": audit.count,
        "head": audit.state["head"],
        "signed": audit.signed,
        "overrides": audit.overrides,
        **({"adoptions": audit.changes} if audit.changes else {}),
        **({"set_aside": sieve.set_aside} if sieve.set_aside else {}),
        "not_established": [] if error else _not_established(audit, head, writers or {}),
    }


def _end(last: Head, snapshot: State) -> Head:
    """A server keeps the head apart from the events. In SQLite, only the snapshot does."""
    return snapshot["head"] if snapshot["head"]["seq"] >= last["seq"] else last


def _lost_event(journal: Journal, home: Home | None, last: Head) -> int | None:
    return server_log.lost_event(home, journal, journal.remote.log, last) if home and journal.remote else None


def _wrong_ending(state: State, end: Head | None, head: str | None, snapshot: State | None) -> Json | None:
    """The error, if events that are all in order do not lead where they should."""
    last = state["head"]
    if not state["log"]:
        return {"seq": 1, "why": "there are no events"}
    if end and end != last:
        return {"seq": min(last["seq"] + 1, end["seq"]), "why": cut_short(end["seq"])}
    if head is not None and head.strip().lower() != last["hash"]:
        return {"seq": last["seq"], "why": f"the head is {last['hash']}, not the one given"}
    if snapshot and snapshot != state:
        why = "the stored snapshot is not what the events add up to. A human can run `phasegate doctor --repair`"
        return {"seq": last["seq"], "why": why}
    return None


def _not_established(audit: Audit, head: str | None, writers: dict[int, str]) -> list[str]:
    notes = []
    if audit.unsigned or not audit.signed:
        count = f"{counted(audit.unsigned, 'event')} went unsigned" if audit.signed else "nothing is signed"
        notes.append(f"Who approved: {count}, and an unsigned log can be rewritten whole.")
    if audit.signed:
        notes.append("That the keys are the right people's: they come from the log's own workflow.")
        notes.append("The time of the last signed event, and what follows it: no signature covers them.")
    if is_watching(audit.state["workflow"]):
        notes.append("That anything was stopped: the workflow has `mode: watch`, so its gates only report.")
    if audit.adoptions:
        notes.append(f"Who changed the workflow: {counted(audit.adoptions, 'adoption')}, which no key signs.")
    if audit.from_the_forge:
        notes.append(f"That the forge said so: {counted(audit.from_the_forge, 'answer')} rested on its word.")
    if audit.from_upstream:
        notes.append(
            f"That a quorum changed the workflow: {counted(audit.from_upstream, 'adoption')} took the default branch's."
        )
    if claimed := [str(seq) for seq, login in audit.logins.items() if writers.get(seq) != login]:
        why = (
            "another role wrote them to this server, as `store move` does"
            if writers
            else "only the server shows that"
        )
        notes.append(f"That the events which name a database login ({listed(claimed)}) came from it: {why}.")
    if head is None:
        notes.append("That the log ends here: give --head a hash that you got elsewhere.")
    if audit.first != 1:
        notes.append(f"What came before event {audit.first}: this is a record, not a whole log.")
    if audit.left_out:
        notes.append(
            f"What the gates answered: it leaves out {counted(audit.left_out, 'event')} that changed nothing."
        )
    if audit.unjudged:
        notes.append(
            f"{counted(audit.unjudged, 'gate answer')} on approvals that another log or an earlier record holds."
        )
    return notes
