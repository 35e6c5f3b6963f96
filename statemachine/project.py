"""A working tree with its log. Every look at it goes through `transact`, which first does what is due."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar

from phasegate.events.errors import Error
from phasegate.events.sqlite import Mutex
from phasegate.statemachine import disk, due, requests
from phasegate.statemachine.approvals import sources
from phasegate.statemachine.breaches import answers
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import runs
from phasegate.statemachine.git import blobs
from phasegate.statemachine.git.run import OutOfTimeError
from phasegate.statemachine.home import (
    INITIALISED,
    PINNED_STORE,
    REVOKED_NOTE,
    WORKFLOW_COPY,
    Home,
    is_initialised,
    workflow_file,
)
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.sessions import ending, parking, plans
from phasegate.statemachine.shapes import Finding, Json, State, Workflow
from phasegate.statemachine.state import SYSTEM, can_end_by_itself, declined
from phasegate.statemachine.store import journal as store_journal
from phasegate.statemachine.store import location, records, server_log
from phasegate.statemachine.store.journal import Journal, Transaction
from phasegate.statemachine.store.location import Repository
from phasegate.statemachine.submissions import chats, notify
from phasegate.statemachine.submissions.drift import observe, observe_write_gates
from phasegate.statemachine.text import AUDIENCE
from phasegate.statemachine.workflow import file, rules

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server

T = TypeVar("T")
Work = Callable[[Transaction, Checkout], T]

SERVERS_STATE = "state.json"
_MOST_CHECK_ROUNDS = 3


class Companion(Protocol):
    """What keeps a file of its own in step with a log, and may take edits of it as requests."""

    def stand_in_workflow(self) -> Json | None:
        """The workflow of a project that has no workflow file."""

    def rules_alone(self, state: State) -> bool:
        """Whether that one is in force, so that there is no file to adopt, and CI has none to go by."""

    def has_input(self, state: State) -> bool:
        """Whether `take_in` has anything to do. Every call asks this, so it must be quick."""

    def take_in(self, tx: Transaction, checkout: Checkout) -> None: ...

    def publish(self, state: State) -> None:
        """Bring its file up to date. Every call does this too."""


class Project:
    def __init__(self, home: Home, companion: Companion) -> None:
        self.home = home
        self.root = home.root
        self.companion = companion
        self.chat: str | None = None  # the one that calls, where that is known
        self.notices: list[str] = []  # for whoever is calling, about things that they did not ask for
        self.last_state: State | None = None  # as the latest transaction left it

    @cached_property
    def journal(self) -> Journal:
        return location.open_journal(self.home)

    def state(self) -> State:
        """The state that the log adds up to, with no look at the files."""
        return self._unless_cut(self.journal.state())

    def fetch(self, ids: list[str]) -> dict[str, bytes]:
        return Checkout(self.home).blobs.fetch(ids)

    def checkout(self, state: State) -> Checkout:
        """A look at the files that appends nothing."""
        return self._checkout(Transaction(state, lambda: self.journal.store, self.journal.remote))

    def workflow_on_disk(self) -> Json:
        return self.companion.stand_in_workflow() or file.source(self.root)

    def known_workflow(self) -> Workflow:
        """The workflow in force as far as is known without the store: our copy of it, or else the file."""
        kept: Workflow | None = self.home.local.get(WORKFLOW_COPY)
        if kept and "own_folders" in kept:
            return kept
        return rules.translate(kept["source"] if kept else self.workflow_on_disk())

    def transact(self, work: Work[T], may_end: bool = True, offline: bool = False) -> T:
        """Run `work` and append what it adds, as `Journal.transact` does.

        `offline` work is first tried on our last copy of a server's state, and goes to the server only if
        it then has something to append, as every answer of a gate has. Work that needs a check's verdict is given
        up, and tried again once the check has run.
        """
        checked: dict[str, Finding] = {}
        rounds = 0
        while True:
            try:
                if offline and (done := self._offline(work, checked)):
                    return done[0]
                self._start_log(checked)
                return self._online(work, may_end, checked)
            except runs.Unchecked as unchecked:
                if (rounds := rounds + 1) > _MOST_CHECK_ROUNDS:
                    raise runs.keeps_changing(unchecked.jobs) from None
                checked |= runs.run(self.home, unchecked.jobs)

    def _offline(self, work: Work[T], checked: dict[str, Finding]) -> tuple[T] | None:
        """The result, if our copy of the server's state was enough for it."""
        if not self.home.has(PINNED_STORE) or due.new_revocations(self.home) is not None:
            return None
        state = store_journal.from_snapshot(self.home.cache.get(SERVERS_STATE))
        if not state["log"] or self.companion.has_input(state) or due.has_switched(self.home, state):
            return None
        tx = Transaction(state, lambda: self.journal.store)
        checkout = self._checkout(tx)
        checkout.checked = checked
        result = work(tx, checkout)
        if tx.entries:
            return None
        self._finish(tx, checkout.save)
        return (result,)

    def _start_log(self, checked: dict[str, Finding]) -> None:
        """The first use is slow. Of many hooks at once, one does it while the others wait cheaply."""
        if os.path.exists(published := self.home.local.path(due.PUBLISHED)):
            return
        self.home.make()
        with Mutex(os.path.join(self.home.folder, "lock")):
            if not os.path.exists(published):
                self._online(lambda tx, checkout: None, False, checked)

    def _online(self, work: Work[T], may_end: bool, checked: dict[str, Finding]) -> T:
        def attempt(tx: Transaction) -> tuple[Checkout, T]:
            checkout = self._checkout(tx)
            checkout.checked = checked
            self._unless_cut(tx.state)
            self._do_what_is_due(tx, checkout, may_end)
            result = work(tx, checkout)
            if tx.entries:
                self.home.make()
            return checkout, result

        AUDIENCE.may_review = self.journal.may_review if self.journal.remote else None
        tx, (checkout, result) = self.journal.transact(attempt)
        self._finish(tx, checkout.save, lambda: self._publish(tx.state))
        return result

    def _do_what_is_due(self, tx: Transaction, checkout: Checkout, may_end: bool) -> None:
        """`hooks/fast.py` passes no call while one of these is due, so it must learn of a new one."""
        if declined(tx.state):
            answers.undo_declined(tx, checkout)
        if due.has_switched(self.home, tx.state):
            parking.follow_branch(tx, checkout)
        if (revoked := due.new_revocations(self.home)) is not None:
            requests.follow_revocations(tx, checkout)
            tx.afterwards.append(lambda: self.home.local.put(REVOKED_NOTE, revoked))
        has_input = self.companion.has_input(tx.state)
        if not (
            has_input or tx.state["log"] is None or (may_end and due.may_end(self.home, tx.state, self.chat))
        ):
            return
        if tx.state["log"] is None and is_initialised(self.root):
            adopt_the_file(tx, checkout)
        if has_input:
            self.companion.take_in(tx, checkout)
        if tx.entries:
            observe_write_gates(tx, checkout)  # fills the match cache, which spares other hooks the work
        if may_end and can_end_by_itself(tx.state):
            # It can end later, and the call may be the one that removes the file.
            with suppress(OutOfTimeError):
                _end_if_committed(tx, checkout, chats.is_author(self.home, tx.state, self.chat))

    def _checkout(self, tx: Transaction) -> Checkout:
        return Checkout(self.home, lambda: tx.state, lambda: sources.Ledgers(tx, self.home))

    def _unless_cut(self, state: State) -> State:
        if not state["head"]["seq"]:
            location.check_never_used(self.home, self.journal)
        elif self.journal.remote:
            server_log.check_nothing_lost(self.home, self.journal, state)
        return state

    def _finish(self, tx: Transaction, *first: Callable[[], None]) -> None:
        self.notices += tx.notices
        self.last_state = tx.state
        if any(event["type"] == "breach.detected" for event, _ in tx.entries):
            tx.afterwards.append(lambda: notify.of_breaches(self.home, tx.state))
        for step in (*first, *tx.afterwards):
            try:
                step()
            except (Error, OSError) as error:  # the events are stored, and the next call tries again
                self.notices.append(f"phasegate could not update its files: {error}")

    def _publish(self, state: State) -> None:
        """Bring the files that follow from the log up to date, even if an earlier process was killed."""
        if self.journal.remote:
            server_log.remember_head(self.home, state)
            self.home.cache.put(SERVERS_STATE, store_journal.to_snapshot(state))
        if wanted := due.unpublished(self.home, state):
            self._write_out(state)
            self.home.local.put(due.PUBLISHED, wanted)
        self.companion.publish(state)

    def _write_out(self, state: State) -> None:
        """Our copy of the workflow, and the records that have grown."""
        published = self.home.local.get(due.PUBLISHED)
        self.home.local.put(WORKFLOW_COPY, rules.under_name(state["workflow"], None))
        if is_initialised(self.root):
            Repository(self.root).keep_origin(state["origin"])
        for name, span in state["records"].items():
            if not published or published[1].get(name) != span:
                records.write(self.root, self.journal.store, state, name)
        if self.journal.remote:
            Repository(self.root).note_on_a_server(self.journal.remote.log)
            if not server_log.follow_address(self.home, state):
                self.notices.append(
                    "The workflow's `store` does not lead to this log, which stays where it is."
                )


