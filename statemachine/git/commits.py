"""The commits behind a working tree, and how they stand to the remote's. `Tree` adds the files on disk."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeVar

from phasegate.statemachine import disk
from phasegate.statemachine.git import head
from phasegate.statemachine.git.index import Index
from phasegate.statemachine.git.run import RAW, REFLOG, SUBMODULE, Git, GitError, raw_changes
from phasegate.statemachine.home import is_initialised
from phasegate.statemachine.modes import tagged

T = TypeVar("T")
Ends = tuple[str | None, str | None]

DEFAULT_BRANCHES = ("main", "master", "trunk", "develop")
_MOST_ARGUMENTS = 16_000
_EMPTY_BY_SHA1 = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class Commits:
    def __init__(self, root: str, modes: bool = False, git: Git | None = None) -> None:
        self.root = root
        self.modes = modes  # whether an id says that its file is executable, or a link
        self.git = git or Git(root)
        self.trunks: list[str] = []  # the names of the long-lived branches besides the default one
        self.index = Index(self.git)
        self._commits: dict[str, dict[str, str]] = {}
        self._listings_of: dict[tuple[str, ...], dict[str, str]] = {}  # by commit and paths

    def path(self, path: str) -> str:
        return os.path.join(self.root, path)

    @cached_property
    def top(self) -> str | None:
        """The top of the git working tree, or None outside git and in a folder that git ignores whole."""
        top = head.git_top(self.root)
        if top and top != self.root and Git(top).line("check-ignore", "--", self.root):
            return None
        return top

    @cached_property
    def prefix(self) -> str:
        """The root as seen from the top, with a closing slash. Empty if they are the same."""
        below = disk.relative(self.root, self.top or self.root)
        return f"{below}/" if below else ""

    @cached_property
    def head(self) -> str | None:
        commit = self.git.resolve("HEAD") if self.top else None
        if self.top and not commit and (named := head.read(self.root)) and named.commit:
            raise GitError(f"git cannot read the commit that is checked out in {self.top}. Run `git fsck`.")
        return commit

    @property
    def submodules(self) -> dict[str, Self]:
        """Those that are checked out, but for any that is a project with gates of its own."""
        for each in self._submodules.values():
            each.git.deadline = self.git.deadline
        return self._submodules

    @cached_property
    def _submodules(self) -> dict[str, Self]:
        found = {}
        for path in self.index.submodules if self.top else ():
            if is_a_repository(self.path(path)) and not is_initialised(self.path(path)):
                found[path] = self._opened(path)
                if not disk.holds(self.path(path), ".gitmodules"):
                    found[path]._submodules = {}  # which spares a call to git
        return found

    def _opened(self, submodule: str) -> Self:
        return type(self)(self.path(submodule), self.modes)

    def every_submodule(self) -> dict[str, Self]:
        """With those inside them."""
        found = dict(self.submodules)
        for path, each in self.submodules.items():
            found |= placed(path, each.every_submodule())
        return found

    @cached_property
    def objects(self) -> Git:
        """A git that finds the submodules' objects too."""
        git = self.git.moved(self.root)
        git.env, git.deadline = dict(git.env), None
        folders = (head.git_dir(each.root) or "" for each in self.every_submodule().values())
        git.also_read(os.path.join(head.common_dir(folder), "objects") for folder in folders)
        return git

    @cached_property
    def published(self) -> str | None:
        """The newest commit behind HEAD that a remote has."""
        asked = ("rev-list", "--boundary", "HEAD", "--not", "--remotes", "--")
        own = self.git.lines(*asked) if self.head else []
        return next((each[1:] for each in own if each.startswith("-")), None) if own else self.head

    def standing_for(self, commit: str | None) -> str | None:
        """In a submodule: the commit that the project names, or a stand-in where that is new or not fetched."""
        if commit and (checked_out := head.read(self.root)) and checked_out.commit == commit:
            return commit
        return (commit and self.git.resolve(commit)) or self.published

    def read_diff(self, output: bytes) -> Iterator[tuple[str, Ends]]:
        """What a diff with `RAW` changes, with the files of each submodule that has both its commits."""
        submodules = self.submodules if f"{SUBMODULE} ".encode() in output else {}
        for path, ends in raw_changes(output, self.modes):
            yield path, ends
            if path in submodules:
                yield from placed(path, submodules[path].between(*ends)).items()

    def between(self, old: str | None, new: str | None) -> dict[str, Ends]:
        """How two commits differ. Nothing if either is not here."""
        if not (old and new and old != new and self.git.resolve(old) and self.git.resolve(new)):
            return {}
        found = self.read_diff(self.git.run("diff-tree", *RAW, old, new, "--"))
        return {path: (was, now) for path, (was, now) in found if was != now}

    @cached_property
    def default(self) -> str | None:
        """The remote's default branch."""
        return _default_branch(self.git) if self.head else None

    @property
    def remote(self) -> str | None:
        """The one that work is counted from."""
        return self.default and self.default.split("/")[2]

    @cached_property
    def trunk_refs(self) -> list[str]:
        """The remote's long-lived branches, whose content is trusted."""
        if not (self.default and self.trunks):
            return [self.default] if self.default else []
        folder = f"refs/remotes/{self.remote}/"
        refs = self.git.lines("for-each-ref", "--format=%(refname)", folder)
        named = (ref for ref in refs if ref != f"{folder}HEAD" and self.is_trunk(ref.removeprefix(folder)))
        return list(dict.fromkeys([self.default, *named]))

    def is_trunk(self, branch: str | None) -> bool:
        default = [self.default.split("/", 3)[-1]] if self.default else DEFAULT_BRANCHES
        return branch is not None and (
            branch in default or any(fnmatchcase(branch, each) for each in self.trunks)
        )

    def trunk_of(self, commit: str, branch: str | None = None) -> str | None:
        """That branch itself if it is one, and else the one that the commit is nearest to."""
        refs = self.trunk_refs
        if len(refs) < 2:
            return self.default
        if (own := f"refs/remotes/{self.remote}/{branch}") in refs:
            return own
        asked = [
            self.git.start("rev-list", "--count", "--left-right", f"{commit}...{ref}", "--") for ref in refs
        ]
        distances = [[*map(int, self.git.finish(each, may_fail=True).split())] for each in asked]
        return refs[distances.index(min(distances))]

    @cached_property
    def upstream(self) -> str | None:
        """The trunk that HEAD is measured from."""
        branch = head.branch(self.root) if self.trunks else None
        return self.trunk_of("HEAD", branch.name if branch else None)

    def start(self, origin: str | None) -> str | None:
        """Where the branch began: on its trunk or, with no remote, on a local default branch, or else at `origin`."""
        if self.upstream_base or not self.head:
            return self.upstream_base or origin
        local = (self.git.line("merge-base", "HEAD", f"refs/heads/{name}") for name in DEFAULT_BRANCHES)
        return next((commit for commit in local if commit not in (None, self.head)), origin)

    @cached_property
    def upstream_base(self) -> str | None:
        """The newest commit that HEAD shares with its trunk, or will once a merge is committed."""
        if self.upstream and self.merging:
            return self.git.line("merge-base", self.upstream, "HEAD", self.merging)
        return self.upstream and self.git.line("merge-base", "HEAD", self.upstream)

    @cached_property
    def merging(self) -> str | None:
        return head.merging(self.root) if self.top else None

    def upstream_base_of(self, commit: str) -> str | None:
        return (trunk := self.trunk_of(commit)) and self.git.line("merge-base", commit, trunk)

    def pushed_since(self, time: str) -> set[tuple[str, str | None]]:
        """The files, with their blobs, that reached the remote's default branch by a push from here."""
        if not self.upstream:
            return set()
        moves = self.git.names(*REFLOG, "-100", self.upstream, "--", may_fail=True)
        since, found = int(datetime.fromisoformat(time).timestamp()), set[tuple[str, str | None]]()
        for move, earlier in pairwise(moves):
            when, _, subject = move.partition("@{")[2].partition("} ")
            if subject == "update by push" and int(when.split()[0]) >= since:
                changed = self.between(earlier.split()[0], move.split()[0])
                found |= {(path, new) for path, (_, new) in changed.items()}
        return found

    @cached_property
    def rebased_from(self) -> str | None:
        """While a rebase has stopped halfway, the commit that it began from."""
        asked = [word for kind in ("merge", "apply") for word in ("--git-path", f"rebase-{kind}/orig-head")]
        for path in self.git.lines("rev-parse", *asked) if self.top else ():
            if text := disk.read(self.path(path)):
                return text.decode().strip()
        return None

    @cached_property
    def empty(self) -> str:
        """The id of the tree with no files."""
        if (named := head.read(self.root)) and len(named.commit or "") == len(_EMPTY_BY_SHA1):
            return _EMPTY_BY_SHA1
        return self.git.run("hash-object", "-t", "tree", "--stdin").decode().strip()

    def at(self, commit: str | None) -> dict[str, str]:
        """A commit's files. There are none in a commit that git no longer has."""
        if not commit or not self.top:
            return {}
        if commit not in self._commits:
            files = self._listed(commit, [])
            for path, each in self.submodules.items():
                files |= placed(path, each.at(each.standing_for(files.get(path))))
            self._commits[commit] = files
        return self._commits[commit]

    def files_at(self, commit: str | None, paths: Iterable[str]) -> dict[str, str]:
        """Those of these paths that are files of a commit, without listing all of it."""
        wanted = set(paths)
        if not (commit and wanted and self.top):
            return {}
        if commit in self._commits or self.index.is_small or sum(map(len, wanted)) > _MOST_ARGUMENTS:
            files = self.at(commit)
        else:
            files = self._listed(commit, sorted(wanted))
            for path, each in self.submodules.items() if wanted - files.keys() else ():
                if inner := inside(path, wanted):
                    files |= placed(path, each.files_at(self._commit_of(path, commit), inner))
        return {path: files[path] for path in sorted(wanted) if path in files}

    def _commit_of(self, submodule: str, commit: str) -> str | None:
        return self.submodules[submodule].standing_for(
            self._listed(commit, [*self.submodules]).get(submodule)
        )

    def _listed(self, commit: str, paths: list[str]) -> dict[str, str]:
        if (commit, *paths) not in self._listings_of:
            self._listings_of[commit, *paths] = self._ls_tree(commit, paths)
        return dict(self._listings_of[commit, *paths])

    def _ls_tree(self, commit: str, paths: list[str]) -> dict[str, str]:
        asked = ("--literal-pathspecs", "ls-tree", "-r", "-z", "--end-of-options", commit, *paths)
        try:
            pairs = [entry.split("\t", 1) for entry in self.git.names(*asked)]
        except GitError as error:
            if not error.is_an_answer or self.git.resolve(commit):
                raise
            return {}
        return {path: tagged(meta[:6] if self.modes else "", meta.rpartition(" ")[2]) for meta, path in pairs}


