"""What each of a checkpoint's transitions stores in its event, and how that folds."""

from __future__ import annotations

import re

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event, fingerprint
from phasegate.statemachine import legacy, machine
from phasegate.statemachine.breaches.rules import marks_shown_by
from phasegate.statemachine.checks.rules import spec_of
from phasegate.statemachine.evidence.rules import summaries
from phasegate.statemachine.modes import bare
from phasegate.statemachine.reviewers.rules import (
    add_endorsement,
    endorsements,
    lacks_quorum,
    settle_endorsements,
)
from phasegate.statemachine.sessions.rules import follow_loan
from phasegate.statemachine.shapes import (
    Checkpoint,
    Decided,
    Facts,
    Flag,
    Json,
    Request,
    Review,
    Session,
    State,
    Submission,
)
from phasegate.statemachine.state import (
    APPROVED,
    FILES_CHANGED,
    FORGE,
    PENDING,
    approval_id,
    begun_after,
    extend_record,
    mark_of,
    need_session,
    take_in,
    unmark,
    update_checkpoint,
)
from phasegate.statemachine.submissions.rules import (
    follow_amendment,
    follow_more_work,
    narrowed,
    restore_approval,
)

_APPROVALS = ("approve", "endorse")
_ANSWERS = ("approve", "narrow", "reject", "override", "skip")  # a human's, but for an endorsement
_is_object_id = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?").fullmatch


def decide(state: State, request: Request, facts: Facts) -> Decided:
    trigger, name = request["action"], request["checkpoint"]
    need_session(state)
    status = state["checkpoints"][name]["status"]
    if trigger in _APPROVALS:
        trigger = "endorse" if lacks_quorum(state, request, facts) else "approve"
    to = machine.fire(trigger, state, request, facts)

    data: Json = {"checkpoint": name, "from": status, "to": to, "reason": request.get("reason")}
    data |= _particulars(trigger, to, state, request, facts)
    if shown := _marks_shown(state, trigger, data):
        data["outside"] = shown
    data["facts"] = {"drift": facts.get("drift", {}), "content": facts.get("content")}
    if trigger == "restore":
        data["facts"]["amended"] = []
    if request["actor"]["channel"] == FORGE:
        data["facts"][FORGE] = facts["forge"]
    is_asked = request.get("reset_later") or any(each["reset_later"] for each in endorsements(state, name))
    if trigger in _APPROVALS and is_asked and begun_after(state, name):
        data["reset_later"] = True
    return [(trigger, data), *_resets(state, trigger, data)]


def _particulars(trigger: str, to: str, state: State, request: Request, facts: Facts) -> Json:
    """What an event holds besides its checkpoint, its statuses and its reason."""
    name = request["checkpoint"]
    no_files: Json = {"manifest": {}, "before": {}, "unticked": {}, "evidence": {}}
    if trigger in (*_APPROVALS, "reject"):
        waiting, comments = state["checkpoints"][name]["submission"], request.get("comments", [])
        said = {"comments": comments} if comments or trigger == "reject" else {}
        return {"submission": waiting and waiting["hash"], **said}
    if trigger == "pass":
        waiting = state["checkpoints"][name]["submission"]
        return {"submission": waiting and waiting["hash"], "lines": facts["lines"]}
    if trigger == "borrow":
        return no_files | {"loan": facts["loan"]}
    if trigger == "omit":
        return {"outcome": "untouched"} | no_files
    if trigger == "narrow":
        return narrowed(state, name, request["leave_out"]) | {"evidence": summaries(state, name)}
    data: Json = {}
    if to in (PENDING, APPROVED) and trigger != "restore":
        data |= {"manifest": facts["manifest"], "before": facts["before"], "unticked": facts["unticked"]}
        data |= {
            key: value
            for key in ("history", "shared", "unchanged", "look_first")
            if (value := facts.get(key))
        }
        data["evidence"] = {} if trigger == "skip" else summaries(state, name)
    if trigger == "submit" and facts.get("checks"):
        data["checks"] = facts["checks"]
    if trigger in ("reopen", "submit") and "revocation" in facts:
        data["revocation"] = {key: facts["revocation"][key] for key in ("by", "reason")}
    return data


