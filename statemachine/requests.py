"""Executing a request: gather its facts, let `decide` answer, and add the events to the transaction."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from phasegate.events.event import Event
from phasegate.statemachine import explain
from phasegate.statemachine.approvals import revocations
from phasegate.statemachine.approvals.limits import rules_of
from phasegate.statemachine.approvals.messages import followed
from phasegate.statemachine.breaches import baselines, scan, undo
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import runs
from phasegate.statemachine.checks.messages import in_the_way
from phasegate.statemachine.checks.runs import verdicts
from phasegate.statemachine.decide import as_seen, decide
from phasegate.statemachine.events import ENDS_REACH, REQUESTS, SIGNATURE_REACH, SIGNED, anchor, statement
from phasegate.statemachine.facts import gather, login_facts
from phasegate.statemachine.git.blobs import named_in
from phasegate.statemachine.masking import HIDDEN, masked
from phasegate.statemachine.messages import (
    CHANGED_WHILE_LOOKING,
    CHANGED_WHILE_SIGNING,
    DECIDED_WHILE_SIGNING,
    refusal_text,
)
from phasegate.statemachine.refresh import for_display, refresh_evidence
from phasegate.statemachine.reviewers.rules import OWN_PLACES
from phasegate.statemachine.sessions import beginning
from phasegate.statemachine.sessions.untouched import omit_before, omit_the_rest
from phasegate.statemachine.shapes import Draft, Facts, Json, Manifest, Request, State
from phasegate.statemachine.state import APPROVED, REFUSED, RETURNS, REVOKED, SYSTEM, Refusal, asks_of
from phasegate.statemachine.steps import steps_of, successors
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.store.provenance import OCCASIONS, note_claims
from phasegate.statemachine.submissions import comments, conflicts, notify
from phasegate.statemachine.submissions.drift import observe, take_in_gone
from phasegate.statemachine.submissions.messages import conflict_text, unwatched_links


class _Refused(Exception):
    def __init__(self, why: str, message: str, unlogged: str = "") -> None:
        self.why, self.message = why, message
        self.unlogged = unlogged  # the message's end: a check's output, which may quote the file


class Unsigned:
    """The steps of a request that wait for a signature. It is made between two transactions, as the log moves on."""

    def __init__(self, steps: list[Request], draft: Draft, state: State) -> None:
        self.steps = steps
        self.draft = draft  # the event of the first of them
        self.text = statement(state, *draft)  # what it is to be signed over
        self.head, self.anchor = state["head"], anchor(state)  # of the log, when it was asked for
        self.signature = ""

    def signed(self, tx: Transaction, draft: Draft) -> Draft:
        """The event with its signature. It is refused if it is no longer the one that was signed."""
        kind, data = draft
        if kind not in OWN_PLACES and anchor(tx.state) != self.anchor:
            data = {**data, "signed_after": self.anchor}
        since = {event["type"] for event in tx.changes_after(self.head["seq"])}
        is_late = tx.state["head"]["seq"] - self.head["seq"] >= SIGNATURE_REACH
        is_overtaken = "workflow.adopted" in since or kind != self.draft[0]  # as by another's endorsement
        if is_overtaken or ("signed_after" in data and (is_late or since & set(ENDS_REACH))):
            raise _Refused("changed", DECIDED_WHILE_SIGNING)
        if statement(tx.state, kind, data) != self.text:
            raise _Refused("changed", CHANGED_WHILE_SIGNING)
        return kind, {**data, "signature": self.signature}


class Executed(NamedTuple):
    events: list[Event]
    refusal: Json | None = None  # as its event holds it, but with the whole message
    unsigned: Unsigned | None = None  # what is left to do, once it is signed


def execute(
    tx: Transaction,
    checkout: Checkout | None,
    request: Request,
    *,
    as_shown: Manifest | None = None,
    signed: Unsigned | None = None,
    given: Facts | None = None,
    refusal_id: str | None = None,
    quietly: bool = False,
) -> Executed:
    """All of a request's steps are taken, or none.

    `as_shown` is the content that a human saw and means, where that is not a submission. `given` are facts that
    only the caller knows. A request through the channel `signed` stops where it needs a signature, and goes on
    from there when what it left is given back as `signed`. One that is made `quietly` logs no refusal.
    """
    if request.get("checkpoint") in asks_of(tx.state):
        checkout = None  # an answer to an ask says nothing of the files
    _look_first(tx, checkout, request["action"])
    before, first = tx.state, len(tx.entries)
    steps = (
        signed.steps
        if signed
        else steps_of(checkout, tx.state, _for_the_log(tx, checkout, request), as_shown)
    )

    def added() -> list[Event]:
        return [event for event, _ in tx.entries[first:]]

    for at, step in enumerate(steps):
        try:
            omit_before(tx, checkout, step)
            drafts = _decided(
                checkout, tx.state, step, (given or {}) | login_facts(tx.remote, tx.state, step), as_shown
            )
            if drafts and drafts[0][0] in SIGNED and step["actor"]["channel"] == "signed":
                if at or not signed:
                    if checkout and "manifest" in drafts[0][1]:
                        checkout.blobs.keep_files(drafts[0][1]["manifest"])  # so that it can be shown first
                    return Executed(added(), unsigned=Unsigned(steps[at:], drafts[0], tx.state))
                drafts[0] = signed.signed(tx, drafts[0])
        except _Refused as refused:
            tx.go_back_to(before)
            data = _refusal(request["action"], step, refused.why, refused.message)
            if quietly:
                explain.line(
                    "not implied", session=before["session"] and before["session"]["id"], reason=refused.why
                )
            else:
                tx.add(REFUSED, data, request["actor"], refusal_id)
            is_news = quietly or added()  # unless another hook has logged this very refusal
            return Executed(
                added(), data | {"message": refused.message + refused.unlogged} if is_news else None
            )
        _carry_out(tx, checkout, step, drafts)
    if events := added():
        _follow_up(tx, checkout, before, events)
    return Executed(events)


def refuse(tx: Transaction, request: Request, why: str, message: str) -> Executed:
    """For a reason that the rules know nothing of."""
    tx.add(REFUSED, data := _refusal(request["action"], request, why, message), request["actor"])
    return Executed([tx.entries[-1][0]], data)


def follow_revocations(tx: Transaction, checkout: Checkout, is_news: bool = True) -> None:
    """A checkpoint whose approval was revoked, here or anywhere, goes back into work."""
    while due := revocations.reopening(checkout, tx.state):
        execute(tx, checkout, due[0], given=due[1])
        tx.notices += [followed(due[0]["checkpoint"], **due[1]["revocation"])] * is_news


def _look_first(tx: Transaction, checkout: Checkout | None, action: str) -> None:
    if REQUESTS[action].looks:
        observe(tx, checkout)
    if checkout and tx.state["left_out"] and not tx.state["session"] and action != "resume":
        take_in_gone(tx, checkout)
    if checkout and REQUESTS[action].scans:
        scan.scan(tx, checkout)


def _for_the_log(tx: Transaction, checkout: Checkout | None, request: Request) -> Request:
    """Records get committed, so no step holds a secret that was typed, or anything that was taken from a file."""
    safe = request.copy()
    if "target" in safe:
        safe["target"] = masked(safe["target"])
    if reason := safe.get("reason"):
        safe["reason"] = masked(reason)
    if "comments" in safe:
        safe["comments"] = [{**each, "text": masked(each["text"])} for each in safe["comments"]]
    if safe != request and request["actor"] != SYSTEM:
        tx.notices.append(
            f"What looked like a secret in these words is written as {HIDDEN}, as records get committed."
        )
    if "comments" in safe:
        safe["comments"] = comments.by_reference(tx, checkout, safe["comments"])
    return safe


def _refusal(action: str, step: Request, why: str, message: str) -> Json:
    return {"request": action, "checkpoint": step.get("checkpoint"), "why": why, "message": masked(message)}


def _decided(
    checkout: Checkout | None, state: State, step: Request, given: Facts, as_shown: Manifest | None = None
) -> list[Draft]:
    facts, unlogged = gather(checkout, state, step) | given, ""
    if checkout and step["action"] == "submit":
        decided, unlogged = _submission(checkout, state, step, facts)
    else:
        decided = decide(state, step, facts)
    if isinstance(decided, Refusal):
        seen = for_display(checkout, as_seen(state, step, facts))
        raise _Refused(decided.why, refusal_text(seen, step, decided), unlogged)
    if facts.get("unwatched") and step["action"] in ("submit", "override"):
        raise _Refused("link", unwatched_links(step["checkpoint"], facts["unwatched"]))
    _check_as_shown(step, facts, decided, as_shown)
    return decided


def _submission(
    checkout: Checkout, state: State, step: Request, facts: Facts
) -> tuple[list[Draft] | Refusal, str]:
    """Its decision, and what its checks said. They are slow, so they run only once all else is in order."""
    name = step["checkpoint"]
    facts |= revocations.of_earlier_rounds(checkout, state, name)
    decided = decide(state, step, facts)
    why = decided.why if isinstance(decided, Refusal) else None
    if why in (None, "check", "evidence") and (
        paths := conflicts.unresolved(checkout.tree, state, name, facts)
    ):
        raise _Refused("conflict", f"Cannot submit {name}. {conflict_text(paths)}")
    if why not in (None, "check") or "checks" not in state["workflow"]:
        return decided, ""
    found = runs.of_submission(checkout, state, name, facts["manifest"])
    decided = decide(state, step, {**facts, "checks": verdicts(found)})
    is_in_the_way = found and isinstance(decided, Refusal)
    return decided, f" Next: {in_the_way(state['workflow'], name, found)}" if is_in_the_way else ""


def _check_as_shown(step: Request, facts: Facts, drafts: list[Draft], as_shown: Manifest | None) -> None:
    """A human answers for what they saw, and for nothing that has changed since."""
    accepted = {data["path"]: data["after"] for _, data in drafts} if step["action"] == "accept" else {}
    is_unshown = "manifest" in facts and step.get("history") not in (None, facts.get("history", {}))
    if is_unshown or (
        as_shown is not None
        and not (facts.get("manifest", as_shown) == as_shown and accepted.items() <= as_shown.items())
    ):
        raise _Refused("changed", CHANGED_WHILE_LOOKING)
    if step.get("blobs", accepted) != accepted:
        raise _Refused("changed", CHANGED_WHILE_SIGNING)


def _carry_out(tx: Transaction, checkout: Checkout | None, step: Request, drafts: list[Draft]) -> None:
    if drafts and drafts[0][0] == REQUESTS["propose"].event:  # nothing is adopted yet
        step = {**step, "action": "propose"}
    if checkout:
        baselines.pin_ignore_rules(checkout, tx.state, step)
    if drafts and (lapse := revocations.lapsing(tx.state, step, drafts)):
        _carry_out(tx, None, lapse[0], _decided(None, tx.state, *lapse))
    if checkout and drafts and (taken := baselines.for_step(checkout, tx.state, step, drafts[0][1])):
        drafts[0][1]["baselines"] = taken
    for kind, data in drafts:
        if checkout and "manifest" in data:
            checkout.blobs.keep_files(data["manifest"])
            if tx.remote and tx.expected["seq"]:  # for a reviewer with no checkout
                tx.remote.put_blobs(checkout.blobs.fetch(named_in(data)))
        tx.add(kind, data, SYSTEM if kind == REQUESTS["reset"].event else step["actor"])


def _passes_by_rule(tx: Transaction, checkout: Checkout, name: str) -> bool:
    """Approve what has just been submitted, if its `approve_if` is met."""
    request: Request = {"action": "pass", "actor": SYSTEM, "checkpoint": name}
    return bool(rules_of(tx.state["workflow"], name) and execute(tx, checkout, request, quietly=True).events)


def _follow_up(tx: Transaction, checkout: Checkout | None, before: State, events: list[Event]) -> None:
    """What each room makes of a request that went through."""
    last = events[-1]
    if any(event["data"].get("to") == APPROVED for event in events):  # which no ask's event says
        omit_the_rest(tx, checkout)
        for step in successors(tx.state):
            _carry_out(tx, checkout, step, _decided(checkout, tx.state, step, {}))
    if not checkout:
        return
    if any(event["type"] in (REVOKED, *RETURNS) and "outcome" not in event["data"] for event in events):
        follow_revocations(tx, checkout, is_news=last["type"] != REVOKED)
    if any(event["type"] in OCCASIONS for event in events):
        tx.afterwards.append(partial(note_claims, checkout.home.root, tx.store(), events[0]["seq"]))
    if any(each["amendment"] for state in (before, tx.state) for each in state["checkpoints"].values()):
        refresh_evidence(tx, checkout)  # what is said of the later checkpoints takes in their tests
    if last["type"] == REQUESTS["submit"].event and not _passes_by_rule(
        tx, checkout, last["data"]["checkpoint"]
    ):
        tx.afterwards.append(partial(notify.of_submission, checkout.home, tx.state, last))
    if last["data"].get("outcome") == "abandoned" and before["session"]:
        history = tx.changes_after(before["session"]["seq"] - 1)
        if kept := undo.keep_leftovers(checkout, before, history):
            tx.add("tree.observed", kept)
    beginning.after_request(tx, checkout, before, events)
