"""Making a request: gather its facts, let `decide` answer, and add the events to the turn."""

from __future__ import annotations

import functools
import subprocess
import tempfile

from events.errors import Error
from events.event import encode
from events.store import Event
from statemachine.decide import HUMAN_ACTIONS, REFUSED, decide
from statemachine.edge import baselines, blobs, breaches, carried, content, ignores, signatures
from statemachine.edge.observe import observe
from statemachine.edge.turn import Turn
from statemachine.lifecycle import APPROVED, PENDING
from statemachine.shapes import Draft, Facts, Json, Manifest, Request, State
from statemachine.state import SYSTEM, holds, lineage
from statemachine.statement import SIGNED, statement
from statemachine.workflow.nodes import did_you_mean
from statemachine.workflow.translate import translate

MOST_TEXT = 20_000


def make(
    turn: Turn,
    request: Request,
    signer: signatures.Signer | None = None,
    as_shown: Manifest | None = None,
    drop_in: bool = False,
    refusal_id: str | None = None,
) -> list[Event]:
    """The events of a request, all or none of whose steps are taken.

    `as_shown` is the content that a human saw and means, where that is not a submission.
    """
    check_words(turn, request)
    observe(turn)
    if request["action"] == "approve" and turn.project.remote:
        _check_honest(turn, request["checkpoint"])
    if request["action"] not in ("start", "reject", "import") and turn.project.has_files:
        breaches.scan(turn)
    before, kept = turn.state, len(turn.entries)
    for step in _steps(turn, request, as_shown):
        facts = gather(turn, step, drop_in)
        drafts = decide(turn.state, step, facts)
        if drafts and drafts[0][0] != REFUSED and as_shown not in (None, facts.get("manifest", as_shown)):
            message = "The files changed while you looked. Review them again."
            drafts = [(REFUSED, {"checkpoint": step.get("checkpoint"), "why": "changed", "message": message})]
        if drafts and drafts[0][0] == REFUSED:
            turn.state, turn.entries = before, turn.entries[:kept]
            refusal = {**drafts[0][1], "request": request["action"]}
            turn.add(REFUSED, refusal, request["actor"], refusal_id)
            break
        _carry_out(turn, step, drafts, signer)
    events = [event for event, _ in turn.entries[kept:]]
    if events and events[-1]["type"] == "checkpoint.submitted":
        turn.afterwards.append(functools.partial(_notify, turn, events[-1]))
    return events


def looked_at(turn: Turn, name: str) -> State:
    """The state, with this checkpoint known to exist and compared with its files."""
    check_words(turn, {"action": "look", "actor": SYSTEM, "checkpoint": name})
    observe(turn, lineage(turn.state, name))
    return turn.state


def check_words(turn: Turn, request: Request) -> None:
    name, known = request.get("checkpoint"), turn.state["checkpoints"]
    if name is not None and name not in known:
        raise Error(f"There is no checkpoint {name!r}. {did_you_mean(name, known)}")
    if not request.get("target", "x").strip():
        raise Error("The target is empty. Name the piece of work: `phasegate begin TARGET`.")
    if max(len(request.get("target", "")), len(request.get("reason") or "")) > MOST_TEXT:
        raise Error(f"A target or a reason may have at most {MOST_TEXT} characters.")


def gather(turn: Turn, request: Request, drop_in: bool = False) -> Facts:
    action, state = request["action"], turn.state
    if action in ("begin", "adopt"):
        return {"base": turn.tree.head, "drop_in": drop_in}
    if action == "quick":
        return carried.present_change(turn)
    name = request.get("checkpoint")
    relevant = lineage(state, name) if name else list(state["checkpoints"])
    facts: Facts = {"drift": {each: state["checkpoints"][each]["drift"] for each in relevant}}
    if action == "finish":
        facts |= {"uncommitted": content.uncommitted(turn), "shared": turn.tree.shared}
    fixes = action in ("submit", "override") or request.get("to") in (PENDING, APPROVED)
    if name and state["session"] and fixes:
        facts |= content.submission(turn, name)
    if name and (fixes or action == "approve") and state["workflow"]["checkpoints"][name]["evidence"]:
        facts["content"] = content.digest(turn, name)
    return facts


