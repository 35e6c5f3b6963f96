"""Keeping files out of git with no change to a tracked one: a block of our own in `.git/info/exclude`."""

from __future__ import annotations

import os
import re

from phasegate.events.errors import Error
from phasegate.statemachine import disk
from phasegate.statemachine.git import head
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.patterns import HOME

_END = b"# end of phasegate's\n"


class Excludes:
    """A repository's working trees share the file, so each project in each of them has its own block."""

    def __init__(self, root: str) -> None:
        self._git = Git(root)
        self._prefix = os.fsdecode(self._git.run("rev-parse", "--show-prefix")).removesuffix("\n")
        own, common = (
            os.path.realpath(os.path.join(root, self._git.line("rev-parse", option) or ""))
            for option in ("--git-dir", "--git-common-dir")
        )
        tree = "" if own == common else f" of the worktree {os.path.basename(own)}"
        self._start = os.fsencode(f"# phasegate's, for /{self._prefix}{tree}\n")
        self.path = os.path.join(common, "info", "exclude")

    @classmethod
    def of(cls, root: str) -> Excludes | None:
        return cls(root) if head.git_top(root) else None

    @property
    def is_private(self) -> bool:
        return self._rule(f"{HOME}/") in self._split()[1]

    def tracked(self, paths: list[str]) -> list[str]:
        return self._git.names("--literal-pathspecs", "ls-files", "-z", "--", *paths) if paths else []

    def showing(self, paths: list[str]) -> list[str]:
        """Those of these files that git does not ignore."""
        feed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        ignored = self._git.names("check-ignore", "--no-index", "-z", "--stdin", feed=feed, may_fail=True)
        return [path for path in paths if path not in ignored]

    def add(self, paths: list[str]) -> bool:
        """A folder ends with a slash. True if the file changed. It stays as it was unless git then ignores all."""
        before, (others, rules) = disk.read(self.path), self._split()
        if new := [rule for rule in map(self._rule, paths) if rule not in rules]:
            block = b"".join([self._start, *rules, *new, _END])
            is_whole = others.endswith(b"\n")  # an unfinished last line must stay the last
            disk.write(self.path, others + block if is_whole else block + others, durable=True)
        if showing := self.showing([f"{path}file" if path.endswith("/") else path for path in paths]):
            self._put(before)
            raise Error(
                f"git would still list {showing[0]}: a `!` rule in an ignore file takes it in, or it lies behind a"
                " link. Mend that, or leave out --private and --status-line. Nothing was changed."
            )
        return bool(new)

    def remove(self) -> bool:
        others, rules = self._split()
        if rules:
            self._put(others or None)
        return bool(rules)

    def _put(self, content: bytes | None) -> None:
        if content is None:
            disk.remove(self.path)
        else:
            disk.write(self.path, content, durable=True)

    def _split(self) -> tuple[bytes, list[bytes]]:
        """The file without our block, and the block's rules."""
        content = disk.read(self.path) or b""
        start, end = (re.escape(line[:-1]) + rb"\r?\n" for line in (self._start, _END))
        if not (block := re.search(start + rb"((?:[^#\n].*\n|\n)*?)" + end, content)):
            return content, []
        rules = [line + b"\n" for line in block[1].splitlines()]
        return content[: block.start()] + content[block.end() :], rules

    def _rule(self, path: str) -> bytes:
        return os.fsencode("/" + re.sub(r"[*?[\\]| $", r"\\\g<0>", self._prefix + path) + "\n")
