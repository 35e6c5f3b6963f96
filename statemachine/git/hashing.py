"""The ids that `git add` would give to working files, reading as few of them as can be.

An id comes from the index where git calls the file clean, from our cache while the file's size and times stand, and
otherwise from reading it. git goes by whole seconds, so it can miss an edit that came while it was at work, or one
to a file whose time was set by hand, as in a copied tree. So we read a small file, or one whose time was set, once,
and remember that the index was right.
"""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable
from functools import cached_property

from phasegate.events.event import fingerprint
from phasegate.statemachine import disk, system
from phasegate.statemachine.disk import Cache
from phasegate.statemachine.git import index
from phasegate.statemachine.git.index import Entry, Index
from phasegate.statemachine.git.run import Git, OutOfTimeError, c_quoted, joined
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.text import listed

Files = dict[str, os.stat_result]

LARGE = 2**20
_HUGE = 8 * LARGE
_MOST_IN_A_HOOK = 512 * 2**20
_WORTH_KEEPING, _OPENING = 2**18, 2**12
"""Less than this is read faster than it is looked up, where opening a file counts as so many bytes."""
_KNOWN, _MOST_KNOWN = "digests.json", 20_000
_CONFIRMED, _MOST_CONFIRMED = "confirmed.json", 500_000
_UNREAD = "unread.json"
_ATTRIBUTES = ("text", "eol", "crlf", "filter", "ident", "working-tree-encoding")
_SECOND = 10**9


class Hasher:
    """`git` is at the top of the working tree, and None outside git. Paths are from `top`."""

    def __init__(self, top: str, git: Git | None, cache: Cache) -> None:
        self._top, self._git, self._cache = top, git, cache
        self._began = time.time_ns()

    def ids(self, files: Files, entries: dict[str, Entry]) -> dict[str, str]:
        clean = {path: entry.blob for path, entry in entries.items() if entry.is_clean}
        unsure = {
            path: files[path] for path in clean if files[path].st_size <= LARGE or has_time_set(files[path])
        }
        doubted = set(unconfirmed(unsure, lambda path: clean[path], self._cache))
        found = {path: blob for path, blob in clean.items() if path not in doubted}
        try:
            for path in doubted:  # most hold their blob byte for byte, which needs no git to tell
                if files[path].st_size <= _HUGE and self._has_bytes_of(path, clean[path]):
                    found[path] = clean[path]
            found |= self._cached_or_read({path: files[path] for path in files if path not in found}, entries)
        finally:  # a hook that runs out of time leaves less to the next
            if _is_worth_keeping(unsure):
                self._confirm(
                    {path: files[path] for path in doubted if found.get(path) == clean[path]}, clean
                )
        return found

    def _confirm(self, files: Files, blobs: dict[str, str]) -> None:
        if new := [
            _claim(status, blobs[path]) for path, status in files.items() if self._was_at_rest(path, status)
        ]:
            self._keep(_CONFIRMED, [*(self._cache.get(_CONFIRMED) or ()), *new][-_MOST_CONFIRMED:])

    def _has_bytes_of(self, path: str, blob: str) -> bool:
        deadline = (self._git and self._git.deadline) or LIFETIME.deadline
        if deadline and time.monotonic() > deadline:
            raise OutOfTimeError("Reading the files took too long. Try again, and it goes on from here.")
        return _plain_id(self._path(path), algorithm_of(blob)) == blob

    def _cached_or_read(self, files: Files, entries: dict[str, Entry]) -> dict[str, str]:
        if not _is_worth_keeping(files):
            return self._read(files, entries)
        keys, known = self._keys(files, entries), self._cache.get(_KNOWN) or {}
        found = {path: known[key] for path, key in keys.items() if key in known}
        read = self._read_in_time({path: files[path] for path in files if path not in found}, entries)
        if new := {keys[path]: blob for path, blob in read.items() if self._was_at_rest(path, files[path])}:
            self._keep(_KNOWN, dict([*known.items(), *new.items()][-_MOST_KNOWN:]))
        return found | read

    def _keys(self, files: Files, entries: dict[str, Entry]) -> dict[str, str]:
        """For each file, a digest of all that its id depends on."""
        asked = ("check-attr", "-z", "--stdin", *_ATTRIBUTES)
        values = self._git.names(*asked, feed=joined(files))[2::3] if self._git else []
        keys, many = {}, len(_ATTRIBUTES)
        for at, (path, status) in enumerate(files.items()):
            attributes, held = values[at * many : (at + 1) * many], path in entries and entries[path].blob
            keys[path] = fingerprint([self._path(path), _stamp(status), [self._settings, attributes, held]])[
                :32
            ]
        return keys

    @cached_property
    def _settings(self) -> str | None:
        asked = r"^(core\.(autocrlf|eol)|filter\..*|extensions\.objectformat)$"
        return fingerprint(self._git.line("config", "--get-regexp", asked)) if self._git else None

    def _read_in_time(self, files: Files, entries: dict[str, Entry]) -> dict[str, str]:
        """What one hook could not read, the next does not try. It is left to `take_unread`."""
        names = [path for path, status in files.items() if status.st_size > _HUGE]
        if not (names and LIFETIME.deadline):
            return self._read(files, entries)
        huge, unread = (
            {self._path(path): files[path].st_size for path in names},
            self._cache.get(_UNREAD) or {},
        )
        if sum(huge.values()) <= _MOST_IN_A_HOOK and not huge.items() <= unread.items():
            if self._git:
                self._git.deadline = min(self._git.deadline or LIFETIME.deadline, LIFETIME.deadline)
            try:
                return self._read(files, entries)
            except OutOfTimeError:
                pass
        self._keep(_UNREAD, unread | huge)
        raise OutOfTimeError(
            f"There is too much in {listed(names)} to read in a hook's time. Run `phasegate status`, which reads"
            " it once, then try again. If it does not belong here, remove it or have git ignore it."
        )

    def _read(self, files: Files, entries: dict[str, Entry]) -> dict[str, str]:
        if not (git := self._git):
            return {path: _plain_id(self._path(path)) for path in files}
        found = {}
        # Whether git keeps a file's CRLF depends on what its index holds, which `hash-object` does not ask.
        if held := [path for path in files if path in entries and self._may_have_crlf(path, files[path])]:
            with index.scratch(git) as apart:
                index.put(apart, ((entries[path].mode, entries[path].blob, path) for path in held))
                apart.run("update-index", "--info-only", "-z", "--stdin", feed=joined(held))
                found = Index(apart).blobs
        if rest := [path for path in files if path not in found]:
            feed = os.fsencode("".join(f"{c_quoted(path)}\n" for path in rest))
            ids = git.run("hash-object", "--stdin-paths", feed=feed).decode().split()
            found.update(zip(rest, ids, strict=True))
        return found

    def _may_have_crlf(self, path: str, status: os.stat_result) -> bool:
        return status.st_size > LARGE or b"\r" in (disk.read(self._path(path)) or b"")

    def _was_at_rest(self, path: str, status: os.stat_result) -> bool:
        """Whether any change since it was read will show in its times."""
        try:
            is_same = _stamp(system.status(self._path(path))) == _stamp(status)
        except OSError:
            return False
        return is_same and disk.is_at_rest(status.st_ctime_ns, self._began)

    def _keep(self, name: str, value: object) -> None:
        """Only where git ignores the cache."""
        if os.path.exists(os.path.join(os.path.dirname(self._cache.folder), ".gitignore")):
            self._cache.put(name, value)

    def _path(self, path: str) -> str:
        return os.path.join(self._top, path)


