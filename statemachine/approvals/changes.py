"""What a commit, a push or a `quick` takes in: paths, each with its blob."""

from __future__ import annotations

import re
from typing import NamedTuple

from phasegate.events.errors import Error
from phasegate.statemachine.approvals.messages import unseen_commits
from phasegate.statemachine.checks.rules import forbidding, scripts
from phasegate.statemachine.git import run
from phasegate.statemachine.git.commits import defaults_of_others
from phasegate.statemachine.git.history import Span
from phasegate.statemachine.git.run import RAW
from phasegate.statemachine.git.staging import Staging, outcomes
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import RECORDS, WORKFLOW_FILE, gated, matcher, under
from phasegate.statemachine.shapes import Facts, Manifest, State
from phasegate.statemachine.state import approved_manifest
from phasegate.statemachine.text import listed

UNKNOWN = "unknown"
"""Stands for content that the same command has yet to write."""


def staged(tree: Tree, staging: Staging = (), amend: bool = False) -> Manifest:
    """What a commit would hold that its parent does not, once each `git` command in `staging` has run."""
    if not tree.top:
        return {}
    parent = (tree.git.resolve("HEAD^") if amend else tree.head) or tree.empty
    merging = tree.git.resolve("MERGE_HEAD")
    theirs = merging and tree.upstream_base_of(merging)
    found: Manifest = {}
    for diff in outcomes(tree, staging, parent):
        found |= {p: b if found.get(p, b) == b else UNKNOWN for p, b in _new(tree, diff, theirs).items()}
    return found


def merged(tree: Tree, revision: str, into: str) -> Manifest:
    """What merging a revision would bring. A file that both sides changed counts as that side has it."""
    commit = tree.git.resolve(revision)
    if not commit:
        return {}
    here = tree.at(into)
    shared = tree.upstream_base_of(commit)
    brought = _difference(tree, tree.git.line("merge-base", into, commit), commit, shared)
    gone_upstream = {p for p in brought if shared and brought[p] is None and p not in tree.at(shared)}
    return {p: blob for p, blob in brought.items() if blob != here.get(p) and p not in gone_upstream}


def picked(tree: Tree, revisions: list[str], reverting: bool) -> Manifest:
    """What cherry-picking or reverting these commits would bring."""
    commits = tree.git.line("rev-list", "--no-walk", "--reverse", "--end-of-options", *revisions, "--") or ""
    found: Manifest = {}
    for commit in commits.split():
        parent = tree.git.resolve(f"{commit}^")
        found |= (
            _difference(tree, commit, parent)
            if reverting
            else _difference(tree, parent, commit, tree.upstream)
        )
    return found


def present_change(tree: Tree, state: State, only: list[str] | None, foreign: Manifest) -> Facts:
    """Every file that a push could be refused for, and that is uncommitted or differs from where the branch began.

    `only` narrows that to some files and folders. `foreign` are those of phasegate's own that need a human.
    """
    workflow = state["workflow"]
    lists = [each["patterns"] for each in workflow["gates"]]
    lists += [workflow["checks"][name]["files"] for name in forbidding(workflow)]
    is_judged = matcher(workflow, lists)
    start, head = tree.at(tree.start(state["origin"])), tree.at(tree.head)
    now = tree.changes(None, workflow, lists) | tree.digests([WORKFLOW_FILE, *scripts(workflow)])
    paths = sorted({*now, *filter(is_judged, start.keys() | head.keys())})
    manifest = {p: now.get(p) for p in paths if not now.get(p) == start.get(p) == head.get(p)}
    if only is None:
        left = {path for path in state["left_out"] if head.get(path) == start.get(path)}
        manifest = {path: blob for path, blob in manifest.items() if path not in left}
    base = tree.upstream_base or state["origin"]
    manifest |= foreign
    history = Span(tree, base, tree.head, manifest).history(lambda p: is_judged(p) or p in foreign)
    manifest |= {path: now.get(path) for path in history if path not in manifest}
    if only is not None:
        if idle := [each for each in only if not any(under(path, each) for path in manifest)]:
            raise Error(
                f"No gated file has changed at {listed([each or '.' for each in idle])}, so nothing was approved."
                f" Changed: {listed(manifest) or 'none'}."
            )
        manifest = {path: blob for path, blob in manifest.items() if any(under(path, each) for each in only)}
    before = {p: head.get(p) if manifest[p] == start.get(p) else start.get(p) for p in manifest}
    facts: Facts = {"manifest": manifest, "before": before, "shared": tree.upstream_base}
    history = {path: versions for path, versions in history.items() if path in manifest}
    return {**facts, "history": history} if history else facts


