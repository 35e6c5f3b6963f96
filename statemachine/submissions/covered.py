"""The files that a checkpoint covers, with those that its links lead to and those that were moved to its archive."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from phasegate.statemachine import disk
from phasegate.statemachine.approvals import ticks
from phasegate.statemachine.git import head
from phasegate.statemachine.git.run import RAW, joined, raw_diff
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import tag_of
from phasegate.statemachine.patterns import (
    MARKDOWN,
    folded,
    gated,
    is_own,
    matcher,
    named_checkpoints,
    own_files,
    rule,
    under,
)
from phasegate.statemachine.shapes import Manifest, Pattern, State, Submission, Workflow
from phasegate.statemachine.state import name_of
from phasegate.statemachine.workflow.rules import name_match

_MOST_HOPS = 40


class Covered:
    """A checkpoint's files, known by their differences from some commits, so that the cost follows the change."""

    def __init__(self, tree: Tree, state: State, name: str, commits: Iterable[str | None]) -> None:
        workflow = state["workflow"]
        lists = workflow["checkpoints"][name]["covers"]
        self._tree, self._covers = tree, matcher(workflow, lists)
        changes = tree.changes(tree.head, workflow, lists)
        self.links = Links(tree, workflow, name, changes)
        moved: set[str] = set()  # the paths that one of the commits has otherwise than HEAD
        lost: set[str] = set()  # those that HEAD has lost since one of them, or the index since HEAD
        if tree.head and any(lists):
            for commit in {*commits} - {tree.head}:
                changed = _changed_since(tree, commit)
                moved |= changed.keys()
                lost |= {path for path, (_, new) in changed.items() if not new}
            lost |= _missing_from_index(tree)
        self.dropped = dropped(tree, state, name, filter(self._covers, lost - self.links.paths))
        self._known = changes | dict.fromkeys(self.dropped) | tree.digests(self.links.paths)
        self.suspects = sorted({*self._known, *filter(self._covers, moved)})
        """Every other covered file is as in all of those commits."""

    def now(self, paths: Iterable[str]) -> Manifest:
        """These files as they now stand."""
        paths = list(paths)
        rest = [path for path in paths if path not in self._known]
        uncovered = self._tree.digests(path for path in rest if not self._covers(path))
        found = {**self._tree.files_at(self._tree.head, rest), **uncovered, **self._known}
        return {path: found.get(path) for path in paths}


def is_covered(workflow: Workflow, name: str) -> Callable[[str], bool]:
    """A test for all of a checkpoint's files: those of its own `covers`, and those of its gates."""
    return matcher(workflow, workflow["checkpoints"][name]["covers"])


def for_git(workflow: Workflow, name: str | None = None) -> Callable[[str], bool]:
    """A test for the files under the commit and push gates: all of them, or those that need one checkpoint."""
    return matcher(workflow, [*gated(workflow, "commit", name), *gated(workflow, "push", name)])


def ignores_ticks(state: State, name: str, path: str) -> bool:
    """Whether this is a document whose checkboxes do not count."""
    return state["workflow"]["checkpoints"][name]["ignore_ticks"] and path.lower().endswith(MARKDOWN)


def named_documents(tree: Tree, state: State, name: str) -> Manifest:
    """The session's name says which documents are to be approved, however long ago they were written."""
    workflow = state["workflow"]
    if not (name_of(state) and name in named_checkpoints(workflow["source"])):
        return {}
    own = tree.changes(None, workflow, workflow["checkpoints"][name]["covers"][:1])
    is_code = for_git(workflow, name)
    return {
        path: blob for path, blob in own.items() if name_match(workflow, name, path) and not is_code(path)
    }


def dropped(tree: Tree, state: State, name: str, paths: Iterable[str]) -> set[str]:
    """Of files that git once had, those that it takes for deleted though they lie there, as after `rm --cached`."""
    present = [path for path in paths if os.path.lexists(tree.path(path))]
    if not present:
        return set()
    spelled = tree.spelled(state["workflow"]["checkpoints"][name]["covers"][:1])
    present = [path for path in present if not any(under(path, each) for each in spelled)]
    caches = set(filter(tree.tool_caches.has, present))
    return ignored(tree, present) | (caches - tree.tracked(caches))


