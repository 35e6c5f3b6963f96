"""What a request came to, as `--json` shows it. An answer that comes too late is told who was first."""

from __future__ import annotations

from datetime import UTC, datetime

from phasegate.events.event import Event, digest, parse
from phasegate.hooks.projects import why_not_a_human
from phasegate.statemachine import notices, shelf
from phasegate.statemachine.approvals import changes, revocations
from phasegate.statemachine.asking import Answered
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.breaches.messages import after_approval
from phasegate.statemachine.events import HUMAN, REQUESTS
from phasegate.statemachine.git import ignores
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.messages import abandoned, done, effect_on_later, refused, submitted
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.reviewers.messages import endorsed, held_up_by_breach, proposed
from phasegate.statemachine.sessions.messages import branch_of
from phasegate.statemachine.shapes import Json, Request, State
from phasegate.statemachine.state import STATELESS, asks_of, awaited, is_ask_id, is_by_rule, waiting
from phasegate.statemachine.store import journal
from phasegate.statemachine.submissions import comments
from phasegate.statemachine.text import listed, one_line
from phasegate.views.phrases import age, channel_of
from phasegate.views.status import status_of

MOST_QUOTED = 300
_WITHOUT_SUBMISSION = ("change.approved", "checkpoint.overridden")
_NOT_WAITING = ("wrong_status", "no_session")
_SUBMITTED, _NARROWED = (REQUESTS["submit"].event, REQUESTS["ask"].event), REQUESTS["narrow"].event
_ANSWERS = {
    REQUESTS["approve"].event: "approved {checkpoint}",
    REQUESTS["reject"].event: "rejected {checkpoint}",
    REQUESTS["override"].event: "overrode {checkpoint}",
    REQUESTS["skip"].event: "skipped {checkpoint}",
    REQUESTS["allow"].event: "allowed it",
    REQUESTS["deny"].event: "refused it",
    REQUESTS["accept"].event: "kept {path}",
    REQUESTS["undo"].event: "undid {path}",
}


def result(log: Log, answered: Answered) -> Json:
    refusal, events = answered.refusal, answered.events
    files, offer = None, []
    if refusal:
        message = _refusal_message(log, answered, refusal)
        if refusal["why"] == "human_only" and (cause := why_not_a_human()):
            message = f"{message.partition('. ')[0]}. {cause}"
        is_of_work = answered.request.get("checkpoint") in answered.state["checkpoints"]
        if answered.request["action"] == "reject" and refusal["why"] in _NOT_WAITING and is_of_work:
            offer = offer_to_revoke(log, answered.state)
    else:
        if granted := [event for event in events if event["type"] in _WITHOUT_SUBMISSION]:
            files = notices.sizes(log, granted[0]["data"])
        message = _message(log, answered, files or [])
    return {
        "ok": not refusal,
        "why": refusal and refusal["why"],
        "message": message,
        **({} if files is None else {"files": files}),
        "events": [{"seq": event["seq"], "type": event["type"]} for event in events],
        "status": status_of(comments.with_quotes(log, answered.state), log.root),
        "notices": [*log.notices, *offer],
    }


def offer_to_revoke(log: Log, state: State) -> list[str]:
    """A rejection that comes after the approval may mean to take that back."""
    offer = revocations.offered(log.checkout(state), state) if isinstance(log, Project) else None
    return [offer] if offer else []


def already_answered(log: Log, state: State, name: str | None, submission: str | None = None) -> str | None:
    """The answer to the submission whose hash starts so or, with none, to the last one while it still stands."""
    event = _find_answer(log, state, name, submission)
    return _who_answered(log, event) if event else _parked(state, name, submission or "")


def _who_answered(log: Log, event: Event) -> str:
    data, actor, remote = event["data"], event["actor"], log.journal.remote
    how = _ANSWERS[event["type"]].format_map(data) + (" for eight hours" if data.get("always") else "")
    login = f" (login {one_line(remote.writers([event['seq']])[event['seq']])})" if remote else ""
    said = (
        f"Already answered: {one_line(actor['name'])}{login} {one_line(how)}"
        f" {channel_of(actor)}, {age(event['time'])}{_clock(event['time'])}."
    )
    reason = one_line(str(data.get("reason") or ""))
    if len(reason) > MOST_QUOTED:
        reason = f"{reason[:MOST_QUOTED]}…"
    return f"{said} They wrote: “{reason}”" if reason else said


def unsent(reason: str | None) -> str:
    return f"\nYour own words were not sent:\n{reason}" if reason else ""