def _marks_shown(state: State, trigger: str, data: Json) -> list[str]:
    """The files that changed outside the agent's calls, and that this step approves."""
    if trigger == "approve" and (fixed := state["checkpoints"][data["checkpoint"]]["submission"]):
        return marks_shown_by(state, fixed["manifest"], fixed["seq"])
    return sorted(state["outside"].keys() & data["manifest"].keys()) if trigger == "override" else []


def _resets(state: State, trigger: str, data: Json) -> Decided:
    """Of the later checkpoints, where they no longer rest on what they were begun on."""
    if trigger in ("reopen", "withdraw"):
        why = "was reopened"
    elif trigger == "borrow" and data["from"] == APPROVED:  # its reviewer was not told what rests on it here
        why = "was approved anew in the parent tree"
    elif trigger == "approve" and "reset_later" in data:
        why = "was approved with --reset-later"
    else:
        return []
    reset = {"to": machine.TABLE["reset"].to, "reason": f"{data['checkpoint']} {why}"}
    return [
        ("reset", {"checkpoint": name, "from": state["checkpoints"][name]["status"], **reset})
        for name in begun_after(state, data["checkpoint"])
    ]


def fold(trigger: str, state: State, event: Event) -> None:
    data, session = event["data"], state["session"]
    name = data["checkpoint"]
    old = state["checkpoints"][name]
    status = machine.destination(trigger, old["status"], data["to"])
    if not session or not status or (trigger == "import" and not state["drop_in"]):
        raise InvalidEventError(f"{name} is {old['status']}, from where there is no `{trigger}`")
    if trigger in _APPROVALS and data["submission"] != (old["submission"] and old["submission"]["hash"]):
        raise InvalidEventError("it approves another submission than the one that was waiting")
    if trigger == "endorse":
        add_endorsement(state, event)
        return
    joint = settle_endorsements(state, event, is_approval=trigger == "approve")
    if trigger == "restore":
        restore_approval(state, name)
    else:
        follow_amendment(state, name, trigger, status)
        _follow_marks(state, trigger, data, old["submission"])
        _move(state, trigger, status, event, old, joint)
        _note_taken_back(state, trigger, event, old)
        follow_more_work(state, event, trigger, old)
        if status == APPROVED and trigger != "omit":
            is_replanned = bool(old["amendment"]) and event["actor"]["channel"] == "dialog"
            _note_approval(state, session, name, is_replanned)
        follow_loan(state, trigger, data)
    if _belongs_in_record(state, session, trigger, APPROVED in (status, old["status"])):
        extend_record(state, session["id"], session["seq"])


def _move(state: State, trigger: str, status: str, event: Event, old: Checkpoint, joint: Json) -> None:
    data, actor = event["data"], event["actor"]
    name, submission = data["checkpoint"], None
    if status in (PENDING, APPROVED):
        submission = old["submission"] if trigger in ("approve", "pass") else _submission(state, event, old)
    said = {
        "by": actor,
        "time": event["time"],
        "reason": data["reason"],
        "comments": data.get("comments", []),
    }
    review: Review = said | joint  # type: ignore[assignment]
    update_checkpoint(
        state, name, status=status, submission=submission, approval=review if status == APPROVED else None
    )
    update_checkpoint(
        state, name, drift=[], reworking=trigger == "reject", skipped=trigger in ("skip", "omit")
    )
    if status == APPROVED and trigger not in ("omit", "borrow"):
        update_checkpoint(state, name, approvals=[*old["approvals"], approval_id(state["head"]["hash"])])
    if trigger == "reject":
        rejected = old["submission"] and mark_of(old["submission"])
        update_checkpoint(state, name, rejections=[*old["rejections"], review], rejected=rejected)
    if trigger == "override":
        update_checkpoint(state, name, overrides=[*old["overrides"], review])
    if trigger in _ANSWERS:
        update_checkpoint(state, name, answered={**old["answered"], actor["name"]: event["time"]})


