"""Small files, written whole or not at all."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

SCRATCH_SUFFIX = ".phasegate-tmp"


def read(path: str, most: int = -1) -> bytes | None:
    try:
        with open(path, "rb") as file:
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
                os.fsync(file.fileno())
        if os.path.exists(path):
            os.chmod(scratch, os.stat(path).st_mode)
        os.replace(scratch, path)
    finally:
        remove(scratch)


def remove(path: str) -> None:
    try:
        os.remove(path)
    except FileNotFoundError:
        pass


def changed_at(path: str) -> float | None:
    """When a file last changed, by a clock that `touch` cannot set back."""
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return None
