"""The session file is a view of the log that the original skills also write to, so edits of it are input."""

from __future__ import annotations

from phasegate.events.event import Actor, digest
from phasegate.statemachine import asking, disk, requests
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.home import Home, is_initialised
from phasegate.statemachine.masking import masked
from phasegate.statemachine.mistaber import document, drop_in, session_view
from phasegate.statemachine.project import adopt_the_file
from phasegate.statemachine.shapes import Json, Request, State
from phasegate.statemachine.state import APPROVED, IN_PROGRESS, NOT_STARTED, PENDING, STATES, SYSTEM, obstacle
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import manifests
from phasegate.statemachine.submissions.drift import observe
from phasegate.statemachine.workflow import nodes

ACTOR: Actor = {"kind": "system", "name": "session file", "channel": "file"}


class Mistaber:
    """Drop-in mode and the session file, as a project's `Companion`."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._taken_in: bytes | None = None  # the text of the session file whose edits have been acted on

    def stand_in_workflow(self) -> Json | None:
        return None if is_initialised(self._home.root) else drop_in.workflow()["source"]

    def rules_alone(self, state: State) -> bool:
        return state["drop_in"]

    def has_input(self, state: State) -> bool:
        self._taken_in = None
        return session_view.has_input(self._home, state)

    def take_in(self, tx: Transaction, checkout: Checkout) -> None:
        """Turn what differs from our last rendering into imports or requests."""
        _enter_or_leave_drop_in_mode(tx, checkout)
        if not session_view.was_touched(self._home, tx.state):
            return
        self._taken_in = session_view.read(self._home, tx.state)
        if self._taken_in is None:
            _removed(tx, checkout)
            return
        try:
            _edited(tx, checkout, self._taken_in)
        except nodes.FileError as error:
            if tx.state["drop_in"]:  # here the file is the only word on what is approved
                raise
            tx.notices.append(f"{error} The log is unaffected. Mend the file to have it kept up to date.")

    def publish(self, state: State) -> None:
        if not session_view.is_current(self._home, state):
            document.render(self._home, state, self._taken_in)


def _enter_or_leave_drop_in_mode(tx: Transaction, checkout: Checkout) -> None:
    if tx.state["log"] is None:
        request: Request = {"action": "adopt", "actor": SYSTEM, "workflow": drop_in.workflow()["source"]}
        requests.execute(tx, checkout, request, given={"drop_in": True})
    elif tx.state["drop_in"] and is_initialised(checkout.home.root):
        adopt_the_file(tx, checkout)
        tx.afterwards.append(lambda: disk.remove(checkout.home.path(drop_in.MARK)))


def _removed(tx: Transaction, checkout: Checkout) -> None:
    state, note = tx.state, checkout.home.local.get(session_view.LAST_SHOWN) or {}
    if state["session"] and (state["drop_in"] or note.get("session") == state["session"]["id"]):
        _end(tx, checkout)
    if state["drop_in"]:
        tx.afterwards.append(lambda: disk.remove(checkout.home.path(drop_in.MARK)))


def _edited(tx: Transaction, checkout: Checkout, text: bytes) -> None:
    state, session = tx.state, tx.state["session"]
    name = state["workflow"]["source"]["session_file"]
    doc = nodes.Document(name, text)
    if not (keys := doc.pairs(doc.root, "the session file")):
        raise nodes.FileError(
            f"{name}:1: the file is empty. Write the checkpoints' statuses in it, or remove it."
        )
    wanted, target = document.statuses_in(doc, state), document.target_in(doc)
    stamp = session_view.stamp_of(text)
    last = stamp or checkout.home.local.get(session_view.LAST_SHOWN) or {}
    shown = last.get("shown", ())
    edited = {each for each, status in wanted.items() if session_view.status_mark(each, status) not in shown}
    if not session:
        is_left_over = (state["previous"] and stamp) or "ended" in keys
        if is_left_over and not (last and edited):
            return
    elif stamp and stamp["intact"]:
        return  # a rendering of an earlier session
    elif state["drop_in"] and target is not None and session["target"] not in (target, masked(target)):
        _end(tx, checkout)
    if not tx.state["session"]:
        begin: Request = {"action": "begin", "actor": ACTOR, "target": target or "untitled"}
        asking.check_request(tx.state, begin)
        _ask(tx, checkout, begin)
    if tx.state["session"] is not session or (session and last.get("session") != session["id"]):
        edited = set(wanted)  # what was shown was of another session
    observe(tx, checkout)
    for checkpoint in list(tx.state["checkpoints"]):
        status = wanted.get(checkpoint, NOT_STARTED if state["drop_in"] else None)
        if status in STATES and (checkpoint in edited or checkpoint not in wanted):
            _move(tx, checkout, checkpoint, status)


def _end(tx: Transaction, checkout: Checkout) -> None:
    observe(tx, checkout)
    is_done = obstacle(tx.state, list(tx.state["checkpoints"])) is None
    if is_done and tx.state["drop_in"]:  # there a removal is a fact, and cannot be refused
        is_done = not manifests.uncommitted(checkout.tree, tx.state)
    action = "finish" if is_done else "abandon"
    _ask(tx, checkout, {"action": action, "actor": ACTOR, "reason": "by the session file"})


def _move(tx: Transaction, checkout: Checkout, name: str, wanted: str) -> None:
    checkpoint = tx.state["checkpoints"][name]
    status, has_drifted = checkpoint["status"], bool(checkpoint["drift"])
    if wanted == status and not has_drifted:
        return
    if tx.state["drop_in"]:
        _ask(tx, checkout, {"action": "import", "actor": ACTOR, "checkpoint": name, "to": wanted})
        return
    for action in _actions(status, wanted, has_drifted):
        if not _ask(tx, checkout, {"action": action, "actor": ACTOR, "checkpoint": name}):
            break


def _actions(status: str, wanted: str, has_drifted: bool) -> list[str]:
    """The requests that an edit from one status to another stands for."""
    if wanted == APPROVED:
        return ["approve"]
    start = ["start"] if status == NOT_STARTED else []
    if wanted == PENDING:
        return ["reopen", "submit"] if status == APPROVED and not has_drifted else [*start, "submit"]
    return start if status in (NOT_STARTED, IN_PROGRESS) else ["reopen"]


def _ask(tx: Transaction, checkout: Checkout, request: Request) -> bool:
    """Whether the request took effect."""
    name = tx.state["workflow"]["source"]["session_file"]
    edit = disk.changed_at(checkout.home.path(name))
    once = digest(f"{edit} {request}")[:32] if edit else None  # many hooks may see the same edit
    done = requests.execute(tx, checkout, request, refusal_id=once)
    if not done.refusal:
        return bool(done.events)
    why = " Since `phasegate init`, editing it approves nothing." if request["action"] == "approve" else ""
    notice = f"The change to {name} was refused.{why} {done.refusal['message']}"
    if notice not in tx.notices:
        tx.notices.append(notice)
    return False
