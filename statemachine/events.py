"""Every kind of event, declared once: what it holds, who may cause it, how it is decided, and how it folds.

The commands, the API, the shell's guard, the database's rights and the manual's table are derived from here.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from phasegate.events.event import Event, fingerprint
from phasegate.statemachine import checkpoints
from phasegate.statemachine.approvals.rules import (
    decide_lapse,
    decide_quick,
    decide_revoke,
    fold_lapse,
    fold_quick,
    fold_revoke,
)
from phasegate.statemachine.asks import rules as asks
from phasegate.statemachine.breaches.rules import (
    close_breach,
    decide_accept,
    decide_undo,
    fold_breach_detected,
    fold_outside_cleared,
    fold_outside_detected,
    fold_undo,
)
from phasegate.statemachine.evidence.rules import fold_run
from phasegate.statemachine.reviewers.rules import OWN_PLACES
from phasegate.statemachine.sessions.rules import (
    decide_abandon,
    decide_begin,
    decide_delegate,
    decide_finish,
    decide_move,
    decide_name,
    decide_park,
    decide_resume,
    decide_unpark,
    fold_abandon,
    fold_begin,
    fold_finish,
    fold_move,
    fold_name,
    fold_observed,
    fold_park,
    fold_resume,
    fold_unpark,
)
from phasegate.statemachine.shapes import Decided, Facts, Json, Request, State
from phasegate.statemachine.state import REFUSED, REVOKED, RULES, RUN_ENDED, RUN_STARTED, SET_ASIDE
from phasegate.statemachine.teams.rules import decide_set_aside, fold_set_aside
from phasegate.statemachine.workflow.rules import decide_adopt, fold_adopt, fold_propose

ANYONE, HUMAN, SYSTEM, SESSION_FILE = "anyone", "human", "system", "session file"

Decide = Callable[[State, Request, Facts], Decided]
"""Gives the events that a request leads to, or raises a `Refusal`."""
Fold = Callable[[State, Event], None]
"""Takes an event into a copy of the state."""


class Kind(NamedTuple):
    """An event that a request leads to. Each list of names is one string, with spaces between them."""

    event: str  # its `type` in the log
    who: str
    decide: Decide
    fold: Fold
    holds: str  # the keys of its data. One with `?` is there only at times
    gathers: str = ""  # the facts that it is decided on, from `facts.py`
    signs: str = ""  # the keys of its data that a signature vouches for
    outcome: str | None = None  # tells it from another kind with the same `type`
    agents_role: str | None = None  # when that may append it on a server, where `who` does not tell
    subject: str | None = None  # what the request is about: a `target` or a `checkpoint`
    help: str = ""  # of its command. With none, the command is written by hand
    takes_reason: bool = False  # its command has `-m`. Only its rule can require one, by `need_reason`
    is_internal: bool = False  # another request leads to it, and no door offers it
    any_terminal: bool = False  # a terminal serves, whatever the workflow's channels
    keeps_session: bool = False  # the session must not end by itself under it
    looks: bool = True  # at the checkpoints' files first, unless they may be another session's
    scans: bool = True  # for breaches first, unless they have no bearing on it


class Observation(NamedTuple):
    """An event that nobody requests. It never changes a status."""

    fold: Fold | None  # with none, it moves nothing but the log's head
    holds: str


def _transition(trigger: str, event: str, who: str, holds: str = "", **details: Any) -> Kind:
    fold, holds = partial(checkpoints.fold, trigger), f"checkpoint from to reason facts? {holds}"
    return Kind(f"checkpoint.{event}", who, checkpoints.decide, fold, holds, subject="checkpoint", **details)


def _of_ask(trigger: str, event: str, who: str, holds: str, **details: Any) -> Kind:
    decide = asks.decide_ask if trigger == "submit" else asks.decide_answer
    fold, holds = partial(asks.fold, trigger), f"checkpoint {holds}"
    return Kind(f"ask.{event}", who, decide, fold, holds, subject="checkpoint", is_internal=True, **details)


_YES = "checkpoint reason submission"
_FILES = "manifest before unticked evidence history? shared? unchanged? look_first?"
_ANSWER = "submission comments? reset_later? outside?"
_AS_IT_STANDS = "breaches workflow drop_in outside? left_out?"  # so that a record can start or go on here
_BREACH = "path before after command"
_DECISION = "action paths rule needs why facts"

# Their order is that of the commands in `--help`, and of the permissions that `init` writes.
# fmt: off
REQUESTS = {
    "begin": Kind(
        "session.begun", ANYONE, decide_begin, fold_begin,
        holds=f"target base branch? name? guessed? {_AS_IT_STANDS}", gathers="base branch",
        subject="target", help="Open a session for one piece of work."),

    # Checkpoints. Each of these is a trigger in `machine.TABLE`.
    "start": _transition(
        "start", "started", ANYONE, scans=False, help="Start work on a checkpoint."),
    "submit": _transition(
        "submit", "submitted", ANYONE, f"{_FILES} checks? revocation?", gathers="submission content",
        takes_reason=True, keeps_session=True, help="Hand a checkpoint's files to a human for review."),
    "approve": _transition(
        "approve", "approved", HUMAN, _ANSWER, gathers="content", signs=_YES),
    "endorse": _transition(  # an `approve` that falls short of a quorum
        "endorse", "endorsed", HUMAN, _ANSWER, signs=_YES, is_internal=True),
    "narrow": _transition(
        "narrow", "narrowed", HUMAN, "submission leave_out manifest before unticked evidence",
        gathers="content committed", signs="checkpoint leave_out submission", is_internal=True),
    "reject": _transition(  # it grants nothing, so any terminal serves
        "reject", "rejected", HUMAN, "submission comments", any_terminal=True, scans=False),
    "reopen": _transition(
        "reopen", "reopened", ANYONE, "revocation?", takes_reason=True, keeps_session=True,
        help="Take a checkpoint back into work, and reset those after it."),
    "reset": _transition("reset", "reset", SYSTEM),
    "amend": _transition("amend", "amended", ANYONE, is_internal=True),
    "restore": _transition("restore", "restored", ANYONE, is_internal=True),
    "withdraw": _transition("withdraw", "withdrawn", ANYONE, is_internal=True),
    "override": _transition(
        "override", "overridden", HUMAN, f"{_FILES} outside?", gathers="submission content",
        signs="checkpoint reason manifest unticked"),
    "skip": _transition(
        "skip", "skipped", HUMAN, _FILES, gathers="submission", signs="checkpoint reason manifest unticked",
        takes_reason=True, help="Pass over a checkpoint, for a small change."),
    "omit": _transition(
        "omit", "skipped", ANYONE, "outcome manifest before unticked evidence", gathers="manifest",
        outcome="untouched", agents_role="system", is_internal=True, scans=False),
    "pass": _transition(
        "pass", "passed", ANYONE, "submission lines", gathers="content lines",
        agents_role="system", is_internal=True, scans=False),
    "borrow": _transition(
        "borrow", "borrowed", ANYONE, "loan manifest before unticked evidence", is_internal=True),
    "import": _transition(
        "import", "imported", SESSION_FILE, "manifest? before? unticked? evidence? history? shared? unchanged?",
        gathers="submission content", scans=False),

    # Asks. A human's `approve` or `reject` of one leads to these.
    "ask": _of_ask("submit", "submitted", ANYONE, "asked"),
    "allow": _of_ask("approve", "approved", HUMAN, "reason submission always?", signs=_YES),
    "second": _of_ask("endorse", "endorsed", HUMAN, "reason submission always?", signs=_YES),
    "deny": _of_ask("reject", "rejected", HUMAN, "reason submission", any_terminal=True),
    "retire": _of_ask("reset", "lapsed", ANYONE, "reason submission"),
    "spend": Kind(RUN_STARTED, ANYONE, asks.decide_run, asks.fold_run, holds="run facts ask? by?", is_internal=True),

    # Breaches.
    "accept": Kind(
        "breach.accepted", HUMAN, decide_accept, close_breach,
        holds=f"{_BREACH} together?", signs="path after"),
    "undo": Kind(
        "breach.declined", HUMAN, decide_undo, fold_undo,
        holds=f"{_BREACH} reason", any_terminal=True),

    # Approvals.
    "quick": Kind(
        "change.approved", HUMAN, decide_quick, fold_quick,
        holds="reason override manifest before shared workflow drop_in history? consent?", gathers="change",
        signs="reason manifest"),
    "revoke": Kind(
        REVOKED, HUMAN, decide_revoke, fold_revoke,
        holds="approvals reason workflow drop_in", gathers="approvals",
        takes_reason=True, any_terminal=True, keeps_session=True, scans=False),
    "lapse": Kind(
        REVOKED, ANYONE, decide_lapse, fold_lapse,
        holds="outcome approvals reason", outcome="lapsed", agents_role="system", is_internal=True, scans=False),

    # The workflow, and the log itself.
    "adopt": Kind(  # it must work after a key is lost, so any terminal serves
        "workflow.adopted", HUMAN, decide_adopt, fold_adopt,
        holds="workflow drop_in base upstream?", gathers="base upstream", signs="workflow",
        agents_role="first", any_terminal=True),
    "propose": Kind(  # an `adopt` that falls short of a quorum
        "workflow.endorsed", HUMAN, decide_adopt, fold_propose,
        holds="workflow drop_in base", signs="workflow", is_internal=True, any_terminal=True),
    "set_aside": Kind(
        SET_ASIDE, HUMAN, decide_set_aside, fold_set_aside,
        holds="reason events", is_internal=True, any_terminal=True),

    # The rest of a session's life.
    "name": Kind(
        "session.named", ANYONE, decide_name, fold_name,
        holds="target name? guessed?", subject="target", is_internal=True, scans=False),
    "move": Kind(
        "session.moved", ANYONE, decide_move, fold_move,
        holds="branch", is_internal=True, looks=False, scans=False),
    "park": Kind(
        "session.parked", ANYONE, decide_park, fold_park,
        holds="tip resting", is_internal=True, looks=False, scans=False),
    "unpark": Kind(
        "session.resumed", ANYONE, decide_unpark, fold_unpark,
        holds=f"id branch resolving? {_AS_IT_STANDS}", is_internal=True, looks=False, scans=False),
    "resume": Kind(
        "session.reopened", HUMAN, decide_resume, fold_resume,
        holds=f"id branch reason ended {_AS_IT_STANDS}", gathers="finished", signs="id branch reason",
        takes_reason=True, help="Take up this branch's finished session, for more work on it."),
    "finish": Kind(
        "session.ended", ANYONE, decide_finish, fold_finish,
        holds="outcome reason shared facts", gathers="uncommitted", outcome="finished",
        keeps_session=True, help="Close a session whose work is approved and committed."),
    "delegate": Kind(
        "session.ended", ANYONE, decide_delegate, fold_abandon,
        holds="outcome reason", outcome="delegated", is_internal=True, scans=False),
    "abandon": Kind(
        "session.ended", ANYONE, decide_abandon, fold_abandon,
        holds="outcome reason", outcome="abandoned", takes_reason=True, keeps_session=True,
        help="Close the session unfinished, and withdraw its approvals."),
}

OBSERVATIONS = {
    "evidence.recorded": Observation(
        fold_run, "checkpoint name command verdict counts error_type why scope content facts?"),
    "breach.detected": Observation(fold_breach_detected, f"{_BREACH} kept? returnable? commit? reflog?"),
    "breach.cleared": Observation(close_breach, _BREACH),
    "outside.detected": Observation(fold_outside_detected, "path before after kept background"),
    "outside.cleared": Observation(fold_outside_cleared, "path"),
    "tree.observed": Observation(
        fold_observed, "checkpoint? facts? hidden? branches? taken_in? left_out? resting? leftovers? kept?"),
    "gate.allowed": Observation(None, _DECISION),
    "gate.denied": Observation(None, f"{_DECISION} watched?"),
    RUN_ENDED: Observation(None, "run exit_code failed unfinished"),
    REFUSED: Observation(None, "request checkpoint why message"),
}
# fmt: on

ADDED_LATER = ("baselines", "signature", "signed_after", "follows")
"""Keys that any event may gain on its way into the log. No rule decides them."""
ASKABLE = {
    name: kind for name, kind in REQUESTS.items() if kind.who in (ANYONE, HUMAN) and not kind.is_internal
}
HUMAN_REQUESTS = tuple(name for name, kind in REQUESTS.items() if kind.who == HUMAN)


def request_of(event: str, data: Json) -> str | None:
    """The request that leads to an event, if one does. An unknown `outcome` is read as the last, which grants least."""
    names = [name for name, kind in REQUESTS.items() if kind.event == event]
    fitting = [name for name in names if REQUESTS[name].outcome == data.get("outcome")]
    return (fitting or names)[-1] if names else None


def fold_of(event: str, data: Json) -> Fold | None:
    if name := request_of(event, data):
        return REQUESTS[name].fold
    return OBSERVATIONS[event].fold if event in OBSERVATIONS else None


# What a signature is over.

SIGNED = {kind.event: kind.signs.split() for kind in REQUESTS.values() if kind.signs}
_SIGNED_IF_PRESENT = ("reset_later", "always", "together", "comments", "history")
SIGNATURE_REACH = 10_000
ENDS_REACH = tuple(REQUESTS[name].event for name in (*HUMAN_REQUESTS, "begin", "finish", "park", "unpark"))
"""A log may move on while a human signs: by fewer than so many events, and by none of these."""


def anchor(state: State) -> str:
    """The hash that stands for all that has happened. A record of version 2 holds only its own chain."""
    return state["chain"] or state["head"]["hash"]


def statement(state: State, kind: str, data: Json) -> str:
    """The text to sign. A submission's hash, or else the head's, ties it to one place in one log."""
    head = data.get("signed_after") or data.get("follows") or anchor(state)
    return text_of(kind, data[OWN_PLACES[kind]] if kind in OWN_PLACES else head, data, state["rules"])


def text_of(kind: str, place: str, data: Json, rules: int = RULES) -> str:
    keys = [*SIGNED.get(kind, ()), *(key for key in _SIGNED_IF_PRESENT if key in data)]
    keys += ["before"] if rules > 2 and "manifest" in data else []
    return f"{kind}\n{place}\n{fingerprint({key: data[key] for key in keys})}\n"