def _submission(state: State, event: Event, old: Checkpoint) -> Submission:
    """A narrowed one keeps what its event does not repeat."""
    data = event["data"]
    wider: Json = {**old["submission"]} if old["submission"] and "leave_out" in data else {}
    history = wider["history"] if wider else legacy.history_in(data)
    unchanged = data["unchanged"]["files"] if "unchanged" in data else {}
    between = (blob for versions in history.values() for blob in versions)
    for blob in [*data["manifest"].values(), *data["before"].values(), *between, *unchanged.values()]:
        if blob is not None and not _is_object_id(bare(blob) if state["file_modes"] else blob):
            raise InvalidEventError("its manifest holds something other than a blob id")
    if "shared" in data and not _is_object_id(data["shared"]):
        raise InvalidEventError("it is measured from something other than a commit")
    fixed: Submission = {
        "hash": state["head"]["hash"],
        "seq": event["seq"],
        "time": event["time"],
        "manifest": data["manifest"],
        "before": data["before"],
        "history": history,
        "unticked": dict(data["unticked"]),
        "evidence": dict(data["evidence"]),
    }
    source = wider or data
    if "shared" in source:
        fixed["shared"] = source["shared"]
    if "unchanged" in source:
        fixed["unchanged"] = source["unchanged"]
    if "look_first" in source:
        gone = set(data.get("leave_out", ()))
        fixed["look_first"] = [_flag(each) for each in source["look_first"] if each["path"] not in gone]
    if "checks" in data:
        fixed["checks"] = {
            name: {"spec": spec_of(state["workflow"], name), "verdicts": dict(verdicts)}
            for name, verdicts in data["checks"].items()
        }
    elif "checks" in wider:
        fixed["checks"] = wider["checks"]
    return fixed


def _flag(given: Json) -> Flag:
    """On a server an agent can append any data, so each value is made what a reader takes it for."""
    flag: Flag = {"kind": str(given["kind"]), "path": str(given["path"])}
    if "detail" in given:
        flag["detail"] = str(given["detail"])
    if "line" in given:
        flag["line"] = int(given["line"])
    return flag


def _follow_marks(state: State, trigger: str, data: Json, waited: Submission | None) -> None:
    """An outside change is marked until it is approved. A file is left out until a manifest lists it again."""
    unmark(state, _marks_shown(state, trigger, data))
    take_in(state, data.get("manifest", {}))
    if waited and "leave_out" in data:
        state["left_out"] = state["left_out"] | {path: waited["manifest"][path] for path in data["leave_out"]}


def _note_taken_back(state: State, trigger: str, event: Event, old: Checkpoint) -> None:
    """Until the next answer, so that nobody takes what was withdrawn for what was approved."""
    data, actor, fixed = event["data"], event["actor"], old["submission"]
    is_a_humans = data["reason"] != FILES_CHANGED and (actor["kind"] == "human" or "revocation" in data)
    if trigger == "reopen" and is_a_humans and old["status"] == APPROVED and fixed:
        said = {"by": actor["name"], "reason": data["reason"], **data.get("revocation", {})}
        update_checkpoint(
            state, data["checkpoint"], taken_back=said | {"manifest": fingerprint(fixed["manifest"])}
        )
    elif old.get("taken_back") and (data["to"] == APPROVED or trigger == "reject"):
        update_checkpoint(state, data["checkpoint"], taken_back=None)


def _note_approval(state: State, session: Session, name: str, is_replanned: bool) -> None:
    """A resumed session may now end, unless the plan dialog has just announced more work.

    To approve a new plan, unlike a resolution, opens its gate.
    """
    session = state["session"] = session.copy()
    if not is_replanned:
        session.pop("reopened", None)
    if {gate["action"] for gate in state["workflow"]["gates"] if gate["needs"] == name} == {"write"}:
        session.pop("resolving", None)


def _belongs_in_record(state: State, session: Session, trigger: str, touches_approval: bool) -> bool:
    """A session's record reaches as far as the last event that gave an approval or took one away."""
    span = state["records"].get(session["id"])
    if trigger == "borrow":  # of no worth to a record until something is approved here
        return span is not None
    is_next = span is not None and span[1] == state["head"]["seq"] - 1
    if trigger == "omit":  # it grants nothing, and a record that may be committed by now is whole without it
        return is_next
    # A record that holds the cause of a reset is whole only with the reset.
    return touches_approval or trigger == "amend" or (trigger == "reset" and is_next)
