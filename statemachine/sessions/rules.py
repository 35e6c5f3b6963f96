"""The rules of a session's life: it begins, is named, parked and taken up again, borrows approvals, and ends."""

from __future__ import annotations

import re
from typing import TypeVar

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event
from phasegate.statemachine import patterns, shelf
from phasegate.statemachine.breaches.rules import (
    REVERTED_KEPT,
    are_marks_repeated,
    drop_uncovered_marks,
    repeated_marks,
    take_marks,
)
from phasegate.statemachine.legacy import is_chained
from phasegate.statemachine.reviewers.rules import answer_of, need_sole_approver, panels_up_to, terms_of
from phasegate.statemachine.shapes import (
    Checkpoint,
    Decided,
    Facts,
    Json,
    Loan,
    Manifest,
    Request,
    Session,
    Shelved,
    State,
)
from phasegate.statemachine.state import (
    APPROVED,
    IN_PROGRESS,
    NOT_STARTED,
    OVER,
    PARKED,
    STALE,
    SYSTEM,
    Refusal,
    extend_record,
    is_auto,
    is_per_branch,
    is_settled,
    just_abandoned,
    need_session,
    noted_approvals,
    obstacle,
    on_loan,
    only_borrows,
    opens,
    starts_a_record,
    take_in,
    untouched,
    update_checkpoint,
    write_needs,
)
from phasegate.statemachine.workflow.rules import evidence_asked_by, in_force, put_in_force, under_name

T = TypeVar("T")

_WHILE_OPEN = ("implied", "guessed", "reopened", "resolving", "borrows")
"""The keys of a session that do not outlast it."""


# Beginning and naming.


def decide_begin(state: State, request: Request, facts: Facts) -> Decided:
    if state["session"]:
        raise Refusal("session_open")
    data = {"target": request["target"], "base": facts["base"], "breaches": list(state["breaches"].values())}
    branch = {"branch": facts["branch"]} if "branch" in facts and is_per_branch(state["workflow"]) else {}
    named = _name_data(state, request)
    return [("begin", {**data, **branch, **named, **repeated_marks(state), **in_force(state)})]


def fold_begin(state: State, event: Event) -> None:
    data = event["data"]
    if starts_a_record(state, event):
        _take_on_trust(state, data)
        state["is_record"] = True
    if not _agrees(state, data) or state["session"]:
        raise InvalidEventError("the session that it begins disagrees with the log before it")
    if not event["session"] or not re.fullmatch(r"[\w-]{1,64}", event["session"], re.A):
        raise InvalidEventError("it names no valid session id")
    session: Session = {
        "id": event["session"],
        "target": str(data["target"]),
        "base": data["base"],
        "seq": event["seq"],
        "time": event["time"],
    }
    if event["actor"] == SYSTEM and is_auto(state):
        session["implied"] = True
    if "branch" in data:
        session["branch"] = data["branch"] and str(data["branch"])
    _take_name(state, session, data)
    _open(state, session)
    state["origin"] = state["origin"] or data["base"]
    if is_chained(event):
        state["chain"] = state["head"]["hash"]


def decide_name(state: State, request: Request, facts: Facts) -> Decided:
    """`begin`, where a session is open: one that began by itself gets its target, and any may get another name."""
    if not (session := state["session"]):
        raise Refusal("no_session")
    named = _name_data(state, request) if "name" in request else {}
    is_fixed = is_settled(state) or any(each["submission"] for each in state["checkpoints"].values())
    if named and named["name"] != session.get("name") and is_fixed:
        raise Refusal("name_fixed")
    if not (named or session.get("implied")):
        raise Refusal("session_open")
    return [("name", {"target": request["target"], **named})]


def fold_name(state: State, event: Event) -> None:
    if not state["session"]:
        raise InvalidEventError("no session is open")
    session = state["session"] = state["session"].copy()
    session["target"] = str(event["data"]["target"])
    # It follows a new plan's title, and anyone may still name it.
    session["implied"] = event["actor"] == SYSTEM and bool(session.get("implied"))
    _take_name(state, session, event["data"])


