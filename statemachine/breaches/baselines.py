"""Baselines: what the files under a shut write gate should be, and what git has done to them since."""

from __future__ import annotations

import math
import tempfile
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from phasegate.events.event import digest
from phasegate.statemachine import disk, events, shelf
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git.litter import as_set_up, is_kept_by_a_client, is_note, without_schema
from phasegate.statemachine.git.run import RAW, REFLOG, GitError, raw_diff, split
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare, tag_of
from phasegate.statemachine.patterns import gated
from phasegate.statemachine.shapes import Baseline, Json, Manifest, Request, State, Workflow
from phasegate.statemachine.state import APPROVED, lineage, opens, shut
from phasegate.statemachine.workflow.rules import translate

_MOST_STASHES, _MOST_MOVES = 20, 200
_AUTHORING = ("commit", "cherry-pick", "revert", "am")


def take(
    checkout: Checkout, state: State, needs: str, workflow: Workflow | None = None, thorough: bool = True
) -> Baseline:
    """The files under the write gates that need this checkpoint, as they now stand."""
    tree, git = checkout.tree, checkout.tree.git
    workflow = workflow or state["workflow"]
    asked = [("-1", "HEAD"), ("refs/stash",)] if tree.head else []
    logs = [git.start(*REFLOG, *words, "--") for words in asked]  # they run while the files are read
    try:
        files = tree.changes(
            tree.head, workflow, gated(workflow, "write", needs), checkout.ignores(state).pinned, thorough
        )
    finally:
        moves, stashed = [split(git.finish(log, may_fail=True)) for log in logs] or ([], [])
    checkout.blobs.keep_files(files)
    return {
        "commit": tree.head,
        "files": files,
        "stashes": [entry.split()[0] for entry in stashed[:_MOST_STASHES]],
        "reflog": digest(moves[0]) if moves else None,
    }


def for_step(checkout: Checkout, state: State, step: Request, data: Json) -> Json:
    """The baselines of the write gates that this step shuts. `data` is that of its event."""
    action = step["action"]
    workflow = translate(step["workflow"]) if action == "adopt" else state["workflow"]
    needs = {gate["needs"] for gate in workflow["gates"] if gate["action"] == "write"}
    if action == "reopen" or (action == "import" and step["to"] != APPROVED):
        needs = {name for name in needs if opens(state, name) and step["checkpoint"] in lineage(state, name)}
    elif action == "unpark":  # an open gate's baseline says what was there before the work
        session = shelf.as_if_open(state, data["id"])
        needs = {name for name in needs if "resolving" in data or not opens(session, name)}
    elif not (action in ("begin", "resume") or (action == "adopt" and state["session"])):
        return {}
    return {name: take(checkout, state, name, workflow) for name in sorted(needs)}


def as_when_it_went_stale(
    checkout: Checkout, state: State, needs: str, drifted: list[str], approved_at: float
) -> Baseline:
    """A baseline for a gate that shut unseen: it leaves out what changed after the first drifted file did."""
    tree, baseline = checkout.tree, take(checkout, state, needs)
    old = state["baselines"].get(needs)
    shut_at = min((disk.changed_at(tree.path(path)) or math.inf for path in drifted), default=0.0)
    if old and shut_at > approved_at:
        for path in [p for p in baseline["files"] if (disk.changed_at(tree.path(p)) or 0) > shut_at]:
            committed = tree.at(tree.head).get(path)
            untouched = committed == tree.at(old["commit"]).get(path)
            baseline["files"][path] = old["files"].get(path, committed) if untouched else committed
    return baseline


def pin_ignore_rules(checkout: Checkout, state: State, step: Request) -> None:
    """What git ignores is in no baseline, so the rules are taken anew only where the agent gains nothing by it."""
    action, is_human, previous = step["action"], step["actor"]["kind"] == "human", state["previous"]
    begins_afresh = action == "begin" and (is_human or (previous and previous["outcome"] == "finished"))
    says_yes = is_human and action in events.HUMAN_REQUESTS and action not in ("reject", "undo", "revoke")
    if begins_afresh or says_yes:
        checkout.ignores(state).renew(translate(step["workflow"]) if action == "adopt" else None)
    if (state["session"] and not shut(state)) or (is_human and action in ("accept", "adopt")):
        checkout.ignores(state).pin_markers()


