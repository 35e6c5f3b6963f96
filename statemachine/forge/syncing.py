"""`sync`: taking the forge's answer to a submission into the log. No transaction is open while it is asked."""

from __future__ import annotations

import time
from functools import partial
from itertools import islice
from typing import NamedTuple

from phasegate.events.errors import Error
from phasegate.events.event import Event
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.forge import finding, messages
from phasegate.statemachine.forge.client import COMMENTS, Forge, ForgeError, PullRequest, Review, understood
from phasegate.statemachine.forge.rules import APPROVES, REJECTS
from phasegate.statemachine.forge.standing import Standing
from phasegate.statemachine.git import head
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare
from phasegate.statemachine.project import Project
from phasegate.statemachine.refresh import refresh
from phasegate.statemachine.requests import execute
from phasegate.statemachine.shapes import Json, Request, State, Submission
from phasegate.statemachine.state import (
    FORGE,
    PENDING,
    REVOKED,
    SYSTEM,
    at_the_forge,
    is_for_the_forge,
    waiting,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, comments, notify

_MOST_COMMENTS, _MOST_COMMENT, _MOST_TEXT = 60, 2500, 10_000
_NOES = ("checkpoint.rejected", "checkpoint.reopened", REVOKED)
_FIRST_SECONDS, _MOST_SECONDS, _PATIENCE = 2.0, 30.0, 5


class Synced(NamedTuple):
    url: str | None  # of the pull request
    events: list[Event]
    notes: list[str]  # reviews that do not count
    to_do: str | None = None  # what the agent must do before any answer can come
    is_stuck: bool = False  # and it is not just that the agent has yet to push


def sync(project: Project) -> Synced:
    state, events = project.transact(_look, may_end=False)
    if FORGE not in state["workflow"]["approvals"]:
        raise Error("This workflow takes no reviews from a forge. `phasegate init --ci` sets that up.")
    if project.journal.remote:
        raise Error(
            "A team's server takes answers only from its reviewers' logins. CI counts the review all the same."
        )
    last, tree = _last_answered(state), Tree(project.root)
    if not (waiting(state) or last):
        return Synced(None, [], [])
    branch = tree.top and head.branch_name(tree.root)
    if not branch or tree.is_trunk(branch):
        return Synced(None, [], [], messages.NO_BRANCH if at_the_forge(state) else None)
    forge = finding.of_remote(tree, state["workflow"]["source"])
    if not (pull := forge.pull_request_of(_owner_of(tree, branch), branch)):
        return Synced(None, [], [], messages.no_pull_request(branch) if at_the_forge(state) else None)
    answering = _Answering(project, tree, forge, Standing(forge, pull, state["workflow"]), events)
    for name in waiting(state):
        answering.answer(state, name)
    if last and not waiting(state):
        (answering.follow_up if state["checkpoints"][last]["reworking"] else answering.take_back)(state, last)
    return Synced(pull.url, answering.events, answering.notes, answering.to_do, answering.is_stuck)


class Poller:
    """Asks the forge now and then, ever less often, while something waits there."""

    def __init__(self, project: Project) -> None:
        self._project, self._due, self._pause, self._failures = project, 0.0, _FIRST_SECONDS, 0
        self._has_reached_it = False

    def poll(self, state: State) -> Synced | None:
        """A forge that has answered before is given a few more tries."""
        if not at_the_forge(state) or time.monotonic() < self._due:
            return None
        self._due, self._pause = time.monotonic() + self._pause, min(self._pause * 1.5, _MOST_SECONDS)
        try:
            synced = sync(self._project)
        except ForgeError:
            self._failures += 1
            if self._has_reached_it and self._failures < _PATIENCE:
                return None
            raise
        self._has_reached_it, self._failures = True, 0
        return synced


def _look(tx: Transaction, checkout: Checkout) -> tuple[State, list[Event]]:
    """With the session's events."""
    state = refresh(tx, checkout)
    return state, list(tx.changes_after(state["session"]["seq"])) if state["session"] else []


def _last_answered(state: State) -> str | None:
    """The checkpoint that the forge has answered, unless a later one is what its reviews are now about."""
    reviewed = [
        name for name, each in state["checkpoints"].items() if each["submission"] or each["rejections"]
    ]
    last = state["checkpoints"][reviewed[-1]] if reviewed else None
    answer = last and (last["rejections"][-1] if last["reworking"] else last["approval"])
    return reviewed[-1] if answer and answer["by"]["channel"] == FORGE else None


def _owner_of(tree: Tree, branch: str) -> str:
    """Of the repository that the branch is pushed to, which may be a fork."""
    remote = tree.git.line("for-each-ref", "--format=%(push:remotename)", f"refs/heads/{branch}")
    remote = remote if remote in tree.git.lines("remote") else tree.remote
    return finding.address_of(tree, remote or "origin").repository.partition("/")[0]


class _Answering:
    def __init__(
        self, project: Project, tree: Tree, forge: Forge, standing: Standing, earlier: list[Event]
    ) -> None:
        self.project, self.tree, self.forge, self.standing, self._earlier = (
            project,
            tree,
            forge,
            standing,
            earlier,
        )
        self.pull: PullRequest = standing.pull
        self.events: list[Event] = []
        self.to_do: str | None = None
        self.is_stuck = False
        faults = ((each, standing.fault(each)) for each in standing.answers)
        self.notes = [messages.of_review(each, fault) for each, fault in faults if fault]

    def answer(self, state: State, name: str) -> None:
        """A request for changes goes before any approval."""
        fixed = state["checkpoints"][name]["submission"]
        assert fixed  # as it waits

        def new(kind: str) -> list[Review]:
            return [each for each in self._unheard(name, kind) if self._holds(each.commit, fixed)]

        rejecting, remarks = new(REJECTS), new(COMMENTS)
        for review in rejecting[-1:] or new(APPROVES):
            if not self._take(name, fixed, review, [*rejecting[:-1], *remarks]):
                return
            remarks = []
        if not is_for_the_forge(state["workflow"], name):
            return
        if self.pull.is_closed:
            self.is_stuck = self._holds(self.pull.head, fixed)
            self.to_do = messages.closed(self.pull, None if self.is_stuck else name)
        elif not self.tree.git.resolve(self.pull.head):
            self.to_do, self.is_stuck = messages.moved_on(self.pull), True
        elif not self._holds(self.pull.head, fixed):
            self.to_do = messages.not_pushed(self.pull, name)
        elif chats.is_news(self.project.home, ["at", self.pull.url, fixed["hash"]]):
            notify.of_pull_request(self.project.home, state, name, self.pull.url)

    def follow_up(self, state: State, name: str) -> None:
        """What has become of a request for changes."""
        if approving := self._unheard(name, APPROVES):
            self.to_do = messages.relented(approving[-1], name)
        elif self.pull.is_closed:
            self.to_do = messages.closed(self.pull)

    def _unheard(self, name: str, kind: str) -> list[Review]:
        """A review is taken in once, and an approval not at all if a human has said no since."""
        own = [each for each in self._earlier if each["data"].get("checkpoint", name) == name]
        taken = [each["data"]["facts"][FORGE] for each in own if each["actor"]["channel"] == FORGE]
        used = {id for each in taken for id in (each["review"], *each.get("with", ()))}
        noes = [
            each["time"]
            for each in own
            if each["type"] in _NOES
            and each["actor"]["kind"] == "human"
            and each["actor"]["channel"] != FORGE
        ]
        given = [each for each in self.standing.counting(kind) if each.id not in used]
        late = [each for each in given if kind == APPROVES and noes and each.is_before(noes[-1])]
        self.notes += [messages.of_review(each, "revoked") for each in late]
        return [each for each in given if each not in late]

    def take_back(self, state: State, name: str) -> None:
        """Once it has been dismissed, or followed by a request for changes."""
        approval = state["checkpoints"][name]["approval"]
        givers = (
            [each["by"]["name"] for each in (approval, *approval.get("endorsements", ()))] if approval else []
        )
        fallen = [
            each
            for each in self.standing.answers
            if each.login in givers
            and (each.state == REJECTS or self.standing.fault(each) in ("dismissed", "taken_back"))
        ]
        if not fallen:
            return
        why = f"the approval by {fallen[0].login} no longer stands on {self.pull.url}"
        request: Request = {"action": "reopen", "actor": SYSTEM, "checkpoint": name, "reason": why}
        self.events += self.project.transact(
            lambda tx, c: execute(tx, c, request, quietly=True), False
        ).events
        rejecting = self.standing.counting(REJECTS)
        self.to_do = messages.taken_back(name, why, rejecting, self._comments(rejecting, rejecting[-1:]))

    def _holds(self, commit: str, fixed: Submission) -> bool:
        """Whether this commit has the files exactly as they were submitted."""
        if not (fixed["manifest"] and self.tree.git.resolve(commit)):
            return False
        there = self.tree.with_modes(self.project.state()["file_modes"]).files_at(commit, fixed["manifest"])
        return all(there.get(path) in (blob, blob and bare(blob)) for path, blob in fixed["manifest"].items())

    def _take(self, name: str, fixed: Submission, review: Review, others: list[Review]) -> bool:
        """Returns whether the checkpoint waits still."""
        texts = [
            review.text.strip(),
            *(f"{each.login}: {each.text.strip()}" for each in others if each.text.strip()),
        ]
        reason = "\n".join(filter(None, texts))[:_MOST_TEXT] or None
        request: Request = {
            "action": "approve" if review.state == APPROVES else "reject",
            "actor": {"kind": "human", "name": review.login, "channel": FORGE},
            "checkpoint": name,
            "submission": fixed["hash"],
            "reason": reason if review.state == APPROVES else reason or "Changes are requested.",
            "comments": self._comments([*others, review], [review]),
        }
        facts = self.standing.facts(review) | ({"with": [each.id for each in others]} if others else {})
        done = self.project.transact(
            partial(execute, request=request, given={"forge": facts}, quietly=True), False
        )
        self.events += done.events
        if done.refusal:
            self.notes.append(said := f"The review by {review.login} is not taken. {done.refusal['message']}")
            if not done.refusal["why"].endswith(("approver", "already")):
                self.to_do, self.is_stuck = said, True
        return self.project.state()["checkpoints"][name]["status"] == PENDING

    @understood
    def _comments(self, reviews: list[Review], own: list[Review]) -> list[Json]:
        """One by anyone but the `own` reviews' authors names who wrote it."""
        given = (each for each in self.forge.comments(self.pull, reviews) if each[1]["text"].strip())
        found, logins = [], {each.login for each in own}
        for review, each in islice(given, _MOST_COMMENTS + 1):
            text = each["text"].replace("\r\n", "\n")
            text = (
                text if len(text) <= _MOST_COMMENT else f"{text[:_MOST_COMMENT]}… (the rest is on the forge)"
            )
            path = each["path"].removeprefix(self.tree.prefix)[:500]
            found.append(
                each | {"path": path, "text": text if review.login in logins else f"{review.login}: {text}"}
            )
        if found[_MOST_COMMENTS:]:
            found[-1]["text"] += "\n(Any further comments are on the forge.)"
        return comments.checked(found)