def _name_data(state: State, request: Request) -> Json:
    if not patterns.named_checkpoints(state["workflow"]["source"]):
        if "name" in request:
            raise Refusal("no_place_for_a_name")
        return {}
    if not patterns.is_valid_name(request.get("name", "")):
        raise Refusal("bad_name")
    return {"name": request["name"]} | ({"guessed": True} if request.get("guessed") else {})


def _take_name(state: State, session: Session, data: Json) -> None:
    """`session` is the fold's own copy."""
    if "name" not in data:
        return
    if not patterns.is_valid_name(data["name"]):
        raise InvalidEventError("it gives the session no valid name")
    session["name"] = data["name"]
    session.pop("guessed", None)
    if "guessed" in data:
        session["guessed"] = True
    state["workflow"] = under_name(state["workflow"], data["name"])


def _take_on_trust(state: State, data: Json) -> None:
    """A record lacks what came before its session opened, so the event that opens it says how things stood."""
    state["breaches"] = _breaches_in(data)
    put_in_force(state, data)
    take_marks(state, data)


def _agrees(state: State, data: Json, *shelved: Shelved) -> bool:
    """Whether such an event says what the log before it does."""
    said = _breaches_in(data), data["workflow"], data["drop_in"]
    known = state["breaches"], state["workflow"]["source"], state["drop_in"]
    return said == known and are_marks_repeated(data, *shelved, state)


def _breaches_in(data: Json) -> Json:
    return {breach["path"]: breach for breach in data["breaches"]}


def _open(state: State, session: Session) -> None:
    state["session"], state["leftovers"] = session, None
    state.pop("proposal", None)  # the session's record would lack its answers


# Ending.


def decide_finish(state: State, request: Request, facts: Facts) -> Decided:
    """Its approvals stay good for committing and pushing. phasegate itself also ends one that has only borrowed."""
    need_session(state)
    if obstacle(state, list(state["checkpoints"])) and not (
        request["actor"] == SYSTEM and only_borrows(state)
    ):
        raise Refusal("unfinished")
    if facts["uncommitted"]:
        raise Refusal("uncommitted", facts["uncommitted"])
    data = {"outcome": "finished", "reason": request.get("reason"), "shared": facts["shared"]}
    return [("finish", {**data, "facts": {"drift": facts["drift"], "uncommitted": []}})]


def fold_finish(state: State, event: Event) -> None:
    if "shared" not in event["data"]:
        raise InvalidEventError("it does not say which commit the remote has")
    if (session := state["session"]) and "branch" in session:
        session = state["session"] = session.copy()
        session.pop("reopened", None)
        session.pop("resolving", None)
        session.pop("borrows", None)
        _shelve(state, event)
    state["reverted_breaches"] = []
    drop_uncovered_marks(state)
    _end(state, event)


def decide_abandon(state: State, request: Request, facts: Facts) -> Decided:
    """Its approvals end with it."""
    need_session(state)
    return [("abandon", {"outcome": "abandoned", "reason": request.get("reason")})]


def decide_delegate(state: State, request: Request, facts: Facts) -> Decided:
    """Its work was finished in a worktree that borrowed its approvals. That grants nothing."""
    need_session(state)
    if "branch" not in (state["session"] or ()):
        raise Refusal("system_only")
    return [("delegate", {"outcome": "delegated", "reason": request.get("reason")})]


def fold_abandon(state: State, event: Event) -> None:
    if (session := state["session"]) and session["id"] in state["records"]:
        extend_record(state, session["id"], session["seq"])
    _end(state, event)


def _end(state: State, event: Event) -> None:
    if not state["session"]:
        raise InvalidEventError("no session is open")
    state["previous"] = {
        **{key: value for key, value in state["session"].items() if key not in _WHILE_OPEN},
        "outcome": event["data"]["outcome"],
        "overridden": [name for name, checkpoint in state["checkpoints"].items() if checkpoint["overrides"]],
        "by_itself": event["actor"] == SYSTEM,
    }
    parting = noted_approvals(state) if event["data"]["outcome"] == "finished" else {}
    clear_session(state)
    if parting:
        state["parting"] = parting