def differences(checkout: Checkout, state: State, needs: str, baseline: Baseline, thorough: bool) -> Manifest:
    """The gated files that are not as in the baseline, as they now stand."""
    tree, workflow, files, commit = checkout.tree, state["workflow"], baseline["files"], baseline["commit"]
    lists, ignores = gated(workflow, "write", needs), checkout.ignores(state)
    try:
        now = tree.changes(commit, workflow, lists, ignores.pinned, thorough)
    except GitError:
        if not commit or tree.git.resolve(commit):
            raise
        now = tree.changes(tree.head, workflow, lists, ignores.pinned, thorough)  # the commit was pruned
    now = tree.digests(files.keys() - now.keys()) | now
    changed = {path: blob for path, blob in now.items() if files.get(path, "") != blob}
    set_up = as_set_up(checkout.home) if changed else ()
    return {
        path: blob
        for path, blob in changed.items()
        if path not in set_up
        and not _only_got_a_schema(tree, baseline, path)
        and not is_kept_by_a_client(path)
        and not is_note(checkout.home, workflow, path)
    }


def _only_got_a_schema(tree: Tree, baseline: Baseline, path: str) -> bool:
    if (content := without_schema(tree.root, path)) is None:
        return False
    before = baseline["files"][path] if path in baseline["files"] else tree.at(baseline["commit"]).get(path)
    return bool(before and bare(before) == tree.blob_id(content, path))