def id_of(content: bytes, algorithm: str = "sha1") -> str:
    return hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest()


def algorithm_of(blob: str) -> str:
    """`blob` has no mode."""
    return "sha1" if len(blob) == 40 else "sha256"


def has_time_set(status: os.stat_result) -> bool:
    """Whether a file's modification time is not that of its last change."""
    return status.st_mtime_ns // _SECOND != status.st_ctime_ns // _SECOND


def unconfirmed(files: Files, blob_of: Callable[[str], str], cache: Cache) -> list[str]:
    """Of tracked files, those that we have not yet found to be their blob in the index."""
    if not (_is_worth_keeping(files) and (known := set(cache.get(_CONFIRMED) or ()))):
        return list(files)
    return [path for path, status in files.items() if _claim(status, blob_of(path)) not in known]


def take_unread(cache: Cache) -> list[str]:
    """The files that hooks had no time for, if there is time now."""
    if LIFETIME.deadline or not (unread := cache.get(_UNREAD)):
        return []
    disk.remove(cache.path(_UNREAD))
    return list(unread)


def _claim(status: os.stat_result, blob: str) -> str:
    """That a file is this blob, for as long as its change time stands. No program can set that time."""
    return f"{status.st_ino} {status.st_ctime_ns} {blob[:16]}"


def _is_worth_keeping(files: Files) -> bool:
    return sum(status.st_size + _OPENING for status in files.values()) >= _WORTH_KEEPING


def _plain_id(path: str, algorithm: str = "sha1") -> str:
    """With no filter or conversion."""
    with open(path, "rb", buffering=0) as file:
        digest = hashlib.new(algorithm, b"blob %d\0" % os.fstat(file.fileno()).st_size)
        while chunk := file.read(2**16):
            digest.update(chunk)
        return digest.hexdigest()


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
