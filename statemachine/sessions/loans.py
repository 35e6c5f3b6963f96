"""Loans: a worktree that a client made during another tree's session works under that session's approvals."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Callable
from datetime import datetime
from functools import cached_property

from phasegate.events.event import digest, encode, new_id, parse
from phasegate.statemachine import disk
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import head
from phasegate.statemachine.git.litter import is_kept_by_a_client
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import CONVERSATION, LENDER, WORKFLOW_COPY, Home
from phasegate.statemachine.patterns import named_checkpoints, pattern
from phasegate.statemachine.project import Companion, Project, T, Work, adopt_the_file
from phasegate.statemachine.requests import execute
from phasegate.statemachine.sessions import beginning
from phasegate.statemachine.sessions.messages import WITHDRAWN, borrowed, delegated, reopened
from phasegate.statemachine.sessions.rules import is_loan_due, is_open_in, lapses, loan_terms, undermined
from phasegate.statemachine.shapes import Manifest, Request, State
from phasegate.statemachine.state import SYSTEM, holds, is_per_branch, lendable, name_of, waiting
from phasegate.statemachine.store import location, records, server_log
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, manifests
from phasegate.statemachine.submissions.drift import leave_out, observe_write_gates
from phasegate.statemachine.workflow.rules import under_name

_REPORTED = "reported.json"


class Borrower(Project):
    """It has a log and a session of its own. Every look at it starts with a look at its lender."""

    def __init__(self, home: Home, companion: Companion, open_project: Callable[[str], Project]) -> None:
        super().__init__(home, companion)
        self._open = open_project
        self._terms = home.lender or {}
        self._lent: State | None = None

    @cached_property
    def lender(self) -> Project | None:
        """None if that tree is gone."""
        root = head.in_every_tree(self.root).get(self._terms["tree"])
        found = self._open(root) if root and root != self.root else None
        return found if found and location.has_log(found.home) else None

    def is_lent_to(self, lender: State) -> bool:
        return is_open_in(lender, self._terms["session"])

    def transact(self, work: Work[T], may_end: bool = True, offline: bool = False) -> T:
        lender = self.lender
        lent = self._lent = lender.transact(_observed, offline=offline) if lender else None

        def attempt(tx: Transaction, checkout: Checkout) -> tuple[State, T]:
            if lender and lent and self.is_lent_to(lent) and _is_anything_due(tx.state, lent):
                _borrow(tx, checkout, lender, lent)
            checkout.lapses = lapses(tx.state, lent)
            if lent:
                _give_up(tx, checkout, lent)
            result = work(tx, checkout)
            return tx.state, result

        state, result = super().transact(attempt, may_end, offline)
        news = [list(state["records"].values()), state["previous"]]
        if lender and state["records"] and self.home.local.get(_REPORTED) != news:
            self._report_back(state, lender)
            self.home.local.put(_REPORTED, news)
        return result

    def _report_back(self, state: State, lender: Project) -> None:
        """The lender's session ends with this one, so that its write gate does not stay open."""
        previous = None if state["session"] else state["previous"]
        if not (
            previous and previous["outcome"] == "finished" and _is_the_last(self.home, self._terms["session"])
        ):
            return
        reason = f"finished in the worktree {os.path.basename(self.root)}, as session {previous['id']}"

        def delegate(tx: Transaction, checkout: Checkout) -> bool:
            if not self.is_lent_to(tx.state) or has_work(lender.home, tx.state):
                return False
            execute(tx, checkout, {"action": "delegate", "actor": SYSTEM, "reason": reason})
            return True

        if lender.transact(delegate):
            self.notices.append(delegated(lender.root))

    def _checkout(self, tx: Transaction) -> Checkout:
        checkout = super()._checkout(tx)
        checkout.lapses = lapses(tx.state, self._lent)
        return checkout


def choose_lender(home: Home, parents: list[Project], chat: str | None) -> None:
    """Once for each worktree: the first of these in whose open session it was made, if any.

    A chat that has drafted another plan there has come for work of its own.
    """
    for parent in parents if is_unused(home) else ():
        state = parent.transact(lambda tx, checkout: tx.state)
        session = state["session"]
        if not (session and "branch" in session and is_per_branch(state["workflow"])):
            continue
        if chats.drafts_of(parent.home, state, chat):
            break
        if datetime.fromisoformat(session["time"]).timestamp() <= head.tree_made_at(home.root):
            name = home.local.get(location.LOG_NAME) or new_id()
            home.lender = {"tree": head.tree_name(parent.root), "session": session["id"], "id": name}
            _start_log(home, parent, state)
            break
    disk.write(home.local.path(LENDER), encode(home.lender or {}).encode(), durable=True)


def leave_out_copies(project: Project) -> None:
    """What a client has copied or linked into a new worktree from the first tree, such as its settings, is no work."""
    top = head.git_top(project.root) or project.root
    first = os.path.join(head.main_tree(top) or top, disk.relative(project.root, top) or "")

    def is_a_copy(path: str) -> bool:
        ours, theirs = project.home.path(path), os.path.join(first, path)
        if os.path.islink(ours):
            return os.path.realpath(ours) == os.path.realpath(theirs)
        return is_kept_by_a_client(path) or (
            os.path.isfile(theirs) and filecmp.cmp(ours, theirs, shallow=False)
        )

    def work(tx: Transaction, checkout: Checkout) -> None:
        tree = checkout.tree
        changed = tree.changes(tree.head, tx.state["workflow"], [[pattern("**")]])
        new = [path for path in changed.keys() - tree.tracked(changed) if changed[path]]
        leave_out(tx, checkout, sorted(filter(is_a_copy, new)))

    project.transact(work)


