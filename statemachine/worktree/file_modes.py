"""The mode that git would store for a working file."""

from __future__ import annotations

import os
import stat
from functools import cached_property

from statemachine.model.modes import EXECUTABLE, LINK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.worktree.git import Git


class FileModes:
    """Where `core.fileMode` or `core.symlinks` is off, the index's word stands for the file system's."""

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
        path = self._git and self._off and self._git.line("rev-parse", "--git-path", "index")
        return os.path.join(self._git.folder, path) if self._git and path else None

    @cached_property
    def _off(self) -> set[str]:
        asked = ("config", "--bool", "--get-regexp", r"^core\.(filemode|symlinks)$")
        lines = ((self._git and self._git.line(*asked)) or "").splitlines()
        return {key for key, value in dict(map(str.split, lines)).items() if value == "false"}

    @cached_property
    def _staged(self) -> dict[str, str]:
        entries = self._git.names("ls-files", "-s", "-z") if self._git else []
        return {entry.split("\t", 1)[1]: f"{entry.split()[0]}:" for entry in entries}