def defaults_of_others(git: Git, counted: str) -> list[str]:
    """The likely default branches of the other remotes."""
    names = dict.fromkeys([counted.split("/", 3)[-1], *DEFAULT_BRANCHES])
    found = git.lines("for-each-ref", "--format=%(refname)", *(f"refs/remotes/*/{name}" for name in names))
    return [ref for ref in found if ref.split("/")[2] != counted.split("/")[2]]


def repository_of(git: Git) -> str | None:
    addresses = (git.line("config", f"remote.{remote}.url") for remote in _trusted_remotes(git))
    return next((name_in(address) for address in addresses if address), None)


def name_in(address: str) -> str | None:
    """The host and path, alike for ssh and https. An address that might hide a credential elsewhere gives none."""
    login, _, rest = re.sub(r"^(\w+::)?([\w+.-]+://)?", "", address).rpartition("@")
    if re.search(r"[?#\s]", login):
        return None
    port = r"(?::\d*)?/" if "://" in address else ":"
    if found := re.fullmatch(rf"(\w[\w.-]*){port}/*([\w.~+/%-]+?)(?:\.git)?/*(?:[?#;].*)?", rest):
        return f"{found[1].lower()}/{found[2]}"
    found = re.fullmatch(r"(?:[^:@?#]*/)?(\w[\w. -]*?)(?:/?\.git)?/*", address.removeprefix("file://"))
    return found[1] if found else None  # a folder


