"""What a commit, a push or a `quick` takes in: gated paths, each with its blob."""

from __future__ import annotations

import functools
import os
import shutil
import tempfile
from collections.abc import Sequence

from events.errors import Error
from statemachine.facts import breaches, content
from statemachine.facts.drift import behind_write_gates, observe
from statemachine.journal.transaction import Turn
from statemachine.model.patterns import WORKFLOW_FILE, matcher, under
from statemachine.model.shapes import Answer, Facts, Manifest
from statemachine.rules.gate import gate
from statemachine.wording.text import listed
from statemachine.worktree.git import RAW, Git, raw_changes, raw_diff
from statemachine.worktree.tree import DEFAULT_BRANCHES

UNKNOWN = "unknown"
"""Stands for content that the same command has yet to write."""


def staged(turn: Turn, staging: Sequence[tuple[str, list[str]]] = (), amend: bool = False) -> Manifest:
    """What a commit would hold that its parent does not, once each `git` command in `staging` has run.

    They run in their folders against copies of the index and the object store, so git itself works out
    what a pathspec means, and nothing of the user's changes.
    """
    tree = turn.tree
    if not tree.top:
        return {}
    paths = tree.git.run("rev-parse", "--git-path", "index", "--git-path", "objects")
    index, objects = (tree.path(os.fsdecode(path)) for path in paths.splitlines())
    # In git's own hook, this names the index that is about to be committed.
    index = os.path.join(tree.top, os.environ.get("GIT_INDEX_FILE") or index)
    parent = (tree.git.resolve("HEAD^") if amend else tree.head) or tree.empty
    with tempfile.TemporaryDirectory() as scratch:
        env = {
            "GIT_INDEX_FILE": os.path.join(scratch, "index"),
            "GIT_OBJECT_DIRECTORY": scratch,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects,
        }
        if os.path.exists(index):
            shutil.copy2(index, env["GIT_INDEX_FILE"])
        for folder, words in staging:
            Git(folder, env).run("-c", "core.hooksPath=" + os.devnull, *words, may_fail=True)
        diff = Git(tree.root, env).run("diff-index", "--cached", *RAW, parent, "--")
    merging = tree.git.resolve("MERGE_HEAD")
    return _new(diff, tree.at(merging and tree.shared_with(merging)))


def between(turn: Turn, old: str | None, new: str) -> Manifest:
    """What `new` changes in `old`, but for what it has from the remote's default branch."""
    tree = turn.tree
    return _new(tree.git.run("diff-tree", *RAW, old or tree.empty, new, "--"), tree.at(tree.shared_with(new)))


def merged(turn: Turn, revision: str, into: str) -> Manifest:
    """What merging a revision would bring. A file that both sides changed counts as that side has it."""
    tree = turn.tree
    commit = tree.git.resolve(revision)
    if not commit:
        return {}
    here = tree.at(into)
    brought = between(turn, tree.git.line("merge-base", into, commit), commit)
    shared = tree.shared_with(commit)
    gone_upstream = {p for p in brought if shared and brought[p] is None and p not in tree.at(shared)}
    return {p: blob for p, blob in brought.items() if blob != here.get(p) and p not in gone_upstream}


def picked(turn: Turn, revisions: list[str], reverting: bool) -> Manifest:
    """What cherry-picking or reverting these commits would bring."""
    git = turn.tree.git
    found: Manifest = {}
    for commit in (
        git.line("rev-list", "--no-walk", "--reverse", "--end-of-options", *revisions, "--") or ""
    ).split():
        parent = git.resolve(f"{commit}^") or turn.tree.empty
        ends = (commit, parent) if reverting else (parent, commit)
        found |= _new(
            git.run("diff-tree", *RAW, *ends, "--"), {} if reverting else turn.tree.at(turn.tree.upstream)
        )
    return found


def pushed(turn: Turn, revision: str) -> Manifest:
    """A push's net difference from what the remote's default branch has."""
    commit = turn.tree.git.resolve(revision)
    return between(turn, turn.tree.shared_with(commit) or turn.state["origin"], commit) if commit else {}