def ignored(tree: Tree, paths: list[str]) -> set[str]:
    """Those that are untracked, and that git ignores."""
    asked = [f"./{path}" for path in paths if _is_plain(tree, os.path.dirname(path))]
    if not asked:
        return set()
    found = tree.git.names("check-ignore", "-z", "--stdin", feed=joined(asked), may_fail=True)
    return {each[2:] for each in found}


def archived(tree: Tree, state: State, name: str) -> dict[str, str]:
    """The files that this session moved into the checkpoint's `archive` as they were submitted, with their places.

    They stay approved. A place ends as the file's path did: from the session's name on or, where its pattern has
    none, from its own.
    """
    workflow, session, fixed = state["workflow"], state["session"], state["checkpoints"][name]["submission"]
    if not (session and fixed and "archive" in workflow["source"]["checkpoints"][name]):
        return {}
    own = workflow["checkpoints"][name]["covers"][0]
    base = session["base"] and tree.git.resolve(session["base"])
    # A borrowed approval has an empty manifest.
    was: Manifest = {**tree.files_at(base, tree.changes(base, workflow, [own])), **fixed["manifest"]}
    gone = {path: old for path, blob in tree.digests(was).items() if (old := was[path]) and not blob}
    if not gone:
        return {}
    archive: Pattern = {**own[-1], "include": True}  # it stands last, as an exception
    there, found = tree.changes(base, workflow, [[archive]]), {}
    for path, old in gone.items():
        named = name_match(workflow, name, path)
        ending = path[named.start("name") :] if named else path.rpartition("/")[2]
        for place, blob in there.items():
            if not (blob and place.endswith(ending)):
                continue
            if blob == old or (
                ignores_ticks(state, name, path)
                and tag_of(blob) == tag_of(old)
                and ticks.fits(
                    workflow, _unticked(tree, workflow, fixed, path, old), path, tree.content(place)
                )
            ):
                found[path] = place
    return found