def is_a_repository(folder: str) -> bool:
    return disk.holds(folder, ".git") and disk.holds(head.git_dir(folder) or "", "HEAD")


def inside(folder: str, paths: Iterable[str]) -> list[str]:
    """Those that lie in a folder, as seen from there."""
    return [path[len(folder) + 1 :] for path in paths if path.startswith(f"{folder}/")]


def placed(folder: str, found: dict[str, T]) -> dict[str, T]:
    return {f"{folder}/{path}": value for path, value in found.items()}


def _default_branch(git: Git) -> str | None:
    listing = git.lines("for-each-ref", "--format=%(refname) %(symref)", "refs/remotes")
    refs = {line.split()[0]: line.split()[-1] for line in listing}
    remotes = _trusted_remotes(git) if refs else []
    for remote in remotes:
        for branch in ("HEAD", *DEFAULT_BRANCHES):
            if found := refs.get(f"refs/remotes/{remote}/{branch}"):
                return found
    theirs = [ref for ref in refs if ref.split("/")[2] in remotes]
    return theirs[0] if len(theirs) == 1 else None


def _trusted_remotes(git: Git) -> list[str]:
    """`origin`, and the remotes that were there first. One that is added later passes nothing off."""
    keys = git.lines("config", "--name-only", "--get-regexp", r"^remote\..*\.url$")
    names = [key.removeprefix("remote.").removesuffix(".url") for key in keys]
    return ["origin", *names[: names.index("origin") if "origin" in names else 1]]
