"""The working tree's files beside its commits, as paths and git blob ids. Answers are kept for the object's life.

A submodule is a path whose id is its commit. Where it is checked out, its files count too.
"""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple, Self

from phasegate.statemachine import disk, system
from phasegate.statemachine.disk import CACHE_FOLDERS, Cache
from phasegate.statemachine.git import head
from phasegate.statemachine.git.commits import Commits, Ends, inside, is_a_repository, placed
from phasegate.statemachine.git.hashing import (
    Hasher,
    algorithm_of,
    has_time_set,
    id_of,
    take_unread,
    unconfirmed,
)
from phasegate.statemachine.git.index import PLAIN, FileModes
from phasegate.statemachine.git.litter import ToolCaches
from phasegate.statemachine.git.run import RAW, SUBMODULE, Git, OutOfTimeError, joined, raw_diff, split
from phasegate.statemachine.home import is_initialised
from phasegate.statemachine.modes import tagged
from phasegate.statemachine.patterns import HOME, matcher, with_accents_both_ways
from phasegate.statemachine.shapes import Manifest, Pattern, Workflow

Listing = tuple[dict[str, Ends], list[str]]

_NO_CACHES = [f"--exclude={name}/" for name in (HOME, *CACHE_FOLDERS)]


class Pinned(NamedTuple):
    """Ignore rules that stand in for git's present ones."""

    path: str  # of the rules, as one ignore file. Empty in a submodule, which goes by its own
    spelled: list[str]  # the ignored paths that a pattern takes in all the same
    marked: list[str]  # the folders whose marker, such as a `pyvenv.cfg`, counts

    def within(self, folder: str) -> Pinned:
        return Pinned("", [], inside(folder, self.marked))