def judge(turn: Turn, action: str, files: Manifest) -> tuple[Answer, Facts] | None:
    """The answer to a commit or a push of these files."""
    observe(turn, behind_write_gates(turn))
    breaches.scan(turn)
    files = _as_approved(turn, files)
    spent = _spent(turn, files)
    answer = gate(turn.state, action, list(files), {"carried": files, "spent": spent})
    return answer and (answer, {"carried": {path: files[path] for path in answer["paths"]}, "spent": spent})


def _spent(turn: Turn, files: Manifest) -> list[str]:
    """The files whose earlier approval reached the remote and was built upon. To go back to it is a new change."""
    tree, spent = turn.tree, []

    @functools.cache
    def landed(since: str | None) -> set[tuple[str, str | None]]:
        commits = tree.git.run(
            "rev-list", "--first-parent", tree.shared or "", *([f"^{since}"] if since else []), may_fail=True
        )
        raw = tree.git.run("diff-tree", "--stdin", "--no-commit-id", "-m", *RAW, feed=commits)
        return {(path, new) for path, (_, new) in raw_changes(raw)}

    for path, blob in files.items():
        times = [
            since for by in turn.state["granted"].values() for old, since in by.get(path, ()) if old == blob
        ]
        if times and tree.shared and tree.at(tree.shared).get(path) != blob:
            used = (
                (since and tree.at(since).get(path) == blob) or (path, blob) in landed(since)
                for since in times
            )
            spent += [path] if all(used) else []
    return spent


def _as_approved(turn: Turn, files: Manifest) -> Manifest:
    """The files, with any that differs from its approved version only in ticks counted as that version."""
    files, tree = dict(files), turn.tree
    for checkpoint in turn.state["checkpoints"].values():
        fixed = checkpoint["submission"] if checkpoint["status"] == "approved" else None
        for path, expected in fixed["unticked"].items() if fixed else ():
            blob = files.get(path)
            if fixed and blob and blob != UNKNOWN:
                on_disk = tree.digests([path])[path] == blob
                text = tree.content(path) if on_disk else tree.git.content(blob)
                files[path] = fixed["manifest"][path] if content.unticked(text) == expected else blob
    return files


def present_change(turn: Turn, only: list[str] | None = None) -> Facts:
    """Every gated file, and the workflow file, that is uncommitted or differs from where the branch began.

    `only` narrows that to some files and folders.
    """
    tree, workflow = turn.tree, turn.state["workflow"]
    lists = [each["patterns"] for each in workflow["gates"]]
    local = (tree.git.line("merge-base", "HEAD", f"refs/heads/{name}") for name in DEFAULT_BRANCHES[1:])
    fork = next((commit for commit in local if commit not in (None, tree.head)), None) if tree.head else None
    start = tree.at(tree.shared or fork or turn.state["origin"])
    now, head = tree.changes(None, workflow, lists) | tree.digests([WORKFLOW_FILE]), tree.at(tree.head)
    paths = sorted({*now, *filter(matcher(workflow, lists), start.keys() | head.keys())})
    manifest = {p: now.get(p) for p in paths if not now.get(p) == start.get(p) == head.get(p)}
    if only is not None:
        if idle := [each for each in only if not any(under(path, each) for path in manifest)]:
            raise Error(
                f"No gated file has changed at {listed([each or '.' for each in idle])}, so nothing was approved."
                f" Changed: {listed(manifest) or 'none'}."
            )
        manifest = {path: blob for path, blob in manifest.items() if any(under(path, each) for each in only)}
    before = {p: head.get(p) if manifest[p] == start.get(p) else start.get(p) for p in manifest}
    return {"manifest": manifest, "before": before, "shared": tree.shared}


def _new(diff: bytes, theirs: dict[str, str]) -> Manifest:
    """The files whose content changes, and not to what `theirs` holds."""
    pairs = raw_diff(diff).items()
    return {
        path: new for path, (old, new) in pairs if old != new and not (theirs and theirs.get(path) == new)
    }
