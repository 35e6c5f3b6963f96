"""Running git, and reading its output. Nothing that rewrites the user's index is run, as `status` and `diff` do."""

from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping

from phasegate.events.errors import Error
from phasegate.statemachine.git.head import git_top
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.modes import bare, tagged
from phasegate.statemachine.text import quoted

# Settings that would let git take an edited file for unchanged.
_DISTRUST = (
    "core.trustctime=true",
    "core.checkStat=default",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
)
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
RAW = ("-r", "-z", "--raw", "--no-renames", "--relative", "--ignore-submodules=dirty")
"""The options that make a diff's output what `raw_changes` reads. No setting hides a submodule from it."""
REFLOG = ("log", "-g", "-z", "--date=raw", "--no-show-signature", "--format=%H %gd %gs")
SUBMODULE = "160000"
"""The mode of one."""
MOST_AT_ONCE = 256 * 2**20
"""The bytes of content that one call reads or copies."""
_OF_HISTORY = frozenset(
    "rev-parse rev-list merge-base diff-tree ls-tree cat-file for-each-ref symbolic-ref".split()
)
"""phasegate moves no reference, so these are answered once: one `Git` is one look at the commits."""
_OF_THE_REST = frozenset(
    "ls-files diff diff-index diff-files log config check-ignore check-attr hash-object merge-file remote".split()
)
"""These only read too. Any other command, such as `fetch`, may bring what an earlier answer lacked."""
_MOST_REMEMBERED = 2**20
FEW = 200
"""So many small files are read at a time, where all of them together could fill the memory."""
_FATAL = 128
_NOT_THERE = (
    r"(?im)^fatal: .*(unknown revision|bad revision|not a valid (object|commit) name|not a tree object"
    r"|needed a single revision|no upstream configured|does not point to a branch|no such branch"
    r"|only has \d+ entries|log for .* is empty|pathspec|outside repository|not a stash-like commit"
    r"|invalid (symmetric difference|revision range))|^error: .*(patch|unrecognized input)"
)
"""How git dies when what it is asked about does not exist. Any other death is no answer."""
_DAMAGED = r"(?im)^(error|fatal): .*(corrupt|unable to|could not read)"


class GitError(Error):
    """git is missing, or failed."""

    is_an_answer = False  # it said no, or that a name means nothing


class OutOfTimeError(Error):
    """The files could not be read before the deadline."""


