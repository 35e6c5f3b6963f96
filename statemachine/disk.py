"""Paths, and small files that are written whole or not at all."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from phasegate.events.event import encode, new_id
from phasegate.statemachine import system

if TYPE_CHECKING:
    from typing import Any

SCRATCH_SUFFIX = ".phasegate-tmp"
CACHE_FOLDERS = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", ".venv", "node_modules"),
)
"""What tools leave behind. While untracked it counts as ignored, with or without an ignore rule."""
_SECOND = 10**9
_ONCE_CACHED = ("ignores.json", "installed.json", "published.json", "session-file.json", "workflow.json")


def read(path: str, most: int = -1) -> bytes | None:
    try:
        with system.patiently(lambda: open(path, "rb")) as file:
            return file.read(most)
    except (FileNotFoundError, NotADirectoryError):
        return None


def write(path: str, content: bytes | Iterable[bytes], durable: bool = False) -> None:
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    scratch = f"{path}.{os.urandom(4).hex()}{SCRATCH_SUFFIX}"
    try:
        with open(scratch, "xb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            if durable:
                file.flush()
                system.flush(file.fileno())
        if os.path.exists(path):
            os.chmod(scratch, os.stat(path).st_mode)
        replace(scratch, path)
    finally:
        remove(scratch)


def replace(new: str, old: str) -> None:
    system.patiently(lambda: os.replace(new, old))


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        system.patiently(lambda: os.remove(path))


def changed_at(path: str) -> float | None:
    """When a file last changed, by a clock that `touch` cannot set back."""
    try:
        return system.status(path).st_ctime
    except OSError:
        return None


def is_at_rest(changed: int, now: int) -> bool:
    """Whether a file's next change will show in its change time, however coarse the file system's clock. In ns."""
    return changed + (_SECOND // 50 if changed % _SECOND else 2 * _SECOND) < now


def holds(folder: str, name: str) -> bool:
    return os.path.lexists(os.path.join(folder, name))


def upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def relative(path: str, root: str, flavour: ModuleType = os.path) -> str | None:
    """An absolute path as patterns see it: from the root, with slashes. None if it lies outside."""
    path, root = (_plain(system.as_stored(each), flavour) for each in (path, root))
    prefix = root.rstrip(flavour.sep) + flavour.sep
    if not flavour.normcase(path + flavour.sep).startswith(flavour.normcase(prefix)):
        return None
    segments: list[str] = path[len(prefix) :].split(flavour.sep)
    if flavour.sep == "\\":  # Windows opens the same file for `a.lp`, `a.lp. ` and `a.lp::$DATA`
        segments = [segment.partition(":")[0].rstrip(". ") for segment in segments]
    return "/".join(segments)


def is_in(path: str, folder: str) -> bool:
    """Whether an absolute path is this folder, or lies below it."""
    return relative(path, folder) is not None


def way_to(path: str, start: str) -> str:
    """As `os.path.relpath`, with slashes. Between two drives there is none, so it is the path itself."""
    try:
        return system.slashed(os.path.relpath(path, start))
    except ValueError:
        return system.slashed(path)


class Cache:
    """Small JSON values in a folder. A lost one costs only time."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def get(self, name: str) -> Any:
        try:
            return json.loads(read(self.path(name)) or b"null")
        except (OSError, ValueError):
            return None

    def put(self, name: str, value: Any) -> None:
        with contextlib.suppress(OSError):
            write(self.path(name), encode(value).encode())

    @contextlib.contextmanager
    def noting(self, name: str, value: Any = True) -> Iterator[None]:
        """The note outlasts the work only if the process is ended halfway."""
        self.put(name, value)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                os.remove(self.path(name))


class LocalState(Cache):
    """What a working tree must remember that is not in its log. Gates and `uninstall` depend on it."""

    def take_from(self, cache: Cache) -> None:
        """Version 0.1 kept these in the cache. They arrive all at once, as other hooks may be looking."""
        arriving = f"{self.folder}.{new_id()}"
        try:
            os.mkdir(arriving)
            for name in _ONCE_CACHED:
                if (content := read(cache.path(name))) is not None:
                    write(os.path.join(arriving, name), content)
            os.rename(arriving, self.folder)
        except OSError:  # another process was first, or nothing can be written here
            shutil.rmtree(arriving, ignore_errors=True)


def _plain(path: str, flavour: ModuleType) -> str:
    path = str(flavour.normpath(path))
    if flavour.sep == "\\":
        return path.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
    return "/" + path.lstrip("/")


def stamp(path: str | None) -> str | None:
    """Names a file as it now is."""
    status = system.status(path, follow=True) if path and os.path.exists(path) else None
    return path and f"{status and status.st_ino}:{status and status.st_ctime_ns} {path}"


def is_as_stamped(earlier: str) -> bool:
    """Whether the file that a stamp names is still as it was."""
    return earlier == stamp(str(earlier).partition(" ")[2])
