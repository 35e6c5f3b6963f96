"""Running git. Only plumbing is used, because `status` and `diff` rewrite the user's index."""

from __future__ import annotations

import os
import subprocess
import time

from events.errors import Error
from statemachine.model.modes import bare, tagged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

# Settings that would let git take an edited file for unchanged.
_DISTRUST = (
    "core.trustctime=true",
    "core.checkStat=default",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
)
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
RAW = ("-r", "-z", "--raw", "--no-renames", "--relative")
"""The options that make a diff's output what `raw_changes` reads."""
REFLOG = ("log", "-g", "-z", "--date=raw", "--no-show-signature", "--format=%H %gd %gs")


class GitError(Error):
    """git is missing, or failed."""


class OutOfTimeError(Error):
    """The files could not be read before the deadline."""


class Git:
    def __init__(self, folder: str, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.deadline: float | None = None
        inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
        self.env = {**inherited, "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", **(env or {})}

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        settings = [word for setting in _DISTRUST for word in ("-c", setting)]
        pipe = subprocess.PIPE
        try:
            command = ["git", "-C", self.folder, *settings, *arguments]
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=self.env)
        except FileNotFoundError:
            raise GitError(f"{self.folder} is under git, but git is not on PATH. Install git.") from None

    def finish(self, process: subprocess.Popen[bytes], feed: bytes = b"", may_fail: bool = False) -> bytes:
        try:
            output, errors = process.communicate(feed, self.deadline and self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            process.kill()
            raise OutOfTimeError("git took too long to list the files.") from None
        if process.returncode and not may_fail:
            said = errors.decode(errors="replace").strip()
            raise GitError(f"git failed in {self.folder}: {said}. Mend that, then try again.")
        return output

    def run(self, *arguments: str, feed: bytes = b"", may_fail: bool = False) -> bytes:
        return self.finish(self.start(*arguments), feed, may_fail)

    def line(self, *arguments: str) -> str | None:
        """The output, or None where git has no answer."""
        return os.fsdecode(self.run(*arguments, may_fail=True)).strip() or None

    def names(self, *arguments: str, feed: bytes = b"", may_fail: bool = False) -> list[str]:
        return split(self.run(*arguments, feed=feed, may_fail=may_fail))

    def resolve(self, revision: str) -> str | None:
        return self.line("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def content(self, blob: str) -> bytes:
        """Empty where git does not have the object."""
        return self.contents([blob]).get(blob, b"")

    def contents(self, ids: list[str]) -> dict[str, bytes]:
        """The content of those of these objects that git has."""
        feed = "\n".join([*map(bare, ids), ""]).encode()
        output, found, at = self.run("cat-file", "--batch", feed=feed), {}, 0
        for name in ids:
            end = output.index(b"\n", at)
            size, at = output[at:end].rpartition(b" ")[2], end + 1
            if size.isdigit():
                found[name] = output[at : at + int(size)]
                at += int(size) + 1
        return found


def split(output: bytes) -> list[str]:
    """The fields of `-z` output."""
    return output.decode("utf-8", "surrogateescape").split("\0")[:-1]


def raw_changes(output: bytes, modes: bool = False) -> Iterator[tuple[str, tuple[str | None, str | None]]]:
    """Each path with its old and new blob, from a diff with `RAW`. None stands for git's zeros."""
    fields = split(output)
    for meta, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = meta.removeprefix(":").split()
        yield path, (_blob(old_mode if modes else "", old), _blob(new_mode if modes else "", new))


def raw_diff(output: bytes, modes: bool = False) -> dict[str, tuple[str | None, str | None]]:
    return dict(raw_changes(output, modes))


def _blob(mode: str, blob: str) -> str | None:
    return tagged(mode, blob) if blob.strip("0") else None