def adopt_the_file(tx: Transaction, checkout: Checkout, stand_in: Json | None = None) -> None:
    """A log begins with the workflow that it finds."""
    home = checkout.home
    source = stand_in or file.source(home.root)
    requests.execute(tx, checkout, {"action": "adopt", "actor": SYSTEM, "workflow": source})
    if not home.has(INITIALISED):
        tx.afterwards.append(lambda: disk.write(home.path(INITIALISED), b""))


def _end_if_committed(tx: Transaction, checkout: Checkout, is_author: bool) -> None:
    """For the chat that does the work, the session stays open while its plan has steps left."""
    tree = checkout.tree
    if not ending.is_all_committed(tree, tx.state):
        holding = ending.must_be_committed(tree, tx.state)[:1] if tree.head else []
    elif is_author and plans.steps_left(tree, tx.state):
        holding = plans.documents(tx.state)
    elif not (holding := [path for drift in observe(tx, checkout).values() for path in drift][:1]):
        requests.execute(
            tx, checkout, {"action": "finish", "actor": SYSTEM, "reason": "approved and committed"}
        )
        return
    files = [each for path in holding for each in ending.files_to_watch(tree, path)]
    due.note_still_open(checkout.home, tx.state, tree.head, files, is_author)


# Whether the workflow file is what is in force.