def clear_session(state: State) -> None:
    state.pop("parting", None)
    state["session"], state["chain"], state["baselines"], state["resting"] = None, None, {}, {}
    state["workflow"] = under_name(state["workflow"], None)
    state["file_modes"] = state["workflow"]["source"].get("file_modes") is True
    state["checkpoints"] = {name: untouched() for name in state["checkpoints"]}


# `sessions: per-branch`: moving to another branch, going to the shelf, and coming back.


def decide_move(state: State, request: Request, facts: Facts) -> Decided:
    """Its branch is renamed, or it leaves the default branch for one of its own."""
    need_session(state)
    return [("move", {"branch": facts["branch"]})]


def fold_move(state: State, event: Event) -> None:
    state["session"] = {**_session_of_a_branch(state), "branch": str(event["data"]["branch"])}


def decide_park(state: State, request: Request, facts: Facts) -> Decided:
    """Another branch is checked out, and the session waits for its own."""
    need_session(state)
    return [("park", {"tip": facts.get("tip"), "resting": facts.get("resting", state["resting"])})]


def fold_park(state: State, event: Event) -> None:
    _shelve(state, event)
    state["records"] = _without(state["records"], _session_of_a_branch(state)["id"])
    clear_session(state)
    state["previous"], state["resting"] = None, dict(event["data"]["resting"])


def decide_unpark(state: State, request: Request, facts: Facts) -> Decided:
    """A parked session's branch is back. A finished one returns only to have a conflict's resolution reviewed."""
    resolving = {"resolving": facts["resolving"]} if facts.get("resolving") else {}
    return [("unpark", _return_data(state, facts) | resolving)]


def fold_unpark(state: State, event: Event) -> None:
    data = event["data"]
    if state["shelf"][data["id"]]["finished"] != bool(data.get("resolving")):
        raise InvalidEventError("a finished session, and no other, returns for a resolution")
    session = _take_up(state, data)
    if "resolving" in data:
        session["resolving"] = list(map(str, data["resolving"]))


def decide_resume(state: State, request: Request, facts: Facts) -> Decided:
    """A human takes up a finished session, and with it opens its write gates again."""
    if state["session"]:
        raise Refusal("session_open")
    if "unfit" in facts:
        raise Refusal(facts["unfit"])
    need_sole_approver(panels_up_to(state["workflow"], write_needs(state)), answer_of(request, facts))
    said = {"reason": request.get("reason"), "ended": state["shelf"][facts["id"]]["chain"]}
    return [("resume", _return_data(state, facts) | said)]


def fold_resume(state: State, event: Event) -> None:
    session = _take_up(state, event["data"])
    session.pop("resolving", None)
    session["reopened"] = True


def _shelve(state: State, event: Event) -> None:
    """Keep the open session. It is parked, or has finished."""
    session, data, finished = _session_of_a_branch(state), event["data"], event["type"] == "session.ended"
    submitted = _submitted(state["checkpoints"])
    own = {
        path for path, mark in (data.get("resting") or {}).items() if state["resting"].get(path, "") != mark
    }
    # The shelf has one finished session for each branch, and one parked session of no branch.
    is_replacing = finished or not session["branch"]
    replaced = shelf.of_branch(state, session["branch"], finished) if is_replacing else None
    state["shelf"] = _without(state["shelf"], replaced)
    state["shelf"][session["id"]] = {
        "session": session,
        "finished": finished,
        "time": event["time"],
        "chain": state["head"]["hash"],
        "tip": data.get("tip"),
        "file_modes": state["file_modes"],
        "checkpoints": state["checkpoints"],
        "asked": evidence_asked_by(state["workflow"]),
        "baselines": state["baselines"],
        "resting": {path: mark for path, mark in state["resting"].items() if path not in submitted},
        "own": sorted(own),
        "record": state["records"].get(session["id"]),
        "outside": {} if finished else state["outside"],
        "left_out": {} if finished else state["left_out"],
    }


