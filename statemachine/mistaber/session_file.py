"""The session file: a view of the log that the original skills also write to, so edits are input."""

from __future__ import annotations

import os
import re

import yaml
from yaml import MappingNode, Node, ScalarNode

from events.event import digest
from events.store import Actor
from statemachine.actions import requests
from statemachine.facts import content
from statemachine.facts.drift import observe
from statemachine.journal.journal import Project
from statemachine.journal.transaction import Turn
from statemachine.mistaber import session_view
from statemachine.mistaber.comments import with_comments_of
from statemachine.model.lifecycle import APPROVED, IN_PROGRESS, NOT_STARTED, PENDING, STATES
from statemachine.model.shapes import Json, Request, State
from statemachine.model.state import obstacle
from statemachine.rules.decide import REFUSED
from statemachine.workflow.nodes import Document, FileError, did_you_mean
from statemachine.worktree import disk, roots

ACTOR: Actor = {"kind": "system", "name": "session file", "channel": "file"}
_NOTE = "session-file.json"


def take_in(turn: Turn) -> None:
    """Turn what differs from our last rendering into imports or requests."""
    project, state = turn.project, turn.state
    if not session_view.was_touched(project, state):
        return
    text = turn.session_file = session_view.read(project, state)
    if text is None:
        _removed(turn)
        return
    try:
        _edited(turn, text)
    except FileError as error:
        if state["drop_in"]:  # here the file is the only word on what is approved
            raise
        turn.notices.append(f"{error} The log is unaffected. Mend the file to have it kept up to date.")


def render(project: Project, state: State, taken_in: bytes | None) -> None:
    """Rewrite our keys, unless the file holds an edit other than `taken_in`, which has been acted on."""
    if session_view.is_current(project, state) or not (state["session"] or state["previous"]):
        return
    name, text = state["workflow"]["source"]["session_file"], session_view.read(project, state)
    stamp = session_view.stamp_of(text or b"")
    if text != taken_in and text is not None and not (stamp and stamp["intact"]):
        return
    try:
        doc = Document(name, text or b"")
        ours = session_view.view(state)
        ours[_target_key(doc)] = ours.pop("target", None) or _target(doc)
        body = yaml.serialize(
            _merged(doc, doc.root, ours), Dumper=yaml.SafeDumper, allow_unicode=True, width=2**16
        )
    except FileError:
        return  # `take_in` has said so, and a file that cannot be read is not overwritten
    shown = _statuses(Document(name, body.encode()), state)
    body = with_comments_of(text or b"", body, but=session_view.STAMP)
    if session_view.read(project, state) == text:
        disk.write(project.path(name), session_view.stamped(state, shown, body), durable=True)
        project.local.put(
            _NOTE,
            {
                "session": state["session"] and state["session"]["id"],
                "shown": session_view.marks(shown),
            },
        )
    if state["drop_in"] and not os.path.exists(project.path(roots.DROP_IN)):
        disk.write(project.path(roots.DROP_IN), b"")


def _removed(turn: Turn) -> None:
    state, note = turn.state, turn.project.local.get(_NOTE) or {}
    if state["session"] and (state["drop_in"] or note.get("session") == state["session"]["id"]):
        _end(turn)
    if state["drop_in"]:
        turn.afterwards.append(lambda: disk.remove(turn.project.path(roots.DROP_IN)))


def _end(turn: Turn) -> None:
    observe(turn)
    done = obstacle(turn.state, list(turn.state["checkpoints"])) is None
    if done and turn.state["drop_in"]:  # there a removal is a fact, and cannot be refused
        done = not content.uncommitted(turn)
    _ask(turn, {"action": "finish" if done else "abandon", "actor": ACTOR, "reason": "by the session file"})


def _edited(turn: Turn, text: bytes) -> None:
    state, name = turn.state, turn.state["workflow"]["source"]["session_file"]
    doc = Document(name, text)
    if not doc.pairs(doc.root, "the session file"):
        raise FileError(f"{name}:1: the file is empty. Write the checkpoints' statuses in it, or remove it.")
    wanted, target = _statuses(doc, state), _target(doc)
    stamp, session = session_view.stamp_of(text), state["session"]
    last = stamp or turn.project.local.get(_NOTE) or {}
    edited = {
        n: status
        for n, status in wanted.items()
        if session_view.status_mark(n, status) not in last.get("shown", ())
    }
    if not session:
        left_over = (state["previous"] and stamp) or "ended" in doc.pairs(doc.root, "")
        if left_over and not (last and edited):
            return
    elif stamp and stamp["intact"]:
        return  # a rendering of an earlier session
    elif state["drop_in"] and target not in (None, session["target"]):
        _end(turn)
    if not turn.state["session"]:
        _ask(turn, {"action": "begin", "actor": ACTOR, "target": target or "untitled"})
    if turn.state["session"] is not session or (session and last.get("session") != session["id"]):
        edited = wanted
    observe(turn)
    for checkpoint in list(turn.state["checkpoints"]):
        status = wanted.get(checkpoint, NOT_STARTED if state["drop_in"] else None)
        if status in STATES and (checkpoint in edited or checkpoint not in wanted):
            _move(turn, checkpoint, status)


