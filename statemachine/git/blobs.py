"""File contents that are kept beside the log, never in it.

Blobs are there to show a reviewer, and to put a breach back. Copies are of working files that are about to be lost,
and phasegate never deletes one.
"""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress

from phasegate.events.event import fingerprint
from phasegate.statemachine import disk
from phasegate.statemachine.git.hashing import algorithm_of, id_of
from phasegate.statemachine.git.run import MOST_AT_ONCE
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import HOME
from phasegate.statemachine.shapes import Json, Manifest, Submission

KEPT = f"{HOME}/kept"
"""The folder of the copies."""
MOST_FILE = 8 * 2**20
_MOST_COPY = 64 * 2**20


class Blobs:
    """Each is named by its content, so keeping one can safely be repeated, or come to nothing."""

    def __init__(self, home: Home, tree: Tree) -> None:
        self._home, self._tree = home, tree

    def keep_files(self, files: Manifest) -> None:
        """Keep these working files under their ids."""
        budget = MOST_AT_ONCE
        for path, blob in files.items():
            if blob and budget > 0 and not self.has(blob):
                content = self._tree.content(path, MOST_FILE + 1)
                budget -= len(content)
                # Only what hashes to the id is kept, as the file may have changed since it was listed.
                for form in (content, content.replace(b"\r\n", b"\n")):
                    if len(form) <= MOST_FILE and is_content_of(blob, form):
                        self._put(blob, form)
                        break

    def keep(self, contents: dict[str, bytes]) -> None:
        for blob, content in contents.items():
            self._put(blob, content)

    def keep_from_git(self, ids: list[str]) -> None:
        self.keep(self._from_git(ids, MOST_AT_ONCE))

    def has(self, blob: str) -> bool:
        """If so, `gc` leaves it for a while, as the caller is about to rely on it."""
        with suppress(OSError):
            os.utime(self._path(blob))
            return True
        return os.path.exists(self._path(blob))

    def fetch(self, ids: list[str]) -> dict[str, bytes]:
        """Those of these contents that can be had, are not huge, and hash to their ids."""
        kept = {blob: disk.read(self._path(blob), MOST_FILE + 1) for blob in ids}
        found = {blob: data for blob, data in kept.items() if data is not None and is_content_of(blob, data)}
        return found | self._from_git([blob for blob in kept if blob not in found], MOST_FILE)

    def whole(self, blob: str) -> bytes | None:
        """As `fetch`, of whatever size."""
        kept = disk.read(self._path(blob))
        is_sound = kept is not None and is_content_of(blob, kept)
        return kept if is_sound else self._from_git([blob], MOST_AT_ONCE).get(blob)

    def _from_git(self, ids: list[str], most: int) -> dict[str, bytes]:
        return self._tree.objects.contents(ids, most) if self._tree.top else {}

    def _put(self, blob: str, content: bytes) -> None:
        self._home.make()
        os.makedirs(self._path(""), mode=0o700, exist_ok=True)
        disk.write(self._path(blob), content)

    def _path(self, blob: str) -> str:
        return os.path.join(self._home.folder, "blobs", bare(blob))


def is_content_of(blob: str, content: bytes) -> bool:
    return id_of(content, algorithm_of(bare(blob))) == bare(blob)


def named_in(submission: Json | Submission) -> list[str]:
    unchanged = submission["unchanged"]["files"] if "unchanged" in submission else {}
    ends = (*submission["manifest"].values(), *submission["before"].values(), *unchanged.values())
    return [*filter(None, ends), *(blob for each in submission.get("history", {}).values() for blob in each)]


def folder_for_copies(files: Manifest) -> str:
    """Named for the day and the content, so that a second attempt makes no second copy."""
    return f"{KEPT}/{time.strftime('%Y-%m-%d')}-{fingerprint(files)[:8]}"


def keep_copies(home: Home, tree: Tree, places: dict[str, str]) -> set[str]:
    """Copy each working file, byte for byte, to its place. Returns those that now have a copy."""
    done, budget, deadline = set(), MOST_AT_ONCE, tree.git.deadline
    for path, to in places.items():
        try:
            status = os.lstat(home.path(path))
            is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
            late = deadline and time.monotonic() > deadline
            if is_file and status.st_size <= min(_MOST_COPY, budget) and not late:
                budget -= status.st_size
                store_copy(home, to, tree.content(path), status.st_mode)
                done.add(path)
        except OSError:
            continue
    return done


def store_copy(home: Home, to: str, content: bytes, mode: int, durable: bool = False) -> None:
    """Of a link, the copy is a file that names its target."""
    if disk.read(home.path(to)) != content:
        home.make()
        os.makedirs(home.path(KEPT), mode=0o700, exist_ok=True)
        disk.write(home.path(to), content, durable)
        os.chmod(home.path(to), stat.S_IMODE(mode) & 0o755 | 0o600)
