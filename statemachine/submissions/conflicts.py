"""Conflicts. None is submitted, and one between approved content and upstream's is writable behind a shut gate."""

from __future__ import annotations

import re

from phasegate.statemachine.approvals import judge, judging
from phasegate.statemachine.git import head
from phasegate.statemachine.git.run import joined
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import tagged
from phasegate.statemachine.shapes import Facts, State
from phasegate.statemachine.state import is_being_resolved, pushable, resolving
from phasegate.statemachine.submissions.covered import is_covered

Side = tuple[str | None, list[str | None]]
"""A version of a file, and the commits of upstream's that it may rest on."""
_MARKER_SIZE = 7
_TEXT_TEST = 8000
"""git takes a file for binary, and writes no marker into it, if there is a NUL in this much of it."""


def unmerged(tree: Tree, paths: list[str] | None = None) -> dict[str, dict[str, str]]:
    """Each file that git lists as in conflict, with its blobs by stage."""
    found: dict[str, dict[str, str]] = {}
    for entry in tree.git.names("ls-files", "-u", "-z") if tree.top else ():
        meta, _, path = entry.partition("\t")
        mode, blob, stage = meta.split()
        if paths is None or path in paths:
            found.setdefault(path, {})[stage] = tagged(mode if tree.modes else "", blob)
    return found


def unresolved(tree: Tree, state: State, name: str, submission: Facts) -> list[str]:
    """A checkpoint's files that git lists as in conflict, or that have gained conflict markers."""
    found, before = set(filter(is_covered(state["workflow"], name), unmerged(tree))), submission["before"]
    old = set(before.values())  # to move a file adds nothing to it
    new = [path for path, blob in submission["manifest"].items() if blob and blob not in old]
    suspects = [path for path in new if _may_have_markers(tree, path)]
    earlier = (
        tree.objects.contents([*filter(None, map(before.get, suspects))]) if tree.top and suspects else {}
    )
    for path, size in zip(suspects, _marker_sizes(tree, suspects), strict=True):
        markers = re.compile(rb"(?m)^(?:<{%d}|>{%d})(?: |\r?$)" % (size, size))
        was = earlier.get(before.get(path) or "", b"")
        if len(markers.findall(tree.content(path))) > len(markers.findall(was)):
            found.add(path)
    return sorted(found)


def writable(tree: Tree, state: State, paths: list[str]) -> list[str]:
    """Those in conflict between approved content and upstream's, until their resolution is submitted."""

    def is_upstreams(path: str, side: Side) -> bool:
        blob, forks = side
        return any(fork and tree.files_at(fork, [path]).get(path) == blob for fork in forks)

    def is_approved(path: str, side: Side) -> bool:
        blob, forks = side
        asked = [(path, name) for name in state["checkpoints"]]
        verdicts = judging.in_tree(tree, state, {path: blob}).verdicts(asked, tree.files_at(forks[0], [path]))
        return any((each.passes and each.approvals) or _is_overtaken(each) for each in verdicts.values())

    found = []
    for path, stages in unmerged(tree, paths).items():
        first, second = _sides(tree, path, stages)
        if any(is_upstreams(path, a) and is_approved(path, b) for a, b in ((first, second), (second, first))):
            found.append(path)
    now = tree.digests(set(paths) & set(resolving(state)) - set(found))
    return found + [path for path, blob in now.items() if is_being_resolved(state, path, blob)]


def resolved(tree: Tree, session: State) -> list[str]:
    """A session's approved files that upstream changed too, and that are now neither upstream's nor the clean merge.

    An edit of a file that had already met upstream's without a conflict is ordinary work.
    """
    if not tree.upstream_base or unmerged(tree):
        return []
    ends = {
        (path, name): (fixed["before"].get(path), blob)
        for name, each in session["checkpoints"].items()
        if (fixed := each["submission"])
        for path, blob in pushable(session, name).items()
    }
    theirs = tree.files_at(tree.upstream_base, (path for path, _ in ends))
    asked = [(path, name) for (path, name), versions in ends.items() if theirs.get(path) not in versions]
    if not asked:
        return []
    verdicts = judging.in_tree(tree, session, tree.digests(path for path, _ in asked)).verdicts(asked)
    lacking = {
        path
        for (path, _), each in verdicts.items()
        if not (each.passes or each.approvals) or _is_overtaken(each)
    }
    return sorted(lacking)


def _may_have_markers(tree: Tree, path: str) -> bool:
    """A row of `=` alone is no sign, as it also underlines a heading."""
    if b"\0" in tree.content(path, _TEXT_TEST):
        return False
    text = tree.content(path)
    return b"<" * _MARKER_SIZE in text or b">" * _MARKER_SIZE in text


def _marker_sizes(tree: Tree, paths: list[str]) -> list[int]:
    """git's own attribute for a file that rightly holds such lines."""
    asked = ("check-attr", "-z", "--stdin", "conflict-marker-size")
    sizes = tree.git.names(*asked, feed=joined(paths))[2::3] if tree.top and paths else [""] * len(paths)
    return [int(size) if re.fullmatch(r"[1-9][0-9]{0,3}", size) else _MARKER_SIZE for size in sizes]


def _is_overtaken(verdict: judge.Verdict) -> bool:
    return bool(verdict.objection and verdict.objection.why == judge.OVERTAKEN)


def _sides(tree: Tree, path: str, stages: dict[str, str]) -> list[Side]:
    """A rebase stops at commits on the way, which nobody approved. So what counts is its two ends."""
    ends = (
        [tree.rebased_from, head.rebased_onto(tree.root)] if tree.rebased_from else [tree.head, tree.merging]
    )
    if not all(ends):
        return [(stages.get(stage), [tree.upstream_base, tree.upstream]) for stage in "23"]
    return [(tree.files_at(end, [path]).get(path), [tree.upstream_base_of(end or "")]) for end in ends]
