"""What is checked out, and in which working trees. It is read from git's own files, as a usual call starts no git."""

from __future__ import annotations

import os

from phasegate.statemachine import disk
from phasegate.statemachine.disk import holds, upwards

FIRST = ""
"""The name of a repository's first tree. git gives each linked one a name that a move leaves alone."""
_BRANCH = "ref: refs/heads/"
_IN_A_REFTABLE = ".invalid"


class Head:
    def __init__(self, branch: str | None, commit: str | None) -> None:
        self.branch = branch  # None if it is detached
        self.commit = commit  # None before the first


class Branch:
    def __init__(self, name: str | None) -> None:
        self.name = name  # None if HEAD is detached


def read(root: str) -> Head | None:
    """None outside git, and where only git can read its references."""
    if not (folder := git_dir(root)) or not (text := _line(folder, "HEAD")):
        return None
    if not text.startswith(_BRANCH):
        return Head(None, text)
    branch = text.removeprefix(_BRANCH)
    if branch == _IN_A_REFTABLE:
        return None
    return Head(branch, _tip(common_dir(folder), f"refs/heads/{branch}"))


def branch(root: str) -> Branch | None:
    """The one that is being worked on: during a rebase or a bisection, the one that it will return to.

    None outside git, and where only git can tell.
    """
    if not (folder := git_dir(root)):
        return None
    if (text := _line(folder, "HEAD")).startswith(_BRANCH) and text != _BRANCH + _IN_A_REFTABLE:
        return Branch(text.removeprefix(_BRANCH))
    if rebased := _of_rebase(folder, "head-name"):
        return Branch(rebased.removeprefix("refs/heads/") if rebased.startswith("refs/") else None)
    if start := _line(folder, "BISECT_START"):
        return Branch(None if len(start) >= 40 and not start.strip("0123456789abcdef") else start)
    return None if text.startswith(_BRANCH) else Branch(None)


def branch_name(root: str) -> str | None:
    """For a caller to whom a detached HEAD and an unknown one are alike."""
    return found.name if (found := branch(root)) else None


def rebased_onto(root: str) -> str | None:
    folder = git_dir(root)
    return (folder and _of_rebase(folder, "onto")) or None


def merging(root: str) -> str | None:
    """While a merge is not yet committed, the commit that it brings."""
    folder = git_dir(root)
    return (folder and _line(folder, "MERGE_HEAD").partition("\n")[0]) or None


def is_stopped(root: str) -> bool:
    """Whether git is in the middle of something. A stash that conflicts leaves no such sign."""
    folder, marks = git_dir(root), ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")
    return folder is not None and any(os.path.exists(os.path.join(folder, mark)) for mark in marks)


def users_folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def users_configs() -> list[str]:
    paths = (os.path.expanduser("~/.gitconfig"), os.path.join(users_folder(), "config"))
    return [os.path.realpath(path) for path in paths]


def git_top(folder: str) -> str | None:
    """The top of the working tree that a folder is in."""
    return next((each for each in upwards(folder) if holds(each, ".git")), None)


def git_dir(root: str) -> str | None:
    """That of the working tree which a folder is in."""
    while not os.path.lexists(path := os.path.join(root, ".git")):
        if root == (root := os.path.dirname(root)):
            return None
    if os.path.isdir(path):
        return path
    return os.path.normpath(os.path.join(root, _line(root, ".git").removeprefix("gitdir: ")))


def common_dir(folder: str) -> str:
    """What all of a repository's working trees share, from the git folder of one."""
    return os.path.normpath(os.path.join(folder, _line(folder, "commondir")))


def repository(folder: str) -> str | None:
    """The same for every folder in any working tree of one repository."""
    own = git_dir(os.path.realpath(folder))
    return own and os.path.realpath(common_dir(own))


def main_tree(top: str) -> str | None:
    """For the top of a linked working tree, that of the repository's first."""
    folder = git_dir(top) if os.path.isfile(os.path.join(top, ".git")) else None
    shared = common_dir(folder) if folder else ""
    return os.path.dirname(shared) if shared != folder and os.path.basename(shared) == ".git" else None


def tree_name(root: str) -> str:
    folder = git_dir(root) or ""
    return FIRST if common_dir(folder) == os.path.normpath(folder) else os.path.basename(folder)


def in_every_tree(root: str) -> dict[str, str]:
    """By the name of its tree, this folder in each one that is still where git believes it to be."""
    if not ((folder := git_dir(root)) and (top := git_top(root))):
        return {FIRST: root}
    linked = os.path.join(common_dir(folder), "worktrees")
    tops = {FIRST: main_tree(top)}
    for name in sorted(os.listdir(linked)) if os.path.isdir(linked) else ():
        tops[name] = _top_of(os.path.join(linked, name))
    below = disk.relative(root, top) or ""
    found = {name: os.path.realpath(os.path.join(each, below)) for name, each in tops.items() if each}
    return found | {tree_name(root): root}


def tree_made_at(root: str) -> float:
    """When a linked tree was made. git writes this file only then."""
    return os.stat(os.path.join(git_dir(root) or "", "commondir")).st_mtime


def hide_from_first(top: str, with_its_folder: bool) -> None:
    """A tree inside the first would be committed as a submodule by `git add -A` there."""
    first = main_tree(top)
    if not (first and (folder := disk.relative(os.path.dirname(top) if with_its_folder else top, first))):
        return
    path, rule = os.path.join(first, ".git", "info", "exclude"), os.fsencode(f"/{folder}/")
    if rule not in (text := disk.read(path) or b"").splitlines():
        disk.write(path, text + b"\n" * (text[-1:] not in b"\n") + rule + b"\n")


def _top_of(folder: str) -> str | None:
    named = os.fsdecode(disk.read(os.path.join(folder, "gitdir")) or b"").rstrip("\r\n")
    top = os.path.dirname(os.path.join(folder, named))
    leads_back = holds(top, ".git") and os.path.realpath(git_dir(top) or "") == os.path.realpath(folder)
    return top if leads_back else None


def _of_rebase(folder: str, name: str) -> str:
    return _line(folder, f"rebase-merge/{name}") or _line(folder, f"rebase-apply/{name}")


def _tip(shared: str, ref: str) -> str | None:
    if loose := _line(shared, ref):
        return loose
    packed = disk.read(os.path.join(shared, "packed-refs")) or b""
    before, found, _ = packed.partition(b" %s\n" % os.fsencode(ref))
    return before.rpartition(b"\n")[2].decode() if found else None


def _line(folder: str, name: str) -> str:
    path = os.path.join(folder, name)
    return "" if os.path.isdir(path) else os.fsdecode(disk.read(path) or b"").rstrip("\r\n")
