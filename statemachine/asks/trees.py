"""The working tree, as a `run` gate sees it: what names its state, and whether it is approved."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from phasegate.events.errors import Error
from phasegate.events.event import fingerprint
from phasegate.statemachine.approvals import judging
from phasegate.statemachine.approvals.rules import needed
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.decide import decide
from phasegate.statemachine.gate import MOST_PATHS
from phasegate.statemachine.git import head
from phasegate.statemachine.patterns import JUDGED, gated, pattern
from phasegate.statemachine.shapes import Asked, Facts, Request, State
from phasegate.statemachine.state import SYSTEM, asks_of, waiting_asks
from phasegate.statemachine.store.journal import Transaction


class Standing(NamedTuple):
    mark: str
    commit: str | None
    branch: str | None
    uncommitted: int  # how many files


def standing(checkout: Checkout, state: State) -> Standing:
    """The branch is part of it, as many commands act on that. Files that git ignores are not."""
    tree, name = checkout.tree, head.branch_name(checkout.home.root)
    changed = tree.changes(tree.head, state["workflow"], [[pattern("**")]])
    return Standing(fingerprint([tree.head, name, changed]), tree.head, name, len(changed) if tree.top else 0)


def judged(checkout: Checkout, state: State) -> Facts:
    """The judge's verdicts on all that the tree differs by from its trunk. If any fails, only those that do."""
    tree, workflow = checkout.tree, state["workflow"]
    base = tree.start(state["origin"]) if tree.top else None
    changed = tree.changes(base, workflow, [each for action in JUDGED for each in gated(workflow, action)])
    files = {path: blob for path, blob in changed.items() if path not in state["left_out"]}
    asked = set(needed(workflow, JUDGED, files))
    verdicts = (
        judging.in_tree(tree, state, files).taking_rules().verdicts(asked, tree.files_at(base, files))
        if asked
        else {}
    )
    twice = judging.told_twice(tree, verdicts)
    verdicts = {(path, needs): each for (path, needs), each in verdicts.items() if path not in twice}
    facts: Facts = {"judged": {}, "carried": {}}
    failing = list(judging.failing(verdicts).items())[:MOST_PATHS]
    for (path, needs), each in failing or verdicts.items():
        facts["judged"].setdefault(needs or "", {})[path] = [each.how, *(yes["id"] for yes in each.approvals)]
        facts["carried"][path] = files[path]
    return facts


def drop_outdated(tx: Transaction, checkout: Checkout) -> list[str]:
    """The agent has gone on working, so a yes to what it asked could not be used. Returns those commands."""
    asks, session = asks_of(tx.state), tx.state["session"]
    tree_now = cache(lambda: standing(checkout, tx.state).mark)

    def is_outdated(asked: Asked) -> bool:
        now = tree_now() if asked["action"] == "run" else session and session["id"]
        return asked["tree"] != now

    outdated = [name for name in waiting_asks(tx.state) if is_outdated(asks[name]["asked"])]
    for name in outdated:
        retire(tx, name, "the tree changed")
    return [asks[name]["asked"]["command"] for name in outdated if asks[name]["asked"]["action"] == "run"]


def retire(tx: Transaction, name: str, reason: str) -> None:
    if name in asks_of(tx.state):
        request(tx, {"action": "retire", "actor": SYSTEM, "checkpoint": name, "reason": reason}, {})


def request(tx: Transaction, asked: Request, facts: Facts, id: str | None = None) -> None:
    """A step that a gate's answer calls for. `id` is for its event."""
    if not isinstance(drafts := decide(tx.state, asked, facts), list):
        raise Error(f"The rules refuse this {asked['action']}: {drafts.why}. Try again.")
    tx.add(*drafts[0], asked["actor"], id)
