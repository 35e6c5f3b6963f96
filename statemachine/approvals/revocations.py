"""Taking approvals back: which one a human means, what goes with a reopening, and what a session makes of it."""

from __future__ import annotations

import os

from phasegate.events.errors import Error
from phasegate.events.event import Event
from phasegate.statemachine.approvals import sources
from phasegate.statemachine.approvals.ledger import Approval, Ledger
from phasegate.statemachine.approvals.messages import already, no_one_id, offer, revoked, to_share
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.events import REQUESTS
from phasegate.statemachine.git import ignores
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import REVOKED_NOTE
from phasegate.statemachine.modes import bare, mode_of
from phasegate.statemachine.patterns import REVOCATION, record_path
from phasegate.statemachine.sessions.branches import Branches
from phasegate.statemachine.shapes import Draft, Facts, Json, Request, State
from phasegate.statemachine.state import (
    APPROVED,
    FILES_CHANGED,
    PENDING,
    REVOKED,
    SYSTEM,
    is_omitted,
    on_loan,
    waiting,
)


def listing(checkout: Checkout) -> list[Json]:
    """For `phasegate approvals`."""
    ledger = _whole_ledger(checkout)
    return [_described(ledger, each) for each in ledger.approvals()]


def facts_for(checkout: Checkout, state: State, request: Request) -> Facts:
    start = request.get("approval")
    found = _newest(checkout, state) if start is None else _by_id(_whole_ledger(checkout), start)
    return {"approvals": {found["id"]: found["place"]} if found else {}}


def offered(checkout: Checkout, state: State, command: str = "`phasegate revoke {} -m WHY`") -> str | None:
    """For a rejection that finds nothing waiting. In `command`, {} stands for the id."""
    found = None if waiting(state) else _newest(checkout, state)
    return offer(found, command.format(found["id"])) if found else None


def outcome(checkout: Checkout, state: State, events: list[Event]) -> str:
    """What a human is told of their revocation. The repository's other working trees hear of it too."""
    ledger, tree = _whole_ledger(checkout), checkout.tree
    for home in sources.other_homes(checkout.home):
        if os.path.isdir(home.local.folder):
            home.local.put(REVOKED_NOTE, True)
    ids = next(each["data"]["approvals"] for each in events if each["type"] == REVOKED)
    gone = next(each for each in ledger.approvals() if each["id"] in ids)
    other_rounds = [
        each["id"]
        for each in ledger.approvals()
        if (each["record"], each["checkpoint"]) == (gone["record"], gone["checkpoint"])
        and not (ledger.revocation(each) or ledger.first_revoked(each["builds_on"]))
    ]
    said = revoked(gone, other_rounds)
    if not tree.top or ignores.leaves_out_records(tree):
        return said
    record = next(record_path(name) for name in reversed(state["records"]) if name.startswith(REVOCATION))
    branches = _branches_with(tree, record_path(gone["record"]))
    return f"{said}\n{to_share(record, branches, list(filter(tree.is_trunk, branches)))}"


def lapsing(state: State, step: Request, drafts: list[Draft]) -> tuple[Request, Facts] | None:
    """What revokes the approvals that these events undo. To submit changed files anew takes nothing back."""
    kind, data = drafts[0]
    names = [each["checkpoint"] for other, each in drafts if other == REQUESTS["reset"].event]
    if data.get("outcome") == "abandoned":
        names = list(state["checkpoints"])
    elif kind in (REQUESTS["reopen"].event, REQUESTS["withdraw"].event) and data["reason"] != FILES_CHANGED:
        names.append(data["checkpoint"])
    ids = [id for name in names for id in state["checkpoints"][name]["approvals"]]
    if not ids or "revocation" in data:
        return None
    reason = f"`{step['action']}` by {step['actor']['name']}"
    if (why := step.get("reason")) and why != FILES_CHANGED:
        reason += f": {why}"
    return {"action": "lapse", "actor": SYSTEM, "reason": reason}, {"approvals": dict.fromkeys(ids)}