def already_pushed(tree: Tree, state: State) -> list[str]:
    """The approved files that a remote branch has from HEAD's history, just as they were approved."""
    approved = [item for name in state["checkpoints"] for item in approved_manifest(state, name).items()]
    if not (approved and tree.head):
        return []
    tips = tree.git.line("for-each-ref", "--format=%(objectname)", "refs/remotes") or ""
    sent = {tree.git.line("merge-base", "HEAD", tip) for tip in set(tips.split())} - {None}
    paths = (path for path, blob in approved if any(tree.at(each).get(path) == blob for each in sent))
    return list(dict.fromkeys(paths))


def _difference(tree: Tree, old: str | None, new: str | None, theirs: str | None = None) -> Manifest:
    """What changes from one commit to another. None stands for no files at all."""
    return _new(tree, tree.git.run("diff-tree", *RAW, old or tree.empty, new or tree.empty, "--"), theirs)


def _new(tree: Tree, diff: bytes, theirs: str | None) -> Manifest:
    """The files that change, and not to what the commit `theirs` holds."""
    files = {path: new for path, (old, new) in tree.read_diff(diff) if old != new}
    known = tree.files_at(theirs, files)
    return {path: new for path, new in files.items() if not (theirs and known.get(path) == new)}


# What a push carries to one of the remote's references.

_NOTE = re.compile(r"(?:[0-9a-f]{2}/)*[0-9a-f]{30,64}")
"""A path in a commit of git's notes: the id of what the note is on."""


class UnforeseeableError(Exception):
    """What a push would carry cannot be worked out. Its arguments are why not, and what to do."""


class Update(NamedTuple):
    remote: str  # its name, or its address
    ref: str  # in full
    old: str | None  # what the remote has there, as far as is known
    new: str | None  # None deletes it


class Outgoing(NamedTuple):
    """What an update sends."""

    span: Span  # the commits that go, and how they leave the files
    starts: Manifest  # of the files whose present version a trunk would lose
    trunk: str | None = None  # the tip of the one that they are measured from
    branch: str | None = None
    old: str | None = None  # what the remote's branch has now
    is_to_a_trunk: bool = False
    is_a_tag: bool = False
    is_work: bool = True  # or else it is only records, or notes
    is_for_ci: bool = False  # the branch is the whole project's, and its records go with it
    inner: Span | None = None  # the commits of a submodule
    folder: str = ""  # of that submodule, with a closing slash


def outgoing_of(tree: Tree, origin: str | None, update: Update) -> Outgoing:
    """It is counted from its trunk or, where the remote has none, from `origin`."""
    branch = update.ref.removeprefix("refs/heads/") if update.ref.startswith("refs/heads/") else None
    old, commit = branch and update.old, update.new and tree.git.resolve(update.new)
    if branch and old and not tree.git.resolve(old):
        why = f"the remote's {branch} has commits that are not here, and might lose them"
        raise UnforeseeableError(why, unseen_commits(branch))
    if update.new and not commit:
        raise UnforeseeableError(f"{update.ref} would name no commit", "Ask the human to push it.")
    if commit and (span := _without_work(tree, update, old, commit)):
        return Outgoing(span, {}, is_work=False)
    subtree = _split_from(tree, commit) if commit and not tree.upstream_base_of(commit) else ""
    if subtree:
        commit, old = tree.head or commit, None
    trunk = tree.trunk_of(commit, branch) if commit else None
    base = (commit and trunk and tree.git.line("merge-base", commit, trunk)) or origin
    files = _difference(tree, base, commit) if commit else {}
    if subtree:
        files = {path: blob for path, blob in files.items() if under(tree.prefix + path, subtree)}
    is_to_a_trunk, lost = tree.is_trunk(branch), {}
    if is_to_a_trunk and old and not (commit and _descends(tree, commit, old)):
        lost = {path: blob for path, blob in _difference(tree, old, commit).items() if path not in files}
    return Outgoing(
        Span(tree, base, commit, files | lost),
        starts=dict.fromkeys(lost) | tree.files_at(old, lost),
        trunk=trunk and tree.git.resolve(trunk),
        branch=branch,
        old=old,
        is_to_a_trunk=is_to_a_trunk,
        is_a_tag=update.ref.startswith("refs/tags/"),
        is_for_ci=bool(commit and not subtree),
    )