class Links:
    """Where the links under a checkpoint's own `covers` lead. What a reviewer reads through one is what they approve.

    `changed` are the covered files that differ from HEAD.
    """

    def __init__(self, tree: Tree, workflow: Workflow, name: str, changed: Iterable[str]) -> None:
        self.routes: dict[str, set[str]] = {}  # each file that is reached, with the links on the way to it
        self.unwatched: list[str] = []  # the links that lead where no manifest can follow
        self._tree, self._workflow = tree, workflow
        patterns = workflow["checkpoints"][name]["covers"][0]
        self._own = own_files(workflow, name)
        self._is_for_git = for_git(workflow, name)
        self._included = [each for each in patterns if each["include"]]
        self._excepted: list[Pattern] = [
            {**each, "include": True} for each in patterns if not each["include"]
        ]
        if self._included:
            for link in sorted(self._candidates(changed)):
                self._follow(link, link, set())
        self.paths = {*self.routes, *(link for links in self.routes.values() for link in links)}

    def _candidates(self, changed: Iterable[str]) -> set[str]:
        """The links that a pattern takes in, or passes on its way."""
        tree, found, is_deep = self._tree, set(filter(self._own, changed)), False
        for pattern in self._included:
            folders = [""]
            for segment in _segments(pattern):
                paths = [
                    folder + entry
                    for folder in folders
                    for entry in os.listdir(tree.path(folder))
                    if fnmatchcase(entry.lower(), segment) and entry != ".git"
                ]
                found.update(paths)
                folders = [f"{p}/" for p in paths if os.path.isdir(tree.path(p)) and not self._is_link(p)]
            is_deep |= bool(folders) or not pattern["anchored"]
        if is_deep and tree.top:  # any depth is covered, and only git can list that quickly
            found.update(tree.index.links)
        return {path for path in found if self._is_link(path) and not tree.tool_caches.has(path)}

    def _follow(self, spelled: str, link: str, passed: set[str]) -> None:
        """`spelled` is the path by which a reader comes to this link."""
        tree = self._tree
        is_folder = os.path.isdir(tree.path(link))
        if link in passed or not (self._own(spelled) or (is_folder and self._leads_on(spelled))):
            return
        real = os.path.realpath(tree.path(link))
        target, passed = disk.relative(real, tree.root), passed | self._hops(link)
        if target is None or not self._can_watch(target):
            if not self._is_code(spelled):
                self.unwatched.append(spelled)
            return
        for path in tree.walk(target) if is_folder else [target]:
            through = f"{spelled}/{path[len(target) :].lstrip('/')}" if is_folder else spelled
            if is_folder and self._is_link(path):
                self._follow(through, path, passed)
            elif self._own(through) and not is_own(self._workflow, path):
                self.routes.setdefault(path, set()).update(passed)

    def _leads_on(self, folder: str) -> bool:
        """Whether a pattern takes in this folder, or spells the way through it, and none excepts it."""
        names, ways = folded(folder).split("/"), map(_segments, self._included)
        is_way = any(len(names) <= len(way) and all(map(fnmatchcase, names, way)) for way in ways)
        return self._own(f"{folder}/") or (is_way and not rule(self._excepted, f"{folder}/"))

    def _is_code(self, link: str) -> bool:
        """Whether what counts is the link that git will carry, as with one to a system's library."""
        return self._is_for_git(link) and not link.lower().endswith(MARKDOWN)

    def _can_watch(self, target: str) -> bool:
        tree = self._tree
        is_nested = head.git_top(tree.path(target).rstrip("/")) != head.git_top(tree.root)
        return not (is_nested or is_own(self._workflow, target))

    def _hops(self, link: str) -> set[str]:
        """The project's links that opening this one passes."""
        found, waiting = set[str](), [self._tree.path(link)]
        while waiting and len(found) < _MOST_HOPS:
            for each in disk.upwards(waiting.pop()):
                folder = os.path.realpath(os.path.dirname(each))
                path = disk.relative(os.path.join(folder, os.path.basename(each)), self._tree.root)
                if path and path not in found and os.path.islink(each):
                    found.add(path)
                    waiting.append(os.path.join(folder, os.readlink(each)))
        return found

    def _is_link(self, path: str) -> bool:
        return os.path.islink(self._tree.path(path))


def _segments(pattern: Pattern) -> list[str]:
    """Its names from the root, as far as their depth is fixed."""
    names = folded(pattern["text"]).removeprefix("./").strip("/ ").split("/")
    if not pattern["anchored"]:
        return [folded(pattern["prefix"])] if pattern["prefix"] else []
    return names[: names.index("**")] if "**" in names else names


def _is_plain(tree: Tree, folder: str) -> bool:
    """git refuses to speak of a path that lies in a submodule, or behind a link."""
    if not folder:
        return True
    is_apart = folder in tree.index.submodules or os.path.islink(tree.path(folder))
    return not is_apart and _is_plain(tree, os.path.dirname(folder))


@lru_cache(maxsize=4)
def _changed_since(tree: Tree, commit: str | None) -> dict[str, tuple[str | None, str | None]]:
    """What HEAD changes in a commit. One that git no longer has is empty."""
    old = (commit and tree.git.resolve(commit)) or tree.empty
    return dict(tree.read_diff(tree.git.run("diff-tree", *RAW, old, tree.head or "", "--")))


@lru_cache(maxsize=2)
def _missing_from_index(tree: Tree) -> set[str]:
    """HEAD's files that the index lacks."""
    words = ("diff-index", "--cached", *RAW, "--diff-filter=D", tree.head or "", "--")
    return set(raw_diff(tree.git.run(*words)))


def _unticked(tree: Tree, workflow: Workflow, fixed: Submission, path: str, blob: str) -> dict[str, str]:
    """The digests that an archived document is compared with: the submission's, or that of its committed text."""
    if path in fixed["unticked"]:
        return fixed["unticked"]
    if path in fixed["manifest"]:
        return {path: ""}
    return {path: ticks.digest(workflow, tree.objects.content(blob))}