def reopening(checkout: Checkout, state: State) -> tuple[Request, Facts] | None:
    """What puts the first checkpoint that stands on a revoked approval back into work."""
    for name, each in state["checkpoints"].items():
        if each["status"] in (PENDING, APPROVED) and (facts := of_earlier_rounds(checkout, state, name)):
            return Request(action="reopen", actor=SYSTEM, checkpoint=name, reason="it was revoked"), facts
    return None


def of_earlier_rounds(checkout: Checkout, state: State, name: str) -> Facts:
    """A revocation of what this checkpoint stands on, or of what its review would leave out."""
    checkpoint, session = state["checkpoints"][name], state["session"]
    has_grounds = checkpoint["approvals"] or checkpoint.get("borrowed")
    if (
        not (session and has_grounds) or is_omitted(checkpoint) or name in on_loan(state)
    ):  # its lender follows it
        return {}
    ledger = checkout.tree.ledger()
    said = ledger.first_revoked(ledger.rounds_of(session["id"], name))
    return {"revocation": {"by": said["by"]["name"], "reason": said["reason"]}} if said else {}


def _whole_ledger(checkout: Checkout) -> Ledger:
    ledger: Ledger = checkout.ledgers.with_every_record(checkout.tree)
    return ledger


def _by_id(ledger: Ledger, start: str) -> Approval:
    found = [each for each in ledger.approvals() if start and each["id"].startswith(start.lower())]
    if len(found) != 1:
        raise Error(no_one_id(len(found), start))
    if ledger.revocation(found[0]):
        raise Error(already(found[0]))
    return found[0]


def _newest(checkout: Checkout, state: State) -> Approval | None:
    """Of this branch's work, the newest that stands."""
    ledger, tree = _whole_ledger(checkout), checkout.tree
    branch = Branches(tree).current if tree.top else None
    at_hand = checkout.ledgers.within_reach(ledger, tree, tree.head, branch)
    merged = tree.files_at(tree.upstream_base, map(record_path, at_hand.works))

    def is_of_this_branch(each: Approval) -> bool:
        work, record = ledger.works[each["record"]], record_path(each["record"])
        was_given_here = work["branch"] in (branch, None)
        if record in merged:
            return was_given_here and work["log"] == state["log"] and tree.is_trunk(branch)
        return was_given_here or bool(tree.tracked([record]) and tree.content(record, 1))

    standing = [each for each in at_hand.approvals() if not ledger.revocation(each)]
    return next(filter(is_of_this_branch, reversed(standing)), None)


def _branches_with(tree: Tree, record: str) -> list[str]:
    """The remote's, whose history has it."""
    remote = f"refs/remotes/{tree.remote}"
    commits = tree.git.line("rev-list", "--full-history", f"--remotes={tree.remote}", "--", record) or ""
    asked = [f"--contains={each}" for each in commits.split()]
    found = tree.git.line("for-each-ref", "--format=%(refname)", *asked, remote) if asked else None
    return [ref.removeprefix(f"{remote}/") for ref in (found or "").split() if ref != f"{remote}/HEAD"]


def _described(ledger: Ledger, approval: Approval) -> Json:
    said = ledger.revocation(approval)
    files = {
        path: {
            "before": before and bare(before),
            "after": after and bare(after),
            "mode": mode_of(after) if approval["has_modes"] else None,
        }
        for path, (before, after) in approval["files"].items()
    }
    return {
        "id": approval["id"],
        "kind": approval["kind"],
        "checkpoint": approval["checkpoint"],
        "time": approval["time"],
        "reason": approval["reason"],
        "by": approval["by"]["name"],
        "channel": approval["by"]["channel"],
        "branch": ledger.works[approval["record"]]["branch"],
        "record": record_path(approval["record"]),
        "files": files,
        "revoked": bool(said),
        "revocation": said and {"by": said["by"]["name"], "time": said["time"], "reason": said["reason"]},
    }
