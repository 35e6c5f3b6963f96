"""The review sheet: all that a reviewer needs in order to answer for one checkpoint, and their answer to it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from phasegate import requester
from phasegate.events.errors import Error
from phasegate.events.event import Actor, fingerprint
from phasegate.review.comments import EarlierComment, of_last_round
from phasegate.review.context import Context, context_of
from phasegate.review.seen import Changes, Seen
from phasegate.statemachine import decide, machine, next_step, notices, refresh, system
from phasegate.statemachine.breaches.messages import marks_for_reviewer
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks.messages import not_run
from phasegate.statemachine.evidence.messages import objections
from phasegate.statemachine.facts import gather, login_facts, submission_facts
from phasegate.statemachine.git import diffs, generated
from phasegate.statemachine.git.blobs import named_in
from phasegate.statemachine.git.history import seen_in
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.reviewers.caller import user_name
from phasegate.statemachine.reviewers.rules import is_an_approver, may_decide_alone, panel_of
from phasegate.statemachine.shapes import Checkpoint, History, Json, Manifest, Request, Review, State
from phasegate.statemachine.state import (
    IN_PROGRESS,
    Refusal,
    begun_after,
    is_as_withdrawn,
    is_omissible,
    reviews_outside,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import rounds
from phasegate.statemachine.submissions.comments import with_quotes
from phasegate.statemachine.submissions.messages import earlier_text, prospects, taken_back
from phasegate.statemachine.submissions.rules import EarlierWork, files_under
from phasegate.statemachine.text import listed
from phasegate.views.status import quorum_of


class NotWaitingError(Error):
    """The submission went before its sheet was prepared."""


@dataclass
class ReviewSheet:
    log: Log
    state: State
    name: str
    manifest: Manifest  # what an approval would fix
    history: History  # and what it would fix of the branch's commits
    base: Manifest  # what the whole change starts from
    before: Manifest  # what is displayed starts from: the base, or what this reviewer was shown
    after: Manifest
    has_looked: bool
    earlier: EarlierWork | None  # if nothing is new, what is shown whole in place of a change
    seen: Seen
    approved_versions: Mapping[str, Collection[str | None]]  # of the history, by this reviewer
    merges: dict[str, bytes]  # git's merges of what was approved with upstream's, which are stored nowhere
    leave_out: list[str] = field(default_factory=list)  # the files and folders that are not to be approved
    _fetched: dict[str, bytes | None] = field(default_factory=dict, repr=False)

    def answer(
        self,
        action: str,
        reason: str | None = None,
        key: str | None = None,
        comments: Iterable[Json] = (),
        *,
        reset_later: bool = False,
        via: str = "command",
    ) -> Json:
        """An answer to exactly what was shown."""
        request = requester.with_comments(requester.new_request(action, self.name, reason), list(comments))
        request["comments"] = list(map(self._pinned, request["comments"]))
        request["submission"], request["history"] = self._submission, self.history
        request["reset_later"], request["leave_out"] = reset_later, self.leave_out
        return requester.ask(self.log, request, key, self.manifest, via)

    def remember(self, paths: Iterable[str]) -> None:
        """The reviewer has had these files' changes in front of them, with no line missing."""
        shown = (each for path in paths for each in self.names_of(path))
        self.seen.add({path: (self.base[path], self.after[path]) for path in shown})

    def _pinned(self, comment: Json) -> Json:
        """With the id of the text that was commented on, where the submission does not tell it."""
        path, side, fixed = comment["path"], comment["side"], self._checkpoint["submission"]
        shown = self.blob(path, side) if path in self.after else None
        shown = comment.get("blob", shown) if side == "old" else shown
        comment = {key: value for key, value in comment.items() if key != "blob"}
        told = fixed and (fixed["before"] if side == "old" else fixed["manifest"]).get(path)
        return {**comment, "blob": shown} if shown and shown != told else comment

    # What is said of the submission as a whole.

    @property
    def _checkpoint(self) -> Checkpoint:
        return self.state["checkpoints"][self.name]

    @property
    def target(self) -> str:
        return self.state["session"]["target"] if self.state["session"] else ""

    @property
    def has_files(self) -> bool:
        return isinstance(self.log, Project)

    @property
    def warning(self) -> str | None:
        said = [earlier_text(self.earlier)] if self.earlier else []
        said += not_run(self._checkpoint["submission"])
        return " ".join([*said, *taken_back(self.state, self.name)]) or None

    @property
    def _submission(self) -> str | None:
        fixed = self._checkpoint["submission"]
        return fixed["hash"] if fixed else None

    @cached_property
    def mark(self) -> str:
        """Names exactly what is on screen."""
        return fingerprint([self._submission, self.manifest, *filter(None, [self.history])])

    @property
    def origin(self) -> str | None:
        """On a server, an agent may begin a log with a workflow of its own making."""
        if not self.log.journal.remote:
            return None
        adoptions = self.log.journal.remote.stamps(["workflow.adopted"])
        since = f", and the one in force by {adoptions[max(adoptions)]}" if len(adoptions) > 1 else ""
        said = f"This log's first workflow was adopted by the database role {adoptions.get(1)}{since}."
        if self.has_files:
            return said
        return f"{said} Earlier content and test results are as the submitter gave them."

    @property
    def edited(self) -> list[str]:
        return self._checkpoint["drift"]

    @property
    def rejections(self) -> list[Review]:
        return self._checkpoint["rejections"]

    @cached_property
    def earlier_comments(self) -> list[EarlierComment]:
        """Those of the last round, each at its place in the present text."""
        last = rounds.last_round(self.log.journal.store, self.state, self.name)
        return of_last_round(self.fetch, last, self.after, self.renames) if last else []

    @property
    def quorum(self) -> Json | None:
        """Who has endorsed this, and who is awaited. What was edited since is a new submission."""
        checkpoint = self._checkpoint.copy()
        if self.edited or self.leaving:
            checkpoint["endorsements"] = []
        return quorum_of({**self.state, "checkpoints": {self.name: checkpoint}}, self.name)

    @property
    def is_endorsed_by_this_login(self) -> bool:
        remote, quorum = self.log.journal.remote, self.quorum
        if not (remote and quorum and quorum["missing"]):
            return False
        return any(each["login"] == remote.login for each in quorum["endorsed"])

    @property
    def breached(self) -> str | None:
        paths = self.state["breaches"]
        return f"Changed behind a shut gate: {listed(paths)}." if paths else None

    @property
    def outside(self) -> list[str]:
        """What there is to say of the marked files, and of those that a reviewer left out."""
        left_out = self.state["left_out"] | dict.fromkeys(self.leaving)
        return marks_for_reviewer({**self.state, "left_out": left_out}, self.manifest.keys() - self.leaving)

    @property
    def obstacles(self) -> list[str]:
        """What would have an approval refused."""
        before = self.state["workflow"]["checkpoints"][self.name]["before"]
        found = [next_step.unmet(self.state, before), self.breached]
        if self.edited and not self.has_files:
            found.append(f"{listed(self.edited)} changed since it was submitted.")
        return [each for each in (*found, *objections(self.state, self.name)) if isinstance(each, str)]

    @cached_property
    def context(self) -> Context:
        leaving = set(self.leaving)
        kept = {path: blob for path, blob in self.manifest.items() if path not in leaving}
        undone = list(filter(self.between, self.history))
        return context_of(self.log, self.fetch, self.state, self.name, self.base, kept, undone)

    @property
    def later(self) -> list[str]:
        """What an approval with `reset_later` resets."""
        return begun_after(self.state, self.name)

    @property
    def prospects(self) -> list[str]:
        """What becomes of the later approvals and submissions otherwise."""
        return prospects(self.state, self.name)

    # Which files are shown.

    @cached_property
    def paths(self) -> list[str]:
        new = {p for p in self.after if self.after[p] != self.before[p] or not self.builds_on_seen(p)}
        return sorted(new.union(filter(self.between, self.history)).difference(self.leaving))

    def between(self, path: str) -> list[str]:
        """The versions whose lines are shown as only in the history."""
        known = self.approved_versions.get(path, ()) if self.base[path] != self.after[path] else ()
        versions = self.history.get(path, {})
        return [blob for blob, mark in versions.items() if blob not in known and not (mark and mark in known)]

    @property
    def leaving(self) -> list[str]:
        return files_under(self.manifest, self.leave_out)

    @property
    def can_leave_out(self) -> bool:
        workflow = self.state["workflow"]
        return reviews_outside(workflow) and (len(self.manifest) > 1 or is_omissible(workflow, self.name))

    @property
    def already_shown(self) -> list[str]:
        """The files that this reviewer has been shown just as they are."""
        return sorted(self.manifest.keys() - {*self.paths, *self.leaving})

    @property
    def is_partial(self) -> bool:
        return self.before != self.base

    def builds_on_seen(self, path: str) -> bool:
        """Whether this file is compared with a version that the reviewer was shown."""
        return self.before[path] != self.base[path]

    @cached_property
    def size(self) -> int:
        """How many files the whole change has. A renamed one counts once."""
        return len(self.manifest) - len(
            diffs.renames_among(self.manifest, self.base, self.manifest, self.fetch)
        )

    @cached_property
    def renames(self) -> dict[str, str]:
        """The old path by the new one."""
        paths = [path for path in self.paths if not (self.is_earlier(path) or path in self.history)]
        return diffs.renames_among(paths, self.before, self.after, self.fetch)

    def names_of(self, path: str) -> list[str]:
        """The paths that a file's change stands for: a renamed one's also deletes the old."""
        return [path, self.renames[path]] if path in self.renames else [path]

    @cached_property
    def listing(self) -> list[str]:
        """The `paths`, with a renamed file once, under its new name."""
        old = set(self.renames.values())
        return [path for path in self.paths if path not in old]

    @cached_property
    def folded(self) -> dict[str, str]:
        """The lock files and generated files, each with which it is. Nothing is folded for being moved there."""
        session, tree = self.state["session"], Tree(self.log.root) if self.has_files else None
        found = generated.generated_among(self.paths, tree, session["base"] if session else None)
        return {
            path: what for path, what in found.items() if all(each in found for each in self.names_of(path))
        }

    # Each file's change.

    @cached_property
    def files(self) -> list[diffs.FileDiff]:
        return self.diffs_of(self.listing)

    def diff(self, path: str) -> diffs.FileDiff:
        return self.diffs_of([path])[0]

    def diffs_of(self, paths: Iterable[str]) -> list[diffs.FileDiff]:
        """One call of git serves them all."""
        changes = [
            diffs.Change(
                path,
                self.kind(path),
                self.blob(path, "old"),
                self.after[path],
                self.is_earlier(path),
                self.renames.get(path),
                self.between(path),
            )
            for path in paths
        ]
        blobs = (blob for each in changes for blob in (each.old, each.new, *each.between))
        return diffs.of_changes(changes, self.fetch([blob for blob in blobs if blob]))

    def is_earlier(self, path: str) -> bool:
        return bool(self.earlier and path in self.earlier.files)

    def kind(self, path: str) -> str:
        if self.is_earlier(path):
            return "from earlier work"
        if path in self.history and self.before[path] == self.after[path]:
            return diffs.IN_HISTORY
        if path in self.renames:
            return diffs.RENAMED
        return diffs.kind_of(self.before[path], self.after[path])

    def is_outside(self, path: str) -> bool:
        return any(each in self.state["outside"] for each in self.names_of(path))

    def receipt(self, path: str) -> str:
        """Names one file's change as it is displayed."""
        sides = [[each, self.base[each], self.before[each], self.after[each]] for each in self.names_of(path)]
        return fingerprint([value for each in sides for value in each])[:16]

    def mode(self, path: str) -> str | None:
        return diffs.mode_change(self.blob(path, "old"), self.after[path])

    def blob(self, path: str, side: str) -> str | None:
        """The id of what is displayed on the `old` or the `new` side."""
        return self.before[self.renames.get(path, path)] if side == "old" else self.after[path]

    def content(self, path: str, side: str) -> bytes | None:
        """All of one side, unless there is no file or its content cannot be had."""
        return self.fetch([blob]).get(blob) if (blob := self.blob(path, side)) else None

    def fetch(self, ids: list[str]) -> dict[str, bytes]:
        """Those of these contents that can be had. Each is read once."""
        if new := [blob for blob in dict.fromkeys(ids) if blob not in self._fetched]:
            self._fetched |= dict.fromkeys(new) | self.log.fetch(new) | self.merges
        return {blob: content for blob in ids if (content := self._fetched[blob]) is not None}