def _return_data(state: State, facts: Facts) -> Json:
    """As a beginning, it holds all that a record needs of what happened meanwhile."""
    breaches = list(state["breaches"].values())
    files = repeated_marks(*(each for name, each in state["shelf"].items() if name == facts["id"]), state)
    return {"id": facts["id"], "branch": facts["branch"], "breaches": breaches, **files, **in_force(state)}


def _take_up(state: State, data: Json) -> Session:
    name = data["id"]
    shelved = state["shelf"][name]
    if state["is_record"] and not state["session"]:
        _take_on_trust(state, data)
    if not _agrees(state, data, shelved) or state["session"]:
        raise InvalidEventError("the session that it takes up disagrees with the log before it")
    take_marks(state, data)
    state.update(shelf.as_if_open(state, name))
    session: Session = {**shelved["session"], "branch": data["branch"]}
    _open(state, session)
    own = {*shelved["own"], *_submitted(shelved["checkpoints"])}
    others = {path: mark for path, mark in state["resting"].items() if path not in own}
    state["resting"] = others | shelved["resting"]
    state["shelf"], state["records"] = _without(state["shelf"], name), _without(state["records"], name)
    if shelved["record"]:
        state["records"][name] = shelved["record"]
    return session


def _session_of_a_branch(state: State) -> Session:
    if not (session := state["session"]) or "branch" not in session:
        raise InvalidEventError("no session of a branch is open")
    return session


def _submitted(checkpoints: dict[str, Checkpoint]) -> set[str]:
    return {
        path for each in checkpoints.values() if each["submission"] for path in each["submission"]["manifest"]
    }


def _without(by_session: dict[str, T], session: str | None) -> dict[str, T]:
    return {name: each for name, each in by_session.items() if name != session}


# What is seen with no request.


def fold_observed(state: State, event: Event) -> None:
    data = event["data"]
    if "hidden" in data:
        hidden = [[str(path), blob] for path, blob in data["hidden"]]
        most = max(REVERTED_KEPT, len(hidden))
        state["reverted_breaches"] = [*state["reverted_breaches"], *hidden][-most:]
    if "branches" in data:
        _follow_branches(state, dict(data["branches"]))
    if "taken_in" in data:
        take_in(state, list(data["taken_in"]))
    if "left_out" in data:
        state["left_out"] = state["left_out"] | dict(data["left_out"])
    if "resting" in data:
        state["resting"] = dict(data["resting"])
    if "leftovers" in data:
        if not just_abandoned(state):
            raise InvalidEventError("only an abandoned session leaves files over")
        state["leftovers"] = {"files": dict(data["leftovers"]), "kept": str(data["kept"])}


def _follow_branches(state: State, branches: dict[str, str | None]) -> None:
    """Each session's branch has a new name or, with none, is gone. A record knows none of these sessions."""
    state["shelf"] = dict(state["shelf"])
    for name in (name for name in branches if name in state["shelf"]):
        each = state["shelf"][name]
        if branches[name]:
            state["shelf"][name] = {**each, "session": {**each["session"], "branch": str(branches[name])}}
        else:
            del state["shelf"][name]


# Loans: approvals that one working tree borrows from another's session. One that stops holding there has lapsed.

_WHO_APPROVES = ("approvers", "plan_mode")
_KEYS_OF_A_LOAN = ("log", "session", "submission", "head", "files")


def lapses(state: State, lender: State | None) -> dict[str, str]:
    found = {name: _lapse(loan, name, lender) for name, loan in on_loan(state).items()}
    return {name: lapse for name, lapse in found.items() if lapse}


def undermined(state: State, lender: State) -> list[str]:
    """This tree's own submissions and approvals that rest on one which the lender has withdrawn."""
    gone = {name for name, loan in on_loan(state).items() if _is_withdrawn(loan, name, lender)}
    return [
        name
        for name, each in state["checkpoints"].items()
        if each["submission"]
        and not each.get("borrowed")
        and not gone.isdisjoint(state["workflow"]["checkpoints"][name]["before"])
    ]


def is_open_in(lender: State, session: str) -> bool:
    return bool(lender["session"] and lender["session"]["id"] == session)