def borrowers(home: Home, session: str) -> list[Home]:
    """The other working trees that borrow from this session."""
    others = (Home(root) for root in head.in_every_tree(home.root).values() if root != home.root)
    return [each for each in others if each.lender and each.lender["session"] == session]


def is_at_work(home: Home) -> bool:
    return has_work(home, location.open_journal(home).state())


def has_work(home: Home, state: State) -> bool:
    """Whether its session has changed anything but what its write gates rest on."""
    if not state["session"]:
        return False
    earlier = {file for baseline in state["baselines"].values() for file in baseline["files"].items()}
    tree = Checkout(home, lambda: state).tree
    names = [name for name in state["checkpoints"] if name not in lendable(state) or not holds(state, name)]
    changed = tree.digests(path for name in names for path in beginning.new_work(tree, state, name))
    return bool(waiting(state) or changed.items() - earlier - state["left_out"].items())


def is_unused(home: Home) -> bool:
    """A mere `status` has begun a log."""
    if not location.has_log(home):
        return True
    journal = location.open_journal(home)
    try:
        return journal.state()["head"]["seq"] <= 1
    finally:
        journal.store.close()


def _start_log(home: Home, parent: Project, lent: State) -> None:
    """In the parent's kind of store, and under its workflow: this tree's file may be older."""
    os.makedirs(os.path.dirname(location.database(home)), exist_ok=True)
    if parent.journal.remote and not location.has_log(home):
        server_log.repin(home, new_id(), server_log.pin(parent.home)["address"])

    def adopt(tx: Transaction) -> Checkout:
        checkout = Checkout(home, lambda: tx.state)
        if tx.state["log"] is None:
            adopt_the_file(tx, checkout, lent["workflow"]["source"])
        return checkout

    journal = location.open_journal(home)
    tx, checkout = journal.transact(adopt)
    journal.store.close()
    for step in (checkout.save, *tx.afterwards):
        step()
    home.local.put(WORKFLOW_COPY, tx.state["workflow"])


def _observed(tx: Transaction, checkout: Checkout) -> State:
    observe_write_gates(tx, checkout)
    return tx.state


def _is_anything_due(state: State, lender: State) -> bool:
    """A session that has ended here is not begun again, and one that a human resumed needs no lender."""
    session = state["session"]
    if not session and (state["previous"] or any(each["finished"] for each in state["shelf"].values())):
        return False
    if not session:  # it would begin under its lender's name
        state = {**state, "workflow": under_name(state["workflow"], name_of(lender))}
    has_finished = session and not session.get("borrows") and session["id"] in state["records"]
    return not has_finished and any(is_loan_due(state, lender, name) for name in lendable(state))


def _borrow(tx: Transaction, checkout: Checkout, lender: Project, lent: State) -> None:
    """All that is due."""
    session = lent["session"]
    assert session
    if not tx.state["session"]:
        begin: Request = {"action": "begin", "actor": SYSTEM, "target": session["target"]}
        if "name" in session and named_checkpoints(tx.state["workflow"]["source"]):
            begin["name"] = session["name"]
        execute(tx, checkout, begin)
    record = records.so_far(lender.journal.store, lent)
    lent = {**lent, "head": {"seq": parse(record[-1])["seq"], "hash": digest(record[-1])}}
    for name in lendable(tx.state):
        if is_loan_due(tx.state, lent, name):
            files = _files_there(checkout.tree, Tree(lender.root, checkout.tree.modes), tx.state, name)
            request: Request = {"action": "borrow", "actor": SYSTEM, "checkpoint": name}
            loan = {**loan_terms(lent, name, files), "record": record}
            if not execute(tx, checkout, request, given={"loan": loan}, quietly=True).refusal:
                checkout.lapses = lapses(tx.state, lent)
                tx.notices.append(borrowed(lent, name, lender.root))


def _files_there(here: Tree, there: Tree, state: State, name: str) -> Manifest:
    """The lender's covered files that this tree lacks. A merge may bring them, and that is no change."""
    theirs = manifests.covered(there, state, name)
    ours = here.files_at(state["session"]["base"], theirs) if state["session"] else {}
    return {
        p: manifests.id_without_ticks(there, state, name, p, blob)
        for p, blob in theirs.items()
        if blob != ours.get(p)
    }


def _give_up(tx: Transaction, checkout: Checkout, lent: State) -> None:
    """What rests on a withdrawn approval goes with it, as it would in the lender's own tree."""
    for name in undermined(tx.state, lent):
        if tx.state["checkpoints"][name]["submission"]:  # or an earlier one's reopening has reset it
            request: Request = {"action": "reopen", "actor": SYSTEM, "checkpoint": name, "reason": WITHDRAWN}
            execute(tx, checkout, request, quietly=True)
            tx.notices.append(reopened(name))


def _is_the_last(home: Home, session: str) -> bool:
    """A sub-agent has only a part of the work, and another main agent may still be at it."""
    return bool(home.local.get(CONVERSATION)) and not any(
        each.local.get(CONVERSATION) and is_at_work(each) for each in borrowers(home, session)
    )
