"""The facts that a request is decided on. Its kind in `events.py` names those that it needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from phasegate.statemachine import disk, events
from phasegate.statemachine.approvals import by_rule, changes, revocations
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.reviewers.rules import panels
from phasegate.statemachine.sessions.branches import Branches
from phasegate.statemachine.shapes import Facts, Request, State
from phasegate.statemachine.state import IN_PROGRESS, NOT_STARTED, asks_of, is_per_branch, lineage
from phasegate.statemachine.store import records
from phasegate.statemachine.store.location import Repository
from phasegate.statemachine.submissions import look_first, manifests
from phasegate.statemachine.submissions.rules import files_under
from phasegate.statemachine.workflow import file

if TYPE_CHECKING:
    from phasegate.events.postgres.store import PostgresStore


def gather(checkout: Checkout | None, state: State, request: Request) -> Facts:
    """With no checkout, they are what was last observed."""
    action, name, checkpoints = request["action"], request.get("checkpoint"), state["checkpoints"]
    if name in asks_of(state):
        return {}
    concerned = lineage(state, name) if name else checkpoints
    facts: Facts = {"drift": {each: checkpoints[each]["drift"] for each in concerned}}
    if action == "import" and request["to"] in (NOT_STARTED, IN_PROGRESS):
        return facts  # it submits nothing
    for wanted in events.REQUESTS[action].gathers.split():
        if checkout:
            facts |= _GATHERERS[wanted](checkout, state, request)
        elif wanted == "content" and name:
            facts["content"] = checkpoints[name]["content"] if _has_evidence(state, name) else None
    return facts


def login_facts(remote: PostgresStore | None, state: State, request: Request) -> Facts:
    """Who a human in a terminal is to the database, where that can count."""
    is_answer = events.REQUESTS[request["action"]].signs and request["actor"]["channel"] == "terminal"
    if remote and is_answer and any(each.takes("login") for each in panels(state["workflow"])):
        return {"login": remote.login}
    return {}


def submission_facts(checkout: Checkout, state: State, name: str) -> Facts:
    """What a checkpoint's submission would hold, were it made now."""
    facts = manifests.submission(checkout.tree, state, name)
    if found := manifests.earlier_work(checkout, state["workflow"], name, facts["manifest"], facts["before"]):
        facts |= found.as_facts()
    return facts


def _base(checkout: Checkout, state: State, request: Request) -> Facts:
    """A new log takes up where an earlier one began, so that it forgets no unapproved commit."""
    tree = checkout.tree
    origin = Repository(tree.root).origin(tree.head) if state["log"] is None and tree.top else tree.head
    is_gone = origin not in (None, tree.head) and not tree.git.resolve(origin or "")
    return {"base": tree.head if is_gone else origin, "drop_in": False}


def _branch(checkout: Checkout, state: State, request: Request) -> Facts:
    has_one = is_per_branch(state["workflow"]) and checkout.tree.top
    return {"branch": Branches(checkout.tree).current} if has_one else {}


def _finished(checkout: Checkout, state: State, request: Request) -> Facts:
    return Branches(checkout.tree).resumable(state) if checkout.tree.top else {"unfit": "not_resumable"}


def _manifest(checkout: Checkout, state: State, request: Request) -> Facts:
    return manifests.submission(checkout.tree, state, request["checkpoint"])


def _submission(checkout: Checkout, state: State, request: Request) -> Facts:
    if not state["session"]:
        return {}
    facts = submission_facts(checkout, state, request["checkpoint"])
    if request["action"] in ("submit", "override"):
        facts["look_first"] = look_first.of_change(checkout, state, request["checkpoint"], facts)
    return facts


def _lines(checkout: Checkout, state: State, request: Request) -> Facts:
    return {"lines": by_rule.in_tree(checkout, state, request["checkpoint"]) or {}}


def _content(checkout: Checkout, state: State, request: Request) -> Facts:
    name = request["checkpoint"]
    return {"content": manifests.digest(checkout.tree, state, name)} if _has_evidence(state, name) else {}


def _committed(checkout: Checkout, state: State, request: Request) -> Facts:
    """What the submission would still list without the files to leave out, as a commit holds their change."""
    name = request["checkpoint"]
    if not (submission := state["checkpoints"][name]["submission"]):
        return {}
    left_out = files_under(submission["manifest"], request["leave_out"])
    without: State = {**state, "left_out": dict.fromkeys(left_out)}
    return {"committed": list(manifests.submission(checkout.tree, without, name)["manifest"])}


def _upstream(checkout: Checkout, state: State, request: Request) -> Facts:
    if not panels(state["workflow"]):
        return {}
    commit = file.merged_upstream(checkout.tree, state["workflow"]["source"], request["workflow"])
    return {"upstream": commit} if commit else {}


def _change(checkout: Checkout, state: State, request: Request) -> Facts:
    """With the workflow file go the answers that adopted it, for `verify --base` to count."""
    span = records.in_tree(checkout.tree, state)
    unaccounted = checkout.ledgers.with_records(span)[1] if checkout.tree.top else []
    foreign = {each.path: span.final.get(each.path) for each in unaccounted}
    facts = changes.present_change(checkout.tree, state, request.get("paths"), foreign)
    if WORKFLOW_FILE not in facts["manifest"] or not (panels(state["workflow"]) or "consent" in state):
        return facts
    if file.parsed(disk.read(checkout.home.path(WORKFLOW_FILE))) != state["workflow"]["source"]:
        facts["unadopted"] = True
    if "consent" in state:
        facts["consent"] = state["consent"]
    return facts


def _uncommitted(checkout: Checkout, state: State, request: Request) -> Facts:
    return {"uncommitted": manifests.uncommitted(checkout.tree, state), "shared": checkout.tree.upstream_base}


def _has_evidence(state: State, name: str) -> bool:
    return bool(state["workflow"]["checkpoints"][name]["evidence"])


_GATHERERS: dict[str, Callable[[Checkout, State, Request], Facts]] = {
    "approvals": revocations.facts_for,
    "base": _base,
    "branch": _branch,
    "change": _change,
    "committed": _committed,
    "content": _content,
    "finished": _finished,
    "lines": _lines,
    "manifest": _manifest,
    "submission": _submission,
    "uncommitted": _uncommitted,
    "upstream": _upstream,
}