class Tree(Commits):
    def __init__(self, root: str, modes: bool = False, git: Git | None = None) -> None:
        super().__init__(root, modes, git)
        self._cache = Cache(os.path.join(root, HOME, "cache"))
        self.tool_caches = ToolCaches(root, self._holds_tracked)
        self.memory: Cache | None = None  # for proofs. CI has none, as a branch could bring its own
        self.ledger: Callable[[], Any] = lambda: None  # a checkout's tree has the approvals that count in it
        self._digests: Manifest = {}
        self._listings: dict[tuple[str | None, str | None], Listing] = {}

    @cached_property
    def file_modes(self) -> FileModes:
        return FileModes(self.git if self.top else None)

    def with_modes(self, modes: bool) -> Tree:
        if modes == self.modes:
            return self
        other = Tree(self.root, modes, self.git)
        other.memory, other.trunks = self.memory, self.trunks
        return other

    @contextmanager
    def folder(self, path: str) -> Iterator[Tree]:
        """The tree of a project below this one. git needs its folder to be there, even if no commit has it."""
        root = os.path.normpath(self.path(path))
        lacking = list(takewhile(lambda each: not os.path.isdir(each), disk.upwards(root)))
        os.makedirs(self.path(path), exist_ok=True)
        try:
            inner = Tree(root)
            inner.top = self.top  # whatever the branch's ignore rules say of it
            yield inner
        finally:
            for each in lacking:
                os.rmdir(each)

    def changes(
        self,
        commit: str | None,
        workflow: Workflow,
        lists: list[list[Pattern]],
        pinned: Pinned | None = None,
        thorough: bool = True,
    ) -> Manifest:
        """The files under these patterns that differ from `commit`; with no commit, all of them.

        `pinned` stands in for git's present ignore rules. Short of `thorough`, git's index is believed.
        """
        if not any(lists):
            return {}
        spelled = pinned.spelled if pinned else self.spelled(lists)
        return self._changes(commit, matcher(workflow, lists), pinned, spelled, thorough)

    @property
    def users_ignore_file(self) -> str:
        named = self.git.line("config", "--path", "core.excludesFile")
        return os.path.realpath(self.path(named or os.path.join(head.users_folder(), "ignore")))

    def spelled(self, lists: list[list[Pattern]]) -> list[str]:
        """The ignored files and folders that these patterns begin by spelling out."""
        prefixes = {p["prefix"] for patterns in lists for p in patterns if p["include"] and p["prefix"]}
        if not prefixes or not self.top:
            return []
        # A rule such as `out/` speaks only of a path that is known to be a folder.
        prefixes |= {system.as_stored(form) for prefix in prefixes for form in with_accents_both_ways(prefix)}
        asked = [p if os.path.lexists(self.path(p)) else f"{p}/" for p in prefixes]
        ignored = self.git.names(
            "check-ignore", "-z", "--stdin", "--no-index", feed=joined(asked), may_fail=True
        )
        return sorted(path.rstrip("/") for path in ignored)

    def digests(self, paths: Iterable[str]) -> Manifest:
        """What git would store for each of these paths now."""
        paths = sorted(paths)
        if new := [path for path in dict.fromkeys(paths) if path not in self._digests]:
            for folder, each in self.submodules.items() if any("/" in path for path in new) else ():
                self._digests |= placed(folder, each.digests(inside(folder, new)))
            self._digests |= self._read([path for path in new if path not in self._digests])
        return {path: self._digests[path] for path in paths}

    def catch_up(self) -> None:
        """Read the files that hooks had no time for."""
        self.digests(filter(None, (disk.relative(path, self.root) for path in take_unread(self._cache))))

    def blob_id(self, content: bytes, path: str | None = None) -> str:
        """The id of this content, with no mode, once converted as the file at `path` would be."""
        if not (self.top and path):
            return id_of(content, algorithm_of(self.empty) if self.top else "sha1")
        if "/" in path:
            for folder, each in self.submodules.items():
                if path.startswith(f"{folder}/"):
                    return each.blob_id(content, path.removeprefix(f"{folder}/"))
        converted = [f"--path={path}"] if not (b"\r\n" in content and self._keeps_crlf(path)) else []
        return self.git.run("hash-object", "--stdin", *converted, feed=content).decode().strip()

    def content(self, path: str, most: int = -1) -> bytes:
        """A file's bytes, or a link's target. Links are never followed."""
        mode = self._mode(path)
        if stat.S_ISREG(mode):
            with open(self.path(path), "rb") as file:
                return file.read(most)
        return os.fsencode(os.readlink(self.path(path))) if stat.S_ISLNK(mode) else b""

    def walk(self, start: str, marked: Collection[str] | None = None) -> Iterator[str]:
        """The files at or below `start`, but for litter and for other projects' working trees."""
        waiting = [start]
        while waiting:
            self._keep_time()
            folder = waiting.pop()
            if not stat.S_ISDIR(self._mode(folder)):
                if self._mode(folder):
                    yield folder
                continue
            with os.scandir(self.path(folder)) as found:
                entries = list(found)
            if folder and is_initialised(self.path(folder)) and any(e.name == ".git" for e in entries):
                continue
            for entry in entries:
                path = system.as_stored(f"{folder}/{entry.name}" if folder else entry.name)
                if not entry.is_dir(follow_symlinks=False):
                    if entry.name != ".git" and not self.tool_caches.has(path, marked):
                        yield path
                elif entry.name not in (".git", HOME) and not self.tool_caches.has(f"{path}/", marked):
                    waiting.append(path)

    def marked_folders(self) -> list[str]:
        """The folders that a marker, such as a `pyvenv.cfg`, now makes litter of."""
        if self.top:  # such a folder may ignore itself, and then shows only among the ignored ones
            listing = ("ls-files", "-z", "-o", "--exclude-standard", *_NO_CACHES)
            both = [self.git.start(*listing), self.git.start(*listing, "-i", "--directory")]
            paths = [path for each in both for path in split(self.git.finish(each))]
        else:
            paths = list(self.walk("", marked=()))
        return sorted(
            {folder for path in paths if (folder := self.tool_caches.marked(path.rpartition("/")[0]))}
        )

    def tracked(self, paths: Iterable[str]) -> set[str]:
        return {path for path in paths if self.top and self._tracks(path)}

    def _opened(self, submodule: str) -> Self:
        inner = super()._opened(submodule)
        inner._cache = self._cache
        return inner

    def _changes(
        self,
        commit: str | None,
        wanted: Callable[[str], bool],
        pinned: Pinned | None,
        spelled: list[str],
        thorough: bool,
    ) -> Manifest:
        marked = pinned.marked if pinned else None

        def is_new(path: str) -> bool:
            return wanted(path) and not (
                self.tool_caches.has(path, marked) or self.tool_caches.is_made_by_a_tool(path)
            )

        if not self.top:
            return self.digests(filter(is_new, self.walk("", marked)))
        tracked, untracked = self._list(commit, pinned, lambda: thorough and self._doubted)
        old = {path: pair[0] for path, pair in tracked.items() if wanted(path)}
        known = {path: blob for path in old if (blob := tracked[path][1])}
        loose = [
            *untracked,
            *(path for prefix in spelled for path in self.walk(prefix, marked) if not self._tracks(path)),
        ]
        unknown = (old.keys() - known.keys()) | set(filter(is_new, loose))
        if thorough and (doubted := set(filter(wanted, self._doubted))):
            old |= dict.fromkeys(doubted) | self.files_at(commit, doubted)
            unknown |= doubted
        found = known | self.digests(unknown)
        found = {path: blob for path, blob in found.items() if blob != old.get(path)}
        for path, each in self.submodules.items():
            start, rules = commit and self._commit_of(path, commit), pinned and pinned.within(path)
            found |= placed(path, each._changes(start, _seen_from(path, wanted), rules, [], thorough))
        return dict(sorted(found.items()))

    def _read(self, paths: list[str]) -> Manifest:
        entries = self.index.entries(paths) if self.top else {}
        files, tags, found = {}, {}, dict[str, str | None].fromkeys(paths)
        for path in paths:
            self._keep_time()
            status, entry = self._status(path), entries.get(path)
            mode = status.st_mode if status else 0
            tags[path] = self.file_modes.tag(path, mode) if self.modes else ""
            if status and stat.S_ISREG(mode):
                files[path] = status
            elif stat.S_ISLNK(mode):
                found[path] = self.blob_id(self.content(path))
            elif stat.S_ISDIR(mode) and is_a_repository(self.path(path)):
                found[path] = Git(self.path(path)).resolve("HEAD")
            elif entry and (entry.mode == SUBMODULE if mode else entry.mark in "Ss" and self.index.is_sparse):
                found[path] = tagged(entry.mode if self.modes else "", entry.blob)  # it is not checked out
        hasher = Hasher(self.top or self.root, self.git.moved(self.top) if self.top else None, self._cache)
        start = self.prefix
        ids = hasher.ids(
            {start + path: files[path] for path in files},
            {start + path: entries[path] for path in files if path in entries},
        )
        found |= {path: ids[start + path] for path in files}
        return {path: blob and tags[path] + blob for path, blob in found.items()}

    def _keeps_crlf(self, path: str) -> bool:
        """Where git is left to guess at line ends, it converts no file that it already holds with CRLF."""
        said = self.git.line("--literal-pathspecs", "ls-files", "--eol", "--", path) or ""
        return bool(re.match(r"i/(crlf|mixed) +w/\S* +attr/(text=auto|\s)", said))

    def _tracks(self, path: str) -> bool:
        inner = (each.tracked(inside(folder, [path])) for folder, each in self.submodules.items())
        return path in self.index.marks or any(inner)

    def _holds_tracked(self, folder: str) -> bool:
        start = f"{folder}/"
        return bool(self.top) and any(p.startswith(start) for p in (*self.index.marks, *self.at(self.head)))

    @cached_property
    def _doubted(self) -> list[str]:
        """The files of which git may miss an edit: it is told not to look, or their time was set by hand."""
        start, unwatched, with_time_set = self.path(""), [], {}
        for path, mark in self.index.marks.items():
            try:
                status = system.status(start + path)
            except OSError:
                if mark != PLAIN and not self.index.is_sparse:
                    unwatched.append(path)
                continue
            if stat.S_ISDIR(status.st_mode):
                continue
            if mark != PLAIN:
                unwatched.append(path)
            elif has_time_set(status):
                with_time_set[path] = status
        return unwatched + unconfirmed(with_time_set, lambda path: self.index.blobs[path], self._cache)

    def _list(self, commit: str | None, pinned: Pinned | None, meanwhile: Callable[[], object]) -> Listing:
        """`meanwhile` is our own look at each file, which takes as long as git's."""
        if (key := (commit, pinned.path if pinned else None)) not in self._listings:
            rules = [f"--exclude-from={pinned.path}" if pinned and pinned.path else "--exclude-standard"]
            if pinned and not pinned.path:
                rules.append("--exclude=!.gitignore")  # a new one must not hide itself
            # No pathspec: with one, git takes seconds on a large tree.
            others = self.git.start("ls-files", "-z", "-o", *rules, *_NO_CACHES)
            try:
                comparing = self.git.start("diff-index", *RAW, "--end-of-options", commit or self.empty, "--")
                try:
                    meanwhile()
                finally:
                    diff = self.git.finish(comparing)
            finally:
                names = split(self.git.finish(others))
            marked = pinned.marked if pinned else None
            loose = [p for n in names for p in (self.walk(n[:-1], marked) if n.endswith("/") else [n])]
            self._listings[key] = raw_diff(diff, self.modes), loose
        return self._listings[key]

    def _mode(self, path: str) -> int:
        return status.st_mode if (status := self._status(path)) else 0

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return system.status(self.path(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _keep_time(self) -> None:
        if self.git.deadline and time.monotonic() > self.git.deadline:
            raise OutOfTimeError("Reading the files took too long.")


def _seen_from(folder: str, wanted: Callable[[str], bool]) -> Callable[[str], bool]:
    return lambda path: wanted(f"{folder}/{path}")
