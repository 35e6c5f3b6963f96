"""git's index: what it says of a file, scratch ones to try things on, and the modes that it would store."""

from __future__ import annotations

import os
import re
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from phasegate.statemachine import disk
from phasegate.statemachine.git import head
from phasegate.statemachine.git.run import SUBMODULE, Git, joined, split
from phasegate.statemachine.modes import EXECUTABLE, LINK

PLAIN = "H"
"""The mark of a file that git looks at. Another letter says that it is told not to, or that there is a conflict."""
_SMALL = 2**16
_MOST_NAMED = 100
"""git compares each entry with each path that it is given, so for more it is faster to list all."""
_LEAVING_NO_TRACE = (
    *(f"core.hooksPath={os.devnull}", "core.splitIndex=false"),
    *("core.looseCompression=0", "pack.compression=0"),
)


class Entry(NamedTuple):
    mark: str
    mode: str
    blob: str
    is_clean: bool  # git has looked at the file, and takes it to be that blob


class Index:
    def __init__(self, git: Git) -> None:
        self._git = git

    @cached_property
    def marks(self) -> dict[str, str]:
        """Each tracked path with its mark."""
        return {line.partition("\t")[2]: line[0] for line in split(self._listing)}

    @cached_property
    def blobs(self) -> dict[str, str]:
        return {line.partition("\t")[2]: line.split(" ", 3)[2] for line in split(self._listing)}

    @cached_property
    def submodules(self) -> list[str]:
        return self._with_mode(SUBMODULE)

    @cached_property
    def links(self) -> list[str]:
        return self._with_mode("120000")

    @cached_property
    def is_sparse(self) -> bool:
        return self._git.line("config", "--bool", "core.sparseCheckout") == "true"

    @cached_property
    def path(self) -> str:
        own = self._git.env.get("GIT_INDEX_FILE") or os.path.join(
            head.git_dir(self._git.folder) or "", "index"
        )
        return os.path.join(self._git.folder, own)

    @cached_property
    def is_small(self) -> bool:
        """Whether to list all of a commit takes less than to start git once more."""
        return os.path.isfile(self.path) and os.path.getsize(self.path) < _SMALL

    def entries(self, paths: Collection[str]) -> dict[str, Entry]:
        """Those of these paths that are tracked, as of now. Of one in conflict, our side."""
        if not (paths and (written := disk.changed_at(self.path))):
            return {}
        git, wanted, found = self._git, set(paths), {}
        named = paths if len(paths) <= _MOST_NAMED else []
        tracked = {}
        for line in git.names("--literal-pathspecs", "ls-files", "-svz", "--", *named):
            fields, _, path = line.partition("\t")
            if path in wanted and fields[-1] in "02":
                tracked[path] = fields.split()
        if not tracked:
            return {}
        differing = ("diff-files", "-z", "--name-only", "--no-renames", "--relative", "--ignore-submodules")
        dirty = set(git.names("--literal-pathspecs", *differing, "--", *named))
        is_one_index = disk.changed_at(self.path) == written  # or the two answers may not belong together
        for path, (mark, mode, blob, _) in tracked.items():
            found[path] = Entry(mark, mode, blob, is_one_index and mark == PLAIN and path not in dirty)
        return found

    def _with_mode(self, mode: str) -> list[str]:
        found = re.findall(rb"\0. %s \w+ \d\t([^\0]*)" % mode.encode(), b"\0" + self._listing)
        return list(dict.fromkeys(map(os.fsdecode, found)))

    @cached_property
    def _listing(self) -> bytes:
        return self._git.run("ls-files", "-svz")


@contextmanager
def scratch(git: Git) -> Iterator[Git]:
    """A git that has an empty index of its own, and writes its objects beside that."""
    objects = git.path("objects")
    with tempfile.TemporaryDirectory() as folder:
        apart = Git(git.folder, {"GIT_INDEX_FILE": f"{folder}/index", "GIT_OBJECT_DIRECTORY": folder})
        apart.also_read([objects])
        apart.deadline = git.deadline
        apart.settings += _LEAVING_NO_TRACE
        yield apart


def put(git: Git, entries: Iterable[tuple[str, str, str]]) -> None:
    """Give each mode and blob to its path, which is from the top of the working tree."""
    git.run("update-index", "-z", "--index-info", feed=joined("{} {}\t{}".format(*each) for each in entries))


class FileModes:
    """The mode that git would store for a working file. Outside git, `git` is None.

    Where `core.fileMode` or `core.symlinks` is off, the index's word stands for the file system's.
    """

    def __init__(self, git: Git | None) -> None:
        self._git = git

    def tag(self, path: str, mode: int) -> str:
        """`mode` is from `lstat`."""
        if not stat.S_ISREG(mode):
            return LINK if stat.S_ISLNK(mode) else ""
        if "core.symlinks" in self._off and self._staged.get(path) == LINK:
            return LINK
        if not self.goes_by_the_bit:
            return EXECUTABLE if self._staged.get(path) == EXECUTABLE else ""
        return EXECUTABLE if mode & stat.S_IXUSR else ""

    @property
    def goes_by_the_bit(self) -> bool:
        """Whether `chmod` changes what git would store."""
        return "core.filemode" not in self._off

    def index_file(self) -> str | None:
        """git's index, if modes are taken from it."""
        return self._git.path("index") if self._git and self._off else None

    @cached_property
    def _off(self) -> set[str]:
        asked = ("config", "--bool", "--get-regexp", r"^core\.(filemode|symlinks)$")
        settings = dict(map(str.split, self._git.lines(*asked))) if self._git else {}
        return {key for key, value in settings.items() if value == "false"}

    @cached_property
    def _staged(self) -> dict[str, str]:
        entries = self._git.names("ls-files", "-s", "-z") if self._git else []
        return {entry.split("\t", 1)[1]: f"{entry.split()[0]}:" for entry in entries}