def _refusal_message(log: Log, answered: Answered, refusal: Json) -> str:
    request, state = answered.request, answered.state
    is_late = request["action"] in ("approve", "reject") and refusal["why"] in (*_NOT_WAITING, "resubmitted")
    if is_late and (first := already_answered(log, state, request["checkpoint"], request.get("submission"))):
        return f"{first}\n{refused(refusal, answered.events)}{unsent(request.get('reason'))}"
    if request["action"] in ("accept", "undo") and (event := _find_answer_to_breach(log, state, request)):
        return f"{_who_answered(log, event)}\n{refused(refusal, answered.events)}"
    if refusal["why"] == "breach" and not isinstance(log, Project):
        return f"Cannot {request['action']} with a breach open. {held_up_by_breach(list(state['breaches']))}"
    return refused(refusal, answered.events)


def _message(log: Log, answered: Answered, files: list[Json]) -> str:
    request, state, events = answered.request, answered.state, answered.events
    action, name = request["action"], request.get("checkpoint", "")
    types = {event["type"] for event in events}
    if name in asks_of(answered.earlier):
        return ask_messages.outcome(state, name, in_terminal=True)
    if "workflow.endorsed" in types:
        return f"Endorsed the workflow. {proposed(state)}"
    if "checkpoint.endorsed" in types:
        return endorsed(state, name) + after_approval(state, events)
    if action == "submit":
        if amended := awaited(state, name):
            return f"{name} is kept as it is, until the change to {listed(amended)} is approved."
        if is_by_rule(state["checkpoints"][name]):
            return notices.passed(state, name)
        if name not in waiting(state):
            return f"{name} is approved already."
        return submitted(request, state, notices.notice(log, state, name))
    if action == "revoke" and isinstance(log, Project):
        return revocations.outcome(log.checkout(state), state, events)
    if action == "undo":
        return answered.said
    if action == "abandon":
        tree = Tree(log.root, answered.earlier["file_modes"])
        return abandoned(
            answered.earlier, state, changes.already_pushed(tree, answered.earlier), in_terminal=True
        )
    later = effect_on_later(answered.earlier, state, name, events)
    if action == "approve":
        later += after_approval(state, events)
    has_record_to_commit = action in ("approve", "override", "quick") and _commits_records(log)
    return done(request, state, events, files, has_record_to_commit, later)


def _commits_records(log: Log) -> bool:
    return not (
        isinstance(log, Project) and (tree := Tree(log.root)).top and ignores.leaves_out_records(tree)
    )


def _find_answer(log: Log, state: State, name: str | None, submission: str | None) -> Event | None:
    sessions = [each for each in (state["session"], state["previous"]) if each]
    if is_ask_id(name or ""):  # it belongs to no session
        family, after = "ask.", 0
    elif sessions:
        family = "checkpoint."
        after = min(each["seq"] for each in sessions) if submission else sessions[0]["seq"]
    else:
        return None
    found, is_open = None, False
    for line in journal.read(log.journal.store, state, after, state["head"]["seq"], STATELESS):
        event = parse(line)
        kind, about = event["type"], event["data"].get("checkpoint")
        if not kind.startswith(family) or name not in (None, about):
            continue
        is_answer = kind in _ANSWERS and event["actor"]["kind"] == HUMAN
        if not submission:
            if is_answer:
                found = event
            elif found and found["data"]["checkpoint"] == about:  # the checkpoint has moved on
                found = None
        elif is_answer and is_open:
            return event
        elif kind in (*_SUBMITTED, _NARROWED):
            is_open = digest(line).startswith(submission) or (is_open and kind == _NARROWED)
    return found


def _find_answer_to_breach(log: Log, state: State, request: Request) -> Event | None:
    """What a human answered to the last breach of one of these files, if that breach is over."""
    over = [path for path in request.get("paths") or () if path not in state["breaches"]]
    lines = journal.read(log.journal.store, state, 0, state["head"]["seq"], STATELESS) if over else ()
    last = {
        event["data"]["path"]: event
        for event in map(parse, lines)
        if event["type"] in (*_ANSWERS, "breach.detected") and event["data"].get("path") in over
    }
    return next((event for event in last.values() if event["type"] in _ANSWERS), None)


def _parked(state: State, name: str | None, submission: str) -> str | None:
    """Of the submissions that waited until their tree went to another branch."""
    said = [
        f"Parked: {checkpoint} of {one_line(each['session']['target'])} waits again once"
        f" {branch_of(each['session'])} is checked out in its working tree."
        for id, each in shelf.parked(state).items()
        for checkpoint in waiting(shelf.as_if_open(state, id))
        if name in (None, checkpoint)
        and (fixed := each["checkpoints"][checkpoint]["submission"])
        and fixed["hash"].startswith(submission)
    ]
    return " ".join(said) or None


def _clock(time: str) -> str:
    try:
        return f" ({datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M} UTC)"
    except (ValueError, OverflowError):
        return ""