def prepare_sheet(
    log: Log, name: str, reviewer: str, full: bool = False, as_it_stands: bool = False
) -> ReviewSheet:
    """Unless it is `full`, it leaves out what this reviewer has been shown, or has approved, before."""

    def work(tx: Transaction, checkout: Checkout | None) -> ReviewSheet:
        manifest, base, history = _change(tx, checkout, name, as_it_stands)
        state = tx.state
        seen = Seen(checkout.home.cache if checkout else None, state, name, _aliases(reviewer, log, state))
        earlier = notices.earlier_work(log, checkout, state, name, manifest, base)
        after, base = dict(manifest), {path: base.get(path) for path in manifest}
        if earlier:
            after, base = after | earlier.unchanged, base | earlier.unchanged
        panel = panel_of(state["workflow"], name)
        is_by_login = panel and panel.takes("login")  # two logins may go by one name here
        is_whole = full or is_by_login or is_as_withdrawn(state, name, manifest)
        last = _last_approved_by(reviewer, tx, name)
        approved, merges = _approved_changes(log, state, last, base) if last else ({}, {})
        known: Manifest = {}
        shown = seen.answered | approved
        landed = rounds.on_the_trunk(
            log, state, name, {p: shown[p][0] for p in shown.keys() - manifest.keys()}
        )
        for path, (old, new) in shown.items():
            is_left_out = path in landed or (path in state["left_out"] and path not in manifest)
            if base.get(path, old) != old or old == new or is_left_out or (earlier and path in earlier.files):
                continue
            known[path] = new
            if path not in after and not is_whole:  # it has left the manifest, so it is back to what it was
                after[path] = base[path] = old
        return ReviewSheet(
            log=log,
            state=with_quotes(log, state),
            name=name,
            manifest=manifest,
            history=history,
            base=base,
            before=base if is_whole else base | known,
            after=after,
            has_looked=bool(known),
            earlier=earlier,
            seen=seen,
            approved_versions=seen_in((last.manifest, last.history)) if last and not is_whole else {},
            merges=merges,
        )

    return log.transact(work)


def to_confirm(
    log: Log, state: State, action: str, name: str, actor: Actor, full: bool
) -> ReviewSheet | None:
    """What to show before an approval or an override, unless that would be refused whatever it shows."""
    checkpoint = state["checkpoints"][name]
    status = IN_PROGRESS if action == "override" and checkpoint["drift"] else checkpoint["status"]
    if not (
        state["session"]
        and machine.destination(action, status)
        and decide.accepts(state["workflow"], action, actor)
    ):
        return None
    request: Request = {"action": action, "actor": actor, "checkpoint": name}
    may_answer = may_decide_alone if action == "override" else is_an_approver
    try:
        may_answer(state, request, login_facts(log.journal.remote, state, request))
    except Refusal:
        return None
    return prepare_sheet(log, name, actor["name"], full, as_it_stands=action == "override")


class QuickSheet(NamedTuple):
    """The change that `quick` shows before it asks."""

    manifest: Manifest
    history: History
    files: list[diffs.FileDiff]


def quick_to_confirm(project: Project, request: Request, key: str | None) -> QuickSheet | None:
    """None under version 1, with no terminal to ask on, and where it would be refused whatever it shows."""

    def work(tx: Transaction, checkout: Checkout) -> QuickSheet | None:
        if tx.state["workflow"]["source"]["version"] == 1 or not system.is_a_terminal(0):
            return None
        asked: Request = {
            **request,
            "actor": requester.actor_for(project, tx.state["workflow"], "quick", key),
        }
        facts = gather(checkout, tx.state, asked) | login_facts(tx.remote, tx.state, asked)
        if isinstance(decide.decide(tx.state, asked, facts), Refusal):
            return None
        manifest, before, history = facts["manifest"], facts["before"], facts.get("history", {})
        checkout.blobs.keep_files(manifest)
        texts = checkout.blobs.fetch(named_in({**facts}))
        return QuickSheet(manifest, history, diffs.of_manifest(manifest, before, texts, history))

    return project.transact(work)


def _change(
    tx: Transaction, checkout: Checkout | None, name: str, as_it_stands: bool
) -> tuple[Manifest, Manifest, History]:
    """Its manifest, its base and its history: as submitted or, where the files have moved on, as they stand."""
    checkpoint = refresh.refresh(tx, checkout)["checkpoints"][name]
    fixed = checkpoint["submission"]
    if checkout and (not fixed or checkpoint["drift"] or as_it_stands):
        facts = submission_facts(checkout, tx.state, name)
        checkout.blobs.keep_files(facts["manifest"])
        return facts["manifest"], facts["before"], facts.get("history", {})
    if not fixed:
        raise NotWaitingError(f"{name} is no longer waiting for review.")
    manifest, history = fixed["manifest"], fixed["history"]
    # A base that is claimed to be the file itself would hide the file.
    base = {
        path: blob
        for path, blob in fixed["before"].items()
        if blob != manifest.get(path, "") or path in history
    }
    return manifest, base, history


def _aliases(reviewer: str, log: Log, state: State) -> list[str]:
    """An approver signs under their listed name. A rejection is not signed, and goes under the one that git knows."""
    is_listed = any(each["name"] == reviewer for each in state["workflow"]["source"].get("approvers", []))
    return [reviewer, user_name(log.root)] if is_listed else [reviewer]


def _last_approved_by(reviewer: str, tx: Transaction, name: str) -> rounds.Approved | None:
    """What this reviewer has answered for already or, in a session that had finished, whoever approved it.

    Each of a quorum answers for all of it, so there another's approval stands for nothing.
    """
    last, session = rounds.last_approved(tx.store(), tx.state, name), tx.state["session"]
    had_finished = session and (session.get("reopened") or session.get("resolving"))
    if not last or (last.by != reviewer and (not had_finished or panel_of(tx.state["workflow"], name))):
        return None
    return last


def _approved_changes(
    log: Log, state: State, last: rounds.Approved, base: Manifest
) -> tuple[Changes, dict[str, bytes]]:
    known, merges = rounds.starting_points(log, state, last, base)
    found = {path: (last.before.get(path), blob) for path, blob in last.manifest.items()}
    return found | {path: (base.get(path), blob) for path, blob in known.items()}, merges
