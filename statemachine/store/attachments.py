"""Texts that go with an event, for a reviewer. They stay out of the log, since its records get committed."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING

from phasegate.events.event import Event, fingerprint
from phasegate.statemachine import disk
from phasegate.statemachine.home import Home
from phasegate.statemachine.shapes import Run, State, Submission

if TYPE_CHECKING:
    from phasegate.events.postgres.store import PostgresStore

MOST_FILES = 200
MOST_BYTES = 2**16


def key_of(event: Event | Run | Submission) -> str:
    return f"attached-{fingerprint([event['seq'], event['time']])[:32]}"


def keys_in(state: State) -> list[str]:
    checkpoints = state["checkpoints"].values()
    runs = [key_of(run) for each in checkpoints for runs in each["runs"].values() for run in runs]
    return [*runs, *(key_of(each["submission"]) for each in checkpoints if each["submission"])]


def keep(home: Home, remote: PostgresStore | None, key: str, text: str) -> None:
    """The first text under a key stays."""
    folder, content = folder_of(home), text.encode(errors="backslashreplace")[:MOST_BYTES]
    if not text or os.path.exists(path := os.path.join(folder, key)):
        return
    home.make()
    os.makedirs(folder, mode=0o700, exist_ok=True)
    disk.write(path, content)
    paths = [os.path.join(folder, name) for name in os.listdir(folder)]
    for old in sorted(paths, key=lambda each: disk.changed_at(each) or 0)[:-MOST_FILES]:
        disk.remove(old)
    if remote:
        remote.put_blobs({key: content})


def read(home: Home | None, remote: PostgresStore | None, keys: list[str]) -> dict[str, bytes]:
    """From the working tree if it is at hand, and otherwise from the server."""
    found = {}
    if home:
        for key in keys:
            with contextlib.suppress(OSError):
                if content := disk.read(os.path.join(folder_of(home), key)):
                    found[key] = content
    elif remote and keys:
        found = remote.get_blobs(keys)
    return {key: content[:MOST_BYTES] for key, content in found.items()}


def folder_of(home: Home) -> str:
    return home.cache.path("attached")