_MOST_BYTES = 2**20


def workflow_difference(project: Project, state: State) -> str | None:
    """How the workflow file differs from the workflow in force, if it does."""
    if project.companion.rules_alone(state) or state["log"] is None:
        return None
    if not os.path.exists(workflow_file(project.root)):
        return f"{WORKFLOW_FILE} is missing, so it differs from the workflow in force. Restore it."
    try:
        if _is_in_force(project, state):
            return None
    except Error as error:
        return f"{WORKFLOW_FILE} differs from the workflow in force, and is broken: {error}"
    return f"{WORKFLOW_FILE} differs from the workflow in force. A human can run `phasegate adopt`."


def _is_in_force(project: Project, state: State) -> bool:

    path, source = workflow_file(project.root), state["workflow"]["source"]
    try:
        text = disk.read(path, _MOST_BYTES) or b""
    except OSError:  # the loader names the cause
        text = b""
    if file.remembered(project.home.cache, text) == source:
        return True
    if is_same := project.workflow_on_disk() == source:
        file.remember(project.home.cache, text, source)
    return is_same


# Logs on a server, seen from a machine with no checkout. What was last observed stands in for their files.


class DistantLog:
    def __init__(self, server: Server, log: str) -> None:
        self.id = log
        self.root = os.getcwd()  # where the reviewer is, and has their own git settings
        self.journal = server_log.ServerJournal(server, log)
        self.notices: list[str] = []

    def state(self) -> State:
        return self.journal.state()

    def fetch(self, ids: list[str]) -> dict[str, bytes]:
        stored = self.journal.remote.get_blobs(ids)
        return {blob: data for blob, data in stored.items() if blobs.is_content_of(blob, data)}

    def transact(self, work: Callable[[Transaction, None], T], may_end: bool = True) -> T:
        tx, result = self.journal.transact(lambda tx: work(tx, None))
        self.notices += tx.notices
        return result


Log = Project | DistantLog
"""Whatever a request can be made of. Work on one is given a checkout, or None."""