class Git:
    def __init__(self, folder: str, env: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        self.deadline: float | None = None
        self.settings = list(_DISTRUST)
        inherited = {key: value for key, value in os.environ.items() if key not in _NOT_INHERITED}
        self.env = {**inherited, "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", **(env or {})}
        self.env["LANGUAGE"] = "en"  # its errors are read
        self._answers: dict[tuple[object, ...], bytes] = {}
        self._commits: set[str | None] = set()  # that git is known to have

    def run(self, *arguments: str, feed: bytes = b"", may_fail: bool = False) -> bytes:
        if (question := (arguments, feed, may_fail)) in self._answers:
            return self._answers[question]
        output = self.finish(self.start(*arguments), feed, may_fail)
        if _OF_HISTORY.intersection(arguments[:2]):
            self._answers |= {question: output} if len(output) <= _MOST_REMEMBERED else {}
        elif _OF_THE_REST.isdisjoint(arguments[:2]) or "-w" in arguments:
            self._answers.clear()
        return output

    def line(self, *arguments: str) -> str | None:
        """The output, or None where git has no answer."""
        return os.fsdecode(self.run(*arguments, may_fail=True)).strip() or None

    def lines(self, *arguments: str) -> list[str]:
        return (self.line(*arguments) or "").splitlines()

    def names(self, *arguments: str, feed: bytes = b"", may_fail: bool = False) -> list[str]:
        return split(self.run(*arguments, feed=feed, may_fail=may_fail))

    def path(self, name: str) -> str:
        """Where git keeps one of its own files."""
        return os.path.join(self.folder, self.line("rev-parse", "--git-path", name) or "")

    def resolve(self, revision: str) -> str | None:
        if revision in self._commits:
            return revision
        found = self.line("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        self._commits.add(found)
        return found

    def content(self, blob: str) -> bytes:
        """Empty where git does not have the object."""
        return self.contents([blob]).get(blob, b"")

    def contents(self, ids: list[str], most: int | None = None) -> dict[str, bytes]:
        """The content of those of these objects that git has, and that have at most so many bytes."""
        if ids and most:
            ids = self._small(ids, most)
        if not ids:
            return {}
        output, found, at = self._cat("--batch", ids), {}, 0
        for name in ids:
            end = output.index(b"\n", at)
            size, at = output[at:end].rpartition(b" ")[2], end + 1
            if size.isdigit():
                found[name] = output[at : at + int(size)]
                at += int(size) + 1
        return found

    def sizes(self, ids: list[str]) -> dict[str, int]:
        """Of those of these that are blobs which git has."""
        lines = map(bytes.split, self._cat("--batch-check", ids).splitlines() if ids else ())
        return {name: int(said[2]) for name, said in zip(ids, lines, strict=True) if said[1] == b"blob"}

    def each_content(self, ids: list[str]) -> Iterator[tuple[str, bytes]]:
        """As `contents`, for objects that are many and small. Only some are in memory at a time."""
        for at in range(0, len(ids), FEW):
            yield from self.contents(ids[at : at + FEW]).items()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        settings = [word for setting in self.settings for word in ("-c", setting)]
        pipe = subprocess.PIPE
        try:
            command = ["git", "-C", self.folder, *settings, *arguments]
            return subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=self.env, process_group=LIFETIME.group()
            )
        except FileNotFoundError:
            raise GitError(f"{self.folder} is under git, but git is not on PATH. Install git.") from None

    def finish(self, process: subprocess.Popen[bytes], feed: bytes = b"", may_fail: bool = False) -> bytes:
        """With `may_fail`, git may say no, or that a name means nothing. It must still be able to tell."""
        try:
            output, errors = process.communicate(feed, self.deadline and self.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            with process:
                process.kill()
            raise OutOfTimeError("git took too long to list the files.") from None
        if code := process.returncode:
            said = errors.decode(errors="replace").strip()
            error = GitError(self._failure(code, said))
            error.is_an_answer = self._is_an_answer(code, said)
            if not (may_fail and error.is_an_answer):
                raise error
        return output

    def also_read(self, stores: Iterable[str]) -> None:
        """Look for objects in these folders too. They are quoted, as a colon would part them."""
        name = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
        if listed := [*filter(None, [self.env.get(name)]), *map(c_quoted, stores)]:
            self.env[name] = os.pathsep.join(listed)

    def moved(self, folder: str) -> Git:
        """The same, run in another folder."""
        git = Git(folder)
        git.env, git.settings, git.deadline = self.env, self.settings, self.deadline
        return git

    def _small(self, ids: list[str], most: int) -> list[str]:
        found, budget = [], MOST_AT_ONCE
        for name, size in self.sizes(ids).items():
            if size <= min(most, budget):
                budget -= size
                found.append(name)
        return found

    def _cat(self, option: str, ids: list[str]) -> bytes:
        return self.run("cat-file", option, feed="".join(f"{bare(each)}\n" for each in ids).encode())

    def _is_an_answer(self, code: int, said: str) -> bool:
        if code < _FATAL:
            return code > 0 and not re.search(_DAMAGED, said)
        if "not a git repository" in said:
            return not git_top(os.path.realpath(self.folder))
        is_quiet = code == _FATAL and not said  # as it dies with `-q`
        return is_quiet or bool(re.search(_NOT_THERE, said)) or not os.path.isdir(self.folder)

    def _failure(self, code: int, said: str) -> str:
        if "safe.directory" in said:
            top = git_top(real := os.path.realpath(self.folder)) or real
            return (
                f"git will not read {top}, as another user owns it. If that is as it should be, run"
                f" `git config --global --add safe.directory {quoted(top)}` by itself, then try again."
            )
        cause = said.rstrip(".") or (f"signal {-code} ended it" if code < 0 else f"it exited with {code}")
        return f"git failed in {self.folder}: {cause}. Mend that, then try again."


def split(output: bytes) -> list[str]:
    """The fields of `-z` output."""
    return output.decode("utf-8", "surrogateescape").split("\0")[:-1]


def joined(fields: Iterable[str]) -> bytes:
    """As `-z` input."""
    return "".join(f"{field}\0" for field in fields).encode("utf-8", "surrogateescape")


def c_quoted(path: str) -> str:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'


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


EACH_COMMIT = ("--stdin", "--no-commit-id", "--root", "-m")
"""With these, `git diff-tree` shows how each commit that it is fed differs from each of its parents."""