class GitHistory:
    """What git did since a baseline, and whether that accounts for a difference from it."""

    def __init__(self, tree: Tree, baseline: Baseline) -> None:
        self.tree = tree
        self.baseline = baseline

    def original(self, path: str) -> str | None:
        """What the file is in the baseline."""
        return self.baseline["files"].get(path, self._committed_then(path))

    def expected(self, path: str) -> str | None:
        """What the file would be had nothing but git touched it."""
        then, now = self._committed_then(path), self._committed_now(path)
        return now if now != then and not self._was_authored(path) else self.original(path)

    def accounts_for(self, path: str, blob: str | None) -> bool:
        """Whether a pull, rebase, switch or stash is how the file came to be `blob`."""
        tree = self.tree
        if not tree.top:
            return False
        original, committed = self.original(path), self._committed_now(path)
        if blob == committed and not self._was_authored(path):
            if committed != self._committed_then(path) or not original:
                return True
            # Uncommitted work that has gone must be somewhere in git: in a stash, or on a branch.
            return bool(tree.objects.line("rev-parse", "-q", "--verify", f"{bare(original)}^{{object}}"))
        for stash in self.baseline["stashes"]:
            stashed = tree.at(stash).get(path) or tree.at(f"{stash}^3").get(path)
            if blob == stashed != tree.at(f"{stash}^").get(path):
                return True
        is_merged = any(blob == tree.at(head).get(path) != committed for head in self._merge_heads)
        return is_merged or path in self._conflicted or self._is_clean_merge(path, blob)

    def is_upstreams(self, path: str, blob: str | None) -> bool:
        """Whether this came from the remote's default branch since the baseline."""
        shared = self.tree.at(self.tree.upstream_base)
        return bool(shared) and blob == shared.get(path) != self._committed_then(path)

    def put_away(self, began: float | None) -> list[tuple[str, str | None]]:
        """New content in the stashes made since the baseline, and in the commits made since `began`."""
        tree, git = self.tree, self.tree.git
        spans: list[tuple[str, str | None]] = []
        for stash in takewhile(lambda each: each not in self.baseline["stashes"], stashes(tree)):
            spans += [(f"{stash}^", stash), (tree.empty, git.resolve(f"{stash}^3"))]
        if began is not None:
            made = (move for move in self._moves if move.time >= int(began) and move.is_authoring)
            spans += [(move.old or tree.empty, move.new) for move in made]
        diffs = (raw_diff(git.run("diff-tree", *RAW, old, new), tree.modes) for old, new in spans if new)
        changes = ((path, new) for diff in diffs for path, (old, new) in diff.items() if old != new)
        return [(path, blob) for path, blob in dict.fromkeys(changes) if blob != self.original(path)]

    @cached_property
    def commits(self) -> list[Manifest]:
        """What was committed here since the baseline, and since the last switch to another commit."""
        made = []
        for move in self._moves:
            if move.message.startswith("checkout") and move.old != move.new:
                break
            if move.is_authoring:
                diff = self.tree.git.run("diff-tree", *RAW, move.old or self.tree.empty, move.new)
                made.append({path: new for path, (_, new) in self.tree.read_diff(diff)})
        return made

    def _committed_then(self, path: str) -> str | None:
        return self.tree.at(self.baseline["commit"]).get(path)

    def _committed_now(self, path: str) -> str | None:
        return self.tree.at(self.tree.head).get(path)

    def _was_authored(self, path: str) -> bool:
        return any(path in files and files[path] != self.original(path) for files in self.commits)

    def _is_clean_merge(self, path: str, blob: str | None) -> bool:
        """Whether it is uncommitted work laid over what git brought, as `pull --autostash` leaves it."""
        sides = [self.original(path), self._committed_then(path), self._committed_now(path)]
        ids = [bare(each) for each in sides if each]
        if not blob or len(ids) < 3 or len(set(sides)) < 3 or self._was_authored(path):
            return False
        if (texts := self.tree.git.contents(ids)).keys() != set(ids):
            return False
        with tempfile.TemporaryDirectory() as folder:
            for each in ids:
                disk.write(f"{folder}/{each}", texts[each])
            files = (f"{folder}/{each}" for each in ids)
            merged = self.tree.git.run("merge-file", "-p", *files, may_fail=True)
        ours, was, theirs = map(tag_of, sides)
        return (theirs if ours == was else ours) + self.tree.blob_id(merged) == blob

    @cached_property
    def _moves(self) -> list[_Move]:
        """HEAD's reflog since the baseline, newest first."""
        pairs = pairwise([*_reflog(self.tree, "HEAD", _MOST_MOVES), ""])
        since = takewhile(lambda pair: digest(pair[0]) != self.baseline["reflog"], pairs)
        return [_Move.read(entry, earlier) for entry, earlier in since]

    @cached_property
    def _merge_heads(self) -> list[str]:
        return list(filter(None, map(self.tree.git.resolve, ("MERGE_HEAD", "REBASE_HEAD"))))

    @cached_property
    def _conflicted(self) -> set[str]:
        """With those that were resolved since the rebase or merge stopped."""
        asked = ["-u", "--resolve-undo"] if self.tree.merging or self.tree.rebased_from else ["-u"]
        return {entry.split("\t", 1)[1] for entry in self.tree.git.names("ls-files", "-z", *asked)}


class _Move(NamedTuple):
    """An entry of HEAD's reflog."""

    old: str  # empty for the earliest
    new: str
    time: int
    message: str

    @classmethod
    def read(cls, entry: str, earlier: str) -> _Move:
        """An entry reads `COMMIT HEAD@{TIME ZONE} MESSAGE`."""
        time = int(entry.partition("@{")[2].split()[0])
        return cls(earlier.partition(" ")[0], entry.split()[0], time, entry.partition("} ")[2])

    @property
    def is_authoring(self) -> bool:
        return self.message.startswith(_AUTHORING) and not self.message.startswith("commit (merge)")


def last_move(tree: Tree) -> str | None:
    """Where HEAD's reflog now ends, as a baseline names it."""
    moves = _reflog(tree, "HEAD", 1)
    return digest(moves[0]) if moves else None


def stashes(tree: Tree) -> list[str]:
    """The commits of the latest stashes, newest first."""
    return [entry.split()[0] for entry in _reflog(tree, "refs/stash", _MOST_STASHES)]


def _reflog(tree: Tree, ref: str, most: int) -> list[str]:
    return tree.git.names(*REFLOG, f"-{most}", ref, "--", may_fail=True) if tree.head else []
