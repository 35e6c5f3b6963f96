"""Making a request: gather its facts, let `decide` answer, and add the events to the turn."""

from __future__ import annotations

import functools
import subprocess
import tempfile

from events.errors import Error
from events.event import encode, parse
from events.store import Event, Head
from statemachine.facts import baselines, breaches, content, leftovers, unfinished
from statemachine.facts import commit_contents as carried
from statemachine.facts.drift import observe
from statemachine.journal.transaction import Turn
from statemachine.model.lifecycle import APPROVED, PENDING
from statemachine.model.shapes import Draft, Facts, Json, Manifest, Request, State
from statemachine.model.state import SYSTEM, all_approved, holds, lineage, shut
from statemachine.model.translate import translate
from statemachine.rules.decide import HUMAN_ACTIONS, REFUSED, decide
from statemachine.rules.evolve import STATELESS
from statemachine.rules.statement import ENDS_REACH, SIGNATURE_REACH, SIGNED, statement
from statemachine.workflow.nodes import did_you_mean
from statemachine.worktree import blobs, ignores

MOST_TEXT = 20_000


class Unsigned:
    """The steps of a request that wait for a signature, which is made between two transactions."""

    def __init__(self, steps: list[Request], text: str, head: Head) -> None:
        self.steps = steps
        self.text = text  # what the first of them is to be signed over
        self.head = head  # of the log, when it was asked for
        self.signature = ""


def make(
    turn: Turn,
    request: Request,
    as_shown: Manifest | None = None,
    drop_in: bool = False,
    refusal_id: str | None = None,
    signed: Unsigned | None = None,
) -> list[Event]:
    """The events of a request, all or none of whose steps are taken.

    `as_shown` is the content that a human saw and means, where that is not a submission. A request through
    the channel `signed` stops where it needs a signature, and leaves the rest in `turn.unsigned`. It goes on
    from there when that is given back as `signed`.
    """
    check_words(turn, request)
    observe(turn)
    if request["action"] == "approve" and turn.project.remote:
        _check_honest(turn, request["checkpoint"])
    if request["action"] not in ("start", "reject", "import") and turn.project.has_files:
        breaches.scan(turn)
    before, kept = turn.state, len(turn.entries)
    steps = signed.steps if signed else _steps(turn, request, as_shown)
    for at, step in enumerate(steps):
        facts = gather(turn, step, drop_in)
        drafts = decide(turn.state, step, facts)
        if drafts and drafts[0][0] != REFUSED and as_shown not in (None, facts.get("manifest", as_shown)):
            drafts = _changed(step, "The files changed while you looked. Review them again.")
        if drafts and drafts[0][0] != REFUSED and "blob" in step and drafts[0][1]["after"] != step["blob"]:
            drafts = _changed(step, "The files changed while you signed. Review them again.")
        if drafts and drafts[0][0] in SIGNED and step["actor"]["channel"] == "signed":
            if at or not signed:
                turn.unsigned = Unsigned(steps[at:], statement(turn.state, *drafts[0]), turn.state["head"])
                break
            drafts = _with_signature(turn, step, drafts[0], signed)
        if drafts and drafts[0][0] == REFUSED:
            turn.state, turn.entries = before, turn.entries[:kept]
            refusal = {**drafts[0][1], "request": request["action"]}
            turn.add(REFUSED, refusal, request["actor"], refusal_id)
            break
        _carry_out(turn, step, drafts)
    events = [event for event, _ in turn.entries[kept:]]
    if events and events[-1]["type"] == "checkpoint.submitted" and not turn.unsigned:
        turn.afterwards.append(functools.partial(_notify, turn, events[-1]))
    if events and events[-1]["type"] == "session.ended" and request["action"] == "abandon":
        leftovers.note(turn, before)
    return events


def _changed(step: Request, message: str) -> list[Draft]:
    return [(REFUSED, {"checkpoint": step.get("checkpoint"), "why": "changed", "message": message})]


def _with_signature(turn: Turn, step: Request, draft: Draft, signed: Unsigned) -> list[Draft]:
    """The event with its signature, if it is still the one that was signed."""
    kind, data = draft
    if kind != "checkpoint.approved" and turn.state["head"] != signed.head:
        data["signed_after"] = signed.head["hash"]
    lines = turn.project.store.read(signed.head["seq"], turn.expected["seq"], skip=STATELESS)
    since = {event["type"] for event in (*map(parse, lines), *(event for event, _ in turn.entries))}
    is_late = turn.state["head"]["seq"] - signed.head["seq"] >= SIGNATURE_REACH
    if "workflow.adopted" in since or ("signed_after" in data and (is_late or since & set(ENDS_REACH))):
        return _changed(
            step, "Something else was decided while you signed. Look again, and repeat the command."
        )
    if statement(turn.state, kind, data) != signed.text:
        return _changed(step, "The files changed while you signed. Review them again.")
    return [(kind, {**data, "signature": signed.signature})]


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
        return carried.present_change(turn, request.get("paths"))
    name = request.get("checkpoint")
    relevant = lineage(state, name) if name else list(state["checkpoints"])
    facts: Facts = {"drift": {each: state["checkpoints"][each]["drift"] for each in relevant}}
    if all_approved(state) and turn.project.has_files:
        facts["to_commit"] = unfinished.to_commit(turn)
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
        approved = carried.present_change(turn, request.get("paths"))["manifest"]
        as_approved = [path for path in turn.state["breaches"] if path in approved]
        return [request, *_accepting(turn, {"action": "accept", "actor": actor, "paths": as_approved})]
    if action == "accept":
        return _accepting(turn, request)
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


def _accepting(turn: Turn, request: Request) -> list[Request]:
    """Each signature is over one file, as it is now."""
    known = turn.state["breaches"]
    if request["actor"]["channel"] != "signed" or not set(request["paths"]) <= known.keys():
        return [request]
    return [{**request, "paths": [path], "blob": known[path]["after"]} for path in request["paths"]]


def _carry_out(turn: Turn, request: Request, drafts: list[Draft]) -> None:
    action, actor, previous = request["action"], request["actor"], turn.state["previous"]
    afresh = action == "begin" and (
        actor["kind"] == "human" or (previous and previous["outcome"] == "finished")
    )
    by_human = action in HUMAN_ACTIONS and actor["kind"] == "human"
    if turn.project.has_files and (afresh or (by_human and action != "reject")):
        ignores.renew(turn, translate(request["workflow"]) if action == "adopt" else None)
    was_open = bool(turn.state["session"]) and not shut(turn.state)
    if turn.project.has_files and (was_open or (by_human and action in ("accept", "adopt"))):
        ignores.pin_markers(turn)
    for index, (kind, data) in enumerate(drafts):
        if index == 0 and (taken := _baselines(turn, request)):
            data["baselines"] = taken
        if "manifest" in data:
            blobs.keep_files(turn.project, data["manifest"])
            if turn.project.remote and turn.expected["seq"]:  # for a reviewer with no checkout
                turn.project.remote.put_blobs(blobs.fetch(turn.project, blobs.named_in(data)))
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