def _check_honest(turn: Turn, name: str) -> None:
    """On a server, an agent can write a submission by hand: its digests must be of the content that is shown."""
    fixed = turn.state["checkpoints"][name]["submission"]
    if not fixed:
        return
    shown = blobs.fetch(
        turn.project, [blob for path in fixed["unticked"] if (blob := fixed["manifest"].get(path))]
    )
    for path, claimed in fixed["unticked"].items():
        text = shown.get(fixed["manifest"].get(path) or "")
        if text is None or content.unticked(text) != claimed:
            raise Error(
                f"The submission's digest of {path} is not that of the content stored for it. Reject it."
            )


def _steps(turn: Turn, request: Request, as_shown: Manifest | None) -> list[Request]:
    action, actor, name = request["action"], request["actor"], request.get("checkpoint", "")
    if action == "quick" and turn.state["breaches"]:  # to approve a change as it stands is to accept it
        approved = carried.present_change(turn)["manifest"]
        paths = [path for path in turn.state["breaches"] if path in approved]
        return [request, {"action": "accept", "actor": actor, "paths": paths}]
    checkpoint = turn.state["checkpoints"].get(name)
    edited = action == "approve" and as_shown is not None and checkpoint and checkpoint["status"] == PENDING
    if checkpoint and checkpoint["drift"] and turn.project.has_files and (edited or action == "submit"):
        reopen: Request = {
            "action": "reopen",
            "actor": actor,
            "checkpoint": name,
            "reason": "its files changed",
        }
        submit: Request = {"action": "submit", "actor": actor, "checkpoint": name}
        return [reopen, submit, {**request, "submission": None}] if edited else [reopen, request]
    return [request]


def _carry_out(turn: Turn, request: Request, drafts: list[Draft], signer: signatures.Signer | None) -> None:
    action, actor, previous = request["action"], request["actor"], turn.state["previous"]
    afresh = action == "begin" and (
        actor["kind"] == "human" or (previous and previous["outcome"] == "finished")
    )
    if turn.project.has_files and (afresh or (action in HUMAN_ACTIONS and actor["kind"] == "human")):
        ignores.renew(turn, translate(request["workflow"]) if action == "adopt" else None)
    for index, (kind, data) in enumerate(drafts):
        if index == 0 and (taken := _baselines(turn, request)):
            data["baselines"] = taken
        if "manifest" in data:
            blobs.keep_files(turn.project, data["manifest"])
            if turn.project.remote and turn.expected["seq"]:  # for a reviewer with no checkout
                turn.project.remote.put_blobs(blobs.fetch(turn.project, blobs.named_in(data)))
        if signer and kind in SIGNED:
            data["signature"] = signer.sign(statement(turn.state, kind, data))
        turn.add(kind, data, SYSTEM if kind == "checkpoint.reset" else actor)


def _baselines(turn: Turn, request: Request) -> Json:
    """For the write gates that this request shuts."""
    action, state = request["action"], turn.state
    workflow = translate(request["workflow"]) if action == "adopt" else state["workflow"]
    needs = {gate["needs"] for gate in workflow["gates"] if gate["action"] == "write"}
    if action == "reopen" or (action == "import" and request["to"] != APPROVED):
        needs = {n for n in needs if holds(state, n) and request["checkpoint"] in lineage(state, n)}
    elif action != "begin" and not (action == "adopt" and state["session"]):
        return {}
    return {name: baselines.take(turn, name, workflow) for name in sorted(needs)}


def _notify(turn: Turn, event: Event) -> None:
    """Start the workflow's `notify` command and leave it to itself, so that it can neither stall nor fail us."""
    state = turn.state
    if not (command := state["workflow"]["source"].get("notify")) or not state["session"]:
        return
    facts = {key: event["data"][key] for key in ("checkpoint", "manifest", "evidence")}
    facts |= {"target": state["session"]["target"], "session": event["session"], "log": event["log"]}
    with tempfile.TemporaryFile() as feed:
        feed.write(encode({**facts, "time": event["time"], "root": turn.project.root}).encode() + b"\n")
        feed.seek(0)
        quiet = subprocess.DEVNULL
        subprocess.Popen(
            command,
            shell=True,
            cwd=turn.project.root,
            stdin=feed,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )
