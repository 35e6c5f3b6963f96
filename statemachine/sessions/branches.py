"""What became of the sessions' branches. It is read from git's reflogs, so it does not matter who saw it happen."""

from __future__ import annotations

import re
from collections import Counter
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from phasegate.statemachine import shelf
from phasegate.statemachine.git import head
from phasegate.statemachine.git.commits import DEFAULT_BRANCHES
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import record_path
from phasegate.statemachine.shapes import Facts, Json, Session, State
from phasegate.statemachine.state import all_approved, approved_manifest

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_MOVES_READ = 500
_SNAPSHOT = "branches.json"


class _Entry(NamedTuple):
    """Of a reflog."""

    branch: str
    time: int
    message: str


class Branches:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.git = tree, tree.git

    @cached_property
    def current(self) -> str | None:
        """During a rebase or a bisection, the one that it will return to."""
        if found := head.branch(self.tree.root):
            return found.name
        return (self.git.line("symbolic-ref", "-q", "HEAD") or "").removeprefix("refs/heads/") or None

    def is_default(self, name: str | None) -> bool:
        present = [each for each in DEFAULT_BRANCHES if each in self._tips]
        is_usual = name in present and not self.tree.default  # with no remote, only the first of those is
        return name == present[0] if is_usual else self.tree.is_trunk(name)

    # The open session.

    def now_called(self, branch: str | None, since: str) -> str | None:
        """A branch after any renames since that time. None if it was deleted, or there was none."""
        if not branch:
            return None
        began, renamed = (
            int(datetime.fromisoformat(since).timestamp()),
            f"Branch: renamed refs/heads/{branch} to ",
        )
        for entry in self._renames:
            if entry.message.startswith(renamed) and entry.time >= began:
                return entry.branch
        return branch if branch in self._tips or branch == self.current else None

    def snapshot(self) -> Json:
        """What `moved_to` must know of the moment at which a session came to its branch."""
        return {"branches": list(self._tips), "stashes": self._stashes, "visits": self._visits}

    def moved_to(self, session: Session, snapshot: Json) -> str | None:
        """The new branch that a session follows from the default one, or from none.

        It stays behind if its work does, in a stash or in commits that the new branch lacks.
        """
        old = session["branch"]
        if old and old in self._tips and not self.is_default(old):
            return None
        left, first = self._last_left(old) or (old, self.current)
        if not (first and (name := self.now_called(first, session["time"]))):
            return None
        is_new = (
            first not in snapshot["branches"] and self._visits[first] - snapshot["visits"].get(first, 0) <= 1
        )
        if not is_new or set(self._stashes) - set(snapshot["stashes"]):
            return None
        tip = self._tips.get(old) if old else left and self.git.resolve(left)
        return None if tip and tip != session["base"] and not self._contains(name, tip) else name

    def left_at(self, session: Session) -> str | None:
        """The commit that a session with no branch was left on."""
        move = None if session["branch"] else self._last_left(None)
        return move[0] if move else None

    # The sessions on the shelf, each by its id.

    def news(self, state: State) -> dict[str, str | None]:
        """For those that it concerns, their branch's new name, or None if it is over."""
        found: dict[str, str | None] = {}
        for name, each in state["shelf"].items():
            branch = each["session"]["branch"]
            now = branch and self.now_called(branch, each["session"]["time"])
            is_gone = branch and (not now or self._is_made_anew(now, each["time"]))
            if each["finished"] and is_gone and self.holds_record(name):
                is_gone, now = False, branch  # merged here, it may yet meet a conflict upstream
            is_done = each["finished"] or all_approved(shelf.as_if_open(state, name))
            if is_gone or (is_done and self.has_landed(state, name)):
                found[name] = None
            elif now != branch:
                found[name] = now
        return found

    def resumable(self, state: State) -> Facts:
        """The session that `resume` would take up, or why there is none."""
        parked = shelf.of_branch(state, self.current, finished=False)
        if parked and "resolving" in state["shelf"][parked]["session"]:
            return {"id": parked, "branch": self.current}
        if not self.current:
            return {"unfit": "no_branch"}
        name = shelf.of_branch(state, self.current, finished=True)
        if (
            not name
            or self.is_merged(state, name)
            or self._is_made_anew(self.current, state["shelf"][name]["time"])
        ):
            return {"unfit": "not_resumable"}
        return {"id": name, "branch": self.current}

    def has_own_work(self, session: Session) -> bool:
        """Whether HEAD's record of this session is of work that was done on this trunk, or that no trunk has yet."""
        if self.is_default(self.current):
            return session.get("branch") == self.current
        record, tree = record_path(session["id"]), self.tree
        trunks = [tree.upstream, *(tip for name, tip in self._tips.items() if self.is_default(name))]
        return all(tree.files_at(each, [record]) != tree.files_at(tree.head, [record]) for each in trunks)

    def holds_record(self, name: str) -> bool:
        return bool(self.tree.files_at(self.tree.head, [record_path(name)]))

    def has_landed(self, state: State, name: str) -> bool:
        """Merged on the remote, where there is one. Until then its approvals may be needed for a conflict."""
        if not self.is_merged(state, name):
            return False
        if self.tree.upstream and self.holds_record(name):
            return bool(self.tree.files_at(self.tree.upstream, [record_path(name)]))
        return True

    def is_merged(self, state: State, name: str) -> bool:
        """Whether the default branch has its work, by a merge or a squash."""
        tree, record, branch = self.tree, record_path(name), state["shelf"][name]["session"]["branch"]
        local = next((tip for each, tip in self._tips.items() if self.is_default(each)), None)
        if tree.upstream and self.is_default(branch):
            local = None  # it was committed there, which is no merge
        as_open = shelf.as_if_open(state, name)
        manifests = (approved_manifest(as_open, each) for each in as_open["checkpoints"])
        approved = {path: blob for manifest in manifests for path, blob in manifest.items()}
        own = tree.files_at(self._tips.get(branch or ""), [record]).get(record)
        for target in filter(None, [tree.upstream, local]):
            theirs = tree.files_at(target, [record, *approved])
            if record in theirs and own in (None, theirs[record]):
                return True
            if approved and all(theirs.get(path) == blob for path, blob in approved.items()):
                return True
        return False

    # What git says.

    def _is_made_anew(self, branch: str, since: str) -> bool:
        """Whether a branch of this name was created after that time."""
        entries = self._reflog(f"refs/heads/{branch}") if branch in self._tips else []
        if not (entries and entries[-1].message.startswith("branch: Created")):
            return False
        return entries[-1].time > datetime.fromisoformat(since).timestamp()

    def _contains(self, branch: str, commit: str) -> bool:
        return branch in self._tips and self.git.line("merge-base", commit, self._tips[branch]) == commit

    def _last_left(self, branch: str | None) -> tuple[str, str] | None:
        """The latest checkout that went from this branch, or from none, to another."""
        for old, new in self._checkouts:
            is_from = old == branch if branch else _COMMIT.fullmatch(old)
            if is_from and new != old:
                return old, new
        return None

    @cached_property
    def _tips(self) -> dict[str, str]:
        listing = self.git.line("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(map(str.split, (listing or "").splitlines()))

    @cached_property
    def _checkouts(self) -> list[tuple[str, str]]:
        entries = self._reflog(f"-{_MOVES_READ}", "HEAD") if self.tree.head else []
        moves = (re.fullmatch(r"checkout: moving from (\S+) to (.*)", each.message) for each in entries)
        return [(move[1], move[2]) for move in moves if move]

    @cached_property
    def _visits(self) -> Counter[str]:
        return Counter(to for _, to in self._checkouts)

    @cached_property
    def _renames(self) -> list[_Entry]:
        return self._reflog("--branches", "--grep-reflog=^Branch: renamed ") if self._tips else []

    @cached_property
    def _stashes(self) -> list[str]:
        return (self.git.line("rev-list", "-g", "--ignore-missing", "refs/stash", "--") or "").split()

    def _reflog(self, *asked: str) -> list[_Entry]:
        """Newest first."""
        words = ("log", "-g", "-z", "--date=unix", "--no-show-signature", "--format=%gD %gs", *asked, "--")
        lines = self.git.names(*words, may_fail=True)
        found = (re.fullmatch(r"(?s)(\S*)@\{(\d+)\} (.*)", line) for line in lines)
        return [_Entry(each[1].removeprefix("refs/heads/"), int(each[2]), each[3]) for each in found if each]


def keep_snapshot(home: Home, session: Session, snapshot: Json) -> None:
    """The names of branches are no matter for the log, whose records are shared."""
    home.local.put(_SNAPSHOT, [session["id"], snapshot])


def snapshot_of(home: Home, session: Session) -> Json | None:
    name, snapshot = home.local.get(_SNAPSHOT) or (None, {})
    return dict(snapshot) if name == session["id"] else None