def outgoing_of_submodule(tree: Tree, state: State, folder: str, update: Update) -> Outgoing:
    """Under the project's paths. What the project's own remote already names there is no change."""
    submodule, base = tree.every_submodule()[folder], tree.upstream_base or state["origin"]
    start = submodule.standing_for(tree.files_at(base, [folder]).get(folder))
    own = outgoing_of(submodule, start, update)
    known, changed = submodule.files_at(start, own.span.final), own.span.final
    files = {f"{folder}/{p}": blob for p, blob in changed.items() if p in own.starts or blob != known.get(p)}
    is_gated = matcher(state["workflow"], gated(state["workflow"], "push"))
    if own.span.tip and not own.starts and any(map(is_gated, files)):
        files[folder] = own.span.tip  # which may be what was approved
    starts = {f"{folder}/{path}": blob for path, blob in own.starts.items()}
    return Outgoing(
        Span(tree, base, None, files), starts, is_work=own.is_work, inner=own.span, folder=f"{folder}/"
    )


def theirs_elsewhere(tree: Tree, outgoing: Outgoing, paths: list[str]) -> str | None:
    """Another branch from which some of these files came: another remote's default, or a long-lived one of this."""
    commit = outgoing.span.tip
    if not (commit and tree.default):
        return None
    nearby = _branches_forked_from(tree, outgoing, commit, outgoing.trunk or tree.default)
    for ref in (*defaults_of_others(tree.git, tree.default), *nearby[:5]):
        shared = tree.git.line("merge-base", commit, ref)
        brought = _difference(tree, tree.upstream_base_of(shared), shared) if shared else {}
        if any(path in brought for path in paths):
            return ref
    return None


def _branches_forked_from(tree: Tree, outgoing: Outgoing, commit: str, trunk: str) -> list[str]:
    """The remote's other branches that hold the commit at which this work leaves them, and that are no trunks."""
    own = [outgoing.branch, "HEAD", tree.git.line("symbolic-ref", "--short", "-q", "HEAD")]
    others = [*(f"--exclude=*/{name}" for name in own if name), f"--remotes={tree.remote}"]
    outside = tree.git.line("rev-list", "--boundary", commit, "--not", *others, "--")
    forks = [each[1:] for each in outside.split() if each.startswith("-")] if outside else [commit]
    if not forks:
        return []
    asked = ("--format=%(refname)", "--no-merged", trunk, "--contains", forks[0])
    refs = tree.git.line("for-each-ref", *asked, f"refs/remotes/{tree.remote}") or ""
    return [ref for ref in refs.split() if ref.split("/", 3)[-1] not in own and ref not in tree.trunk_refs]


def _without_work(tree: Tree, update: Update, old: str | None, commit: str) -> Span | None:
    """Commits that send no source, whatever the reference holds already: git's notes, or records that only grow.

    That is how a revocation reaches CI.
    """
    if update.ref.startswith("refs/notes/"):
        paths = _paths_on_the_way(tree, None, commit)
        return Span(tree, commit, commit, {}) if all(map(_NOTE.fullmatch, paths)) else None
    now = _difference(tree, old, commit) if old else {}
    if not (old and now and all(blob and under(path, RECORDS) for path, blob in now.items())):
        return None
    if not _descends(tree, commit, old) or len(_paths_on_the_way(tree, old, commit)) != len(now):
        return None
    before = tree.files_at(old, now)
    texts = tree.git.contents([*before.values(), *filter(None, now.values())])
    grows = all(len(texts[was]) < len(texts[now[path] or ""]) for path, was in before.items())
    return Span(tree, old, commit, now) if grows else None


def _paths_on_the_way(tree: Tree, old: str | None, new: str) -> set[str]:
    """From the top of the repository."""
    commits = tree.git.run("rev-list", new, *([f"^{old}"] if old else []), "--")
    only_names = ("-r", "-z", "--name-only", "--no-renames", "--no-relative")
    return set(tree.git.names("diff-tree", *run.EACH_COMMIT, *only_names, feed=commits))


def _descends(tree: Tree, commit: str, ancestor: str) -> bool:
    return tree.git.line("merge-base", ancestor, commit) == ancestor


def _split_from(tree: Tree, commit: str) -> str:
    """The folder of HEAD's that is the whole of an unrelated commit, as `git subtree` makes them."""
    if not tree.head or tree.git.line("merge-base", commit, tree.head):
        return ""
    whole = tree.git.line("rev-parse", f"{commit}^{{tree}}")
    folders = (each.split("\t", 1) for each in tree.git.names("ls-tree", "-rdz", "--full-tree", tree.head))
    return next((path for meta, path in folders if meta.endswith(f" {whole}")), "")