def _move(turn: Turn, name: str, wanted: str) -> None:
    checkpoint = turn.state["checkpoints"][name]
    status = checkpoint["status"]
    if wanted == status and not checkpoint["drift"]:
        return
    if turn.state["drop_in"]:
        _ask(turn, {"action": "import", "actor": ACTOR, "checkpoint": name, "to": wanted})
        return
    if wanted == APPROVED:
        actions = ["approve"]
    elif wanted == PENDING:
        actions = {NOT_STARTED: ["start"], APPROVED: [] if checkpoint["drift"] else ["reopen"]}.get(
            status, []
        )
        actions.append("submit")
    else:
        actions = {NOT_STARTED: ["start"], IN_PROGRESS: []}.get(status, ["reopen"])
    for action in actions:
        if not _ask(turn, {"action": action, "actor": ACTOR, "checkpoint": name}):
            break


def _ask(turn: Turn, request: Request) -> bool:
    path = turn.project.path(name := turn.state["workflow"]["source"]["session_file"])
    edit = disk.changed_at(path)
    once = digest(f"{edit} {request}")[:32] if edit else None  # many hooks may see the same edit
    events = requests.make(turn, request, refusal_id=once)
    if events and events[-1]["type"] == REFUSED:
        why = (
            " Since `phasegate init`, editing it approves nothing." if request["action"] == "approve" else ""
        )
        notice = f"The change to {name} was refused.{why} {events[-1]['data']['message']}"
        turn.notices += [] if notice in turn.notices else [notice]
    return bool(events) and events[-1]["type"] != REFUSED


def _statuses(doc: Document, state: State) -> dict[str, str]:
    top = {key.lower(): value for key, (_, value) in doc.pairs(doc.root, "the session file").items()}
    known, found = (*STATES, *session_view.RESULT_STATUSES), {}
    names = {name.lower(): name for name in state["checkpoints"]}
    for key, (_, node) in doc.pairs(top.get("checkpoints"), "checkpoints").items():
        if key.lower() not in names:
            continue
        fields = {field.lower(): value for field, (_, value) in doc.pairs(node, f"checkpoint {key}").items()}
        if "status" in fields:
            status = re.sub(r"[\s-]+", "_", doc.text(fields["status"], "status").strip().lower())
            if status not in known:
                doc.fail(fields["status"], f"unknown status {status!r}. {did_you_mean(status, known)}")
            found[names[key.lower()]] = status
    return found


def _target_key(doc: Document) -> str:
    keys = [
        key
        for key, (_, node) in doc.pairs(doc.root, "the session file").items()
        if isinstance(node, ScalarNode)
    ]
    return min((key for key in keys if key.lower().startswith("target")), key=len, default="target")


def _target(doc: Document) -> str | None:
    pair = doc.pairs(doc.root, "the session file").get(_target_key(doc))
    return str(pair[1].value).strip() or None if pair and isinstance(pair[1], ScalarNode) else None


def _merged(doc: Document, node: Node | None, ours: Json) -> Node:
    """The mapping with our keys set. Other people's nodes are kept as they were spelled."""
    pairs = {key.lower(): pair for key, pair in doc.pairs(node, "this").items()}
    for key, value in ours.items():
        old_key, old = pairs.get(key.lower(), (_node(key), None))
        if value is None:
            pairs.pop(key.lower(), None)
        elif isinstance(value, dict) and not key.endswith("_results"):
            pairs[key.lower()] = old_key, _merged(doc, old, value)
        elif not (isinstance(old, ScalarNode) and old.value == value):
            pairs[key.lower()] = old_key, _node(value)
    return MappingNode("tag:yaml.org,2002:map", list(pairs.values()), flow_style=False)


def _node(value: object) -> Node:
    return yaml.representer.SafeRepresenter(sort_keys=False).represent_data(value)