def asks_alike(state: State, lender: State, name: str) -> bool:
    """Whether the lender's workflow asks just the same of this checkpoint, and of whoever approves it."""
    ours, theirs = (
        (each["checkpoints"].get(name), each["approvals"], [each["source"].get(key) for key in _WHO_APPROVES])
        for each in (state["workflow"], lender["workflow"])
    )
    return ours == theirs and terms_of(state["workflow"], [name]) == terms_of(lender["workflow"], [name])


def is_loan_due(state: State, lender: State, name: str) -> bool:
    """Whether the lender has an approval of this checkpoint that is yet to be borrowed."""
    if not (asks_alike(state, lender, name) and opens(lender, name)):
        return False
    own, before = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["before"]
    if not all(state["checkpoints"][each].get("borrowed") for each in before):
        return False
    if loan := on_loan(state).get(name):
        return loan["submission"] != _approved_hash(lender, name)
    return own["status"] in (NOT_STARTED, IN_PROGRESS) and "borrowed" not in own and not own["answered"]


def loan_terms(lender: State, name: str, files: Manifest) -> Json:
    """What an event says of the approval that it borrows."""
    checkpoint, session = lender["checkpoints"][name], lender["session"]
    if not (session and checkpoint["submission"] and opens(lender, name)):
        raise InvalidEventError(f"{name} does not hold in the session that it is borrowed from")
    return {
        "log": lender["log"],
        "session": session["id"],
        "submission": checkpoint["submission"]["hash"],
        "approval": checkpoint["approval"],
        "skipped": checkpoint["skipped"],
        "overrides": checkpoint["overrides"],
        "head": lender["head"],
        "files": files,
    }


def check_loan(state: State, data: Json, lender: State) -> None:
    """`lender` is what the record in a borrowing adds up to."""
    loan = data["loan"]
    if not asks_alike(state, lender, data["checkpoint"]):
        raise InvalidEventError("it borrows an approval that was given under other terms")
    if loan != {**loan_terms(lender, data["checkpoint"], loan["files"]), "record": loan["record"]}:
        raise InvalidEventError("it borrows another approval than its record shows")


def follow_loan(state: State, trigger: str, data: Json) -> None:
    """After any transition. Each but a borrowing or a reset makes a borrowed checkpoint this tree's own."""
    name, session = data["checkpoint"], state["session"]
    if session and trigger == "borrow":
        loan = data["loan"]
        kept = {key: loan[key] for key in _KEYS_OF_A_LOAN} | {"files": dict(loan["files"])}
        update_checkpoint(
            state, name, borrowed=kept, approval=dict(loan["approval"]), skipped=loan["skipped"] is True
        )
        update_checkpoint(state, name, overrides=list(loan["overrides"]))
        state["session"] = {**session, "borrows": True}
    elif state["checkpoints"][name].get("borrowed"):
        update_checkpoint(state, name, borrowed=None)
        if trigger == "reset":
            del state["checkpoints"][name]["borrowed"]


def _lapse(loan: Loan, name: str, lender: State | None) -> str | None:
    if not (lender and is_open_in(lender, loan["session"])):
        return PARKED if lender and loan["session"] in shelf.parked(lender) else OVER
    is_the_same = name in lender["checkpoints"] and _approved_hash(lender, name) == loan["submission"]
    return None if is_the_same and opens(lender, name) else STALE


def _is_withdrawn(loan: Loan, name: str, lender: State) -> bool:
    """Reopened or abandoned. An amendment may yet be undone, and a session that finished stood by its approvals."""
    if not is_open_in(lender, loan["session"]):
        previous = lender["previous"] or {}
        return (previous.get("id"), previous.get("outcome")) == (loan["session"], "abandoned")
    theirs = lender["checkpoints"].get(name)
    return bool(theirs and theirs["status"] != APPROVED and not theirs["amendment"])


def _approved_hash(state: State, name: str) -> str | None:
    checkpoint = state["checkpoints"][name]
    submission = checkpoint["submission"] if checkpoint["status"] == APPROVED else None
    return submission["hash"] if submission else None
