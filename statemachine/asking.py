"""A request from any door: the command line, the API, the review page or the chat."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from phasegate.events.errors import Error
from phasegate.events.event import Actor, Event
from phasegate.statemachine.asks import trees
from phasegate.statemachine.asks.messages import TREE_HAS_CHANGED, not_waiting
from phasegate.statemachine.breaches import answers
from phasegate.statemachine.breaches.messages import NOTHING_TO_UNDO, to_be_undone
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import runs
from phasegate.statemachine.decide import accepts
from phasegate.statemachine.events import REQUESTS
from phasegate.statemachine.git import diffs
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.refresh import refresh, refresh_evidence
from phasegate.statemachine.requests import Executed, Unsigned, execute
from phasegate.statemachine.reviewers.signatures import Signer
from phasegate.statemachine.sessions import continuing
from phasegate.statemachine.sessions.auto import advance, correct_the_name, submit_held_up
from phasegate.statemachine.shapes import Json, Manifest, Request, State, Workflow
from phasegate.statemachine.state import asks_of, is_ask_id, tells_all_in_chat, waiting
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.teams.claims import check_claims
from phasegate.statemachine.text import did_you_mean

MOST_TEXT = 20_000
UNIDENTIFIED: Actor = {"kind": "agent", "name": "", "channel": ""}
"""Stands in a request until `ask` has identified its maker."""

Identify = Callable[[Workflow], tuple[Actor, Signer | None]]
Sign = Callable[[Signer, Unsigned], str]


class Answered(NamedTuple):
    request: Request
    earlier: State
    state: State
    events: list[Event]
    refusal: Json | None
    said: str = ""  # what `undo` did


def ask(
    log: Log,
    request: Request,
    identify: Identify | None = None,
    as_shown: Manifest | None = None,
    sign: Sign | None = None,
) -> Answered:
    """Whoever signs is asked between two transactions, so that a busy log never has them asked again."""
    action = request["action"]
    may_end = not REQUESTS[action].keeps_session
    earlier = log.transact(lambda tx, checkout: tx.state, may_end)
    check_request(earlier, request)
    actor, signer = identify(earlier["workflow"]) if identify else (request["actor"], None)
    request = {**request, "actor": actor}
    if action == "undo":
        return _undo(log, earlier, request, as_shown)

    def work(signed: Unsigned | None, tx: Transaction, checkout: Checkout | None) -> tuple[State, Executed]:
        check_request(tx.state, request)
        if signer and tx.state["workflow"]["source"] != earlier["workflow"]["source"]:
            raise Error("Another workflow was adopted meanwhile. Repeat the command.")
        asked = _completed(log, tx, checkout, request)
        done = execute(tx, checkout, asked, as_shown=as_shown, signed=signed) if asked else Executed([])
        if action == "begin" and not done.refusal:
            advance(tx, checkout)
        return tx.state if done.unsigned else refresh_evidence(tx, checkout), done

    state, done = log.transact(partial(work, None), may_end)
    events = done.events
    while signer and done.unsigned:
        done.unsigned.signature = sign(signer, done.unsigned) if sign else signer.sign(done.unsigned.text)
        state, done = log.transact(partial(work, done.unsigned), may_end=False)
        events = [*events, *done.events]
    if action == "accept" and events and not done.refusal:
        state = log.transact(submit_held_up)
    if action == "submit" and actor["name"] != "agent" and not done.refusal:
        _note_as_printed(log, state, request["checkpoint"])
    return Answered(request, earlier, state, events, done.refusal)


def check_request(state: State, request: Request) -> None:
    """A request that is malformed is an error, where one that the rules refuse is logged."""
    if request.get("checkpoint") in asks_of(state) and request["action"] in ("approve", "reject"):
        if request.get("leave_out") or request.get("comments") or request.get("reset_later"):
            raise Error("An answer to a command takes only a reason, and `--always`.")
    elif request.get("always"):
        raise Error("`--always` is for a command that the agent has asked to run.")
    elif "checkpoint" in request:
        check_checkpoint(state, request["checkpoint"])
    if "target" in request and not request["target"].strip():
        raise Error("The target is empty. Name the piece of work: `phasegate begin TARGET`.")
    if max(len(request.get("target", "")), len(request.get("reason") or "")) > MOST_TEXT:
        raise Error(f"A target or a reason may have at most {MOST_TEXT} characters.")


def check_checkpoint(state: State, name: str) -> None:
    if name not in state["checkpoints"]:
        if is_ask_id(name):
            raise Error(
                f"{name} can only be approved or rejected."
                if name in asks_of(state)
                else not_waiting(state, name)
            )
        raise Error(f"There is no checkpoint {name!r}. {did_you_mean(name, state['checkpoints'])}")


def _completed(log: Log, tx: Transaction, checkout: Checkout | None, request: Request) -> Request | None:
    """The request with what its maker leaves to us, or None if there is nothing to do."""
    action, previous = request["action"], tx.state["previous"]
    if ask := asks_of(tx.state).get(request.get("checkpoint", "")):
        is_for_once = action == "approve" and ask["asked"]["action"] == "run" and not request.get("always")
        if checkout and is_for_once and trees.standing(checkout, tx.state).mark != ask["asked"]["tree"]:
            tx.notices.append(TREE_HAS_CHANGED)
        return request
    if action == "adopt" and isinstance(log, Project):
        return _adoption(log, tx, request)
    if action == "accept":
        return {**request, "paths": answers.paths_to_accept(refresh(tx, checkout), request.get("paths"))}
    if checkout and action == "resume" and accepts(tx.state["workflow"], action, request["actor"]):
        continuing.take_up(tx, checkout)
    if action == "finish" and not tx.state["session"] and previous and previous["by_itself"]:
        return None
    if checkout and action in ("submit", "skip", "override"):
        correct_the_name(tx, checkout)
    if action == "approve":
        check_claims(log, tx, request["checkpoint"])
    if request.get("leave_out") and (shown := tx.state["checkpoints"][request["checkpoint"]]["submission"]):
        words = diffs.with_both_names(request["leave_out"], shown["before"], shown["manifest"], log.fetch)
        return {**request, "leave_out": words}
    return request


def _adoption(project: Project, tx: Transaction, request: Request) -> Request | None:
    source = project.workflow_on_disk()
    if accepts(tx.state["workflow"], "adopt", request["actor"]):
        tx.afterwards.append(partial(runs.forget_altered, project.home))
    if source == tx.state["workflow"]["source"] and request["actor"]["kind"] == "human":
        return None
    if project.companion.rules_alone(tx.state):
        raise Error("There is no workflow file to adopt. Run `phasegate init`.")
    if source.get("store", "sqlite").startswith("postgres") != bool(tx.remote):
        tx.notices.append("The log stays in its present store until a human runs `phasegate store move`.")
    return {**request, "workflow": source}


def _undo(log: Log, earlier: State, request: Request, as_shown: Manifest | None) -> Answered:
    """The answer is logged first, so that it is carried out even if this process dies, or is far from the tree."""
    state, files, done = log.transact(partial(answers.log_undo, request, as_shown))
    refusal = done.refusal
    if refusal or not files:
        said = NOTHING_TO_UNDO
    elif isinstance(log, Project):
        said, refusal = answers.undo_here(log.home, state, files)
        state = log.transact(submit_held_up)
    else:
        said = to_be_undone(files)
    return Answered(request, earlier, state, done.events, refusal, said)


def _note_as_printed(log: Log, state: State, name: str) -> None:
    """The submission's notice goes to a terminal, and not to a chat."""
    if name in waiting(state) and tells_all_in_chat(state["workflow"]) and isinstance(log, Project):
        chats.note_announced(log.home, state, chats.ELSEWHERE, [name])
