"""File contents kept beside the log, never in it: to show a reviewer, and to put a breach back."""

from __future__ import annotations

import hashlib
import os

from statemachine.worktree import disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.journal.journal import Project
    from statemachine.model.shapes import Json, Manifest, Submission

MOST_FILE = 8 * 2**20
MOST_AT_ONCE = 256 * 2**20


def is_content_of(blob: str, content: bytes) -> bool:
    algorithm = "sha1" if len(blob) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0" % len(content) + content).hexdigest() == blob


def named_in(submission: Json | Submission) -> list[str]:
    return [blob for blob in (*submission["manifest"].values(), *submission["before"].values()) if blob]


def keep_files(project: Project, files: Manifest) -> None:
    """Keep these working files under their ids."""
    budget = MOST_AT_ONCE
    for path, blob in files.items():
        if blob and budget > 0 and not os.path.exists(_path(project, blob)):
            content = project.tree.content(path, MOST_FILE + 1)
            budget -= len(content)
            # Only what hashes to the id is kept, as the file may have changed since it was listed.
            for form in (content, content.replace(b"\r\n", b"\n")):
                if len(form) <= MOST_FILE and is_content_of(blob, form):
                    _put(project, blob, form)
                    break


def keep_from_git(project: Project, ids: list[str]) -> None:
    for blob, content in _from_git(project, ids, MOST_AT_ONCE).items():
        _put(project, blob, content)


def is_kept(project: Project, blob: str) -> bool:
    return os.path.exists(_path(project, blob))


def fetch(project: Project, ids: list[str]) -> dict[str, bytes]:
    """Those of these contents that can be had, are not huge, and hash to their ids."""
    if not project.has_files and project.remote:
        return {
            blob: data for blob, data in project.remote.get_blobs(ids).items() if is_content_of(blob, data)
        }
    kept = {blob: disk.read(_path(project, blob), MOST_FILE + 1) for blob in ids}
    found = {blob: data for blob, data in kept.items() if data is not None and is_content_of(blob, data)}
    return found | _from_git(project, [blob for blob in kept if blob not in found], MOST_FILE)


def _from_git(project: Project, ids: list[str], most: int) -> dict[str, bytes]:
    if not ids or not project.tree.top:
        return {}
    git, small, budget = project.tree.git, [], MOST_AT_ONCE
    for line in (
        git.run("cat-file", "--batch-check", feed="\n".join([*ids, ""]).encode()).decode().splitlines()
    ):
        blob, kind, *size = line.split()
        if kind == "blob" and int(size[0]) <= min(most, budget):
            budget -= int(size[0])
            small.append(blob)
    return git.contents(small)


def _put(project: Project, blob: str, content: bytes) -> None:
    project.make_home()
    os.makedirs(os.path.join(project.home, "blobs"), mode=0o700, exist_ok=True)
    disk.write(_path(project, blob), content)


def _path(project: Project, blob: str) -> str:
    return os.path.join(project.home, "blobs", blob)
