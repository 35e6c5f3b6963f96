"""Removing the contents and attachments that nothing needs any more, from a working tree or from a server.

No verdict rests on them. Whoever is about to name one in an event keeps it again first, which makes it young, and
nothing young is removed. So no lock is needed beside a running agent.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from phasegate.events.errors import Error, UnreachableError
from phasegate.events.event import encode, parse
from phasegate.statemachine import disk
from phasegate.statemachine.home import Home
from phasegate.statemachine.project import DistantLog, Log, Project
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import STATELESS
from phasegate.statemachine.store import attachments, journal
from phasegate.statemachine.teams.logs import InTrees, Logs

YOUNG_SECONDS = 3600
Drafts = Callable[[str], object]
"""Gives what the reviewer has typed about a log and not yet sent."""

_ID = "[0-9a-f]{40}(?:[0-9a-f]{24})?"
_KINDS = {
    "content": _ID,
    "attachment": "attached-[0-9a-f]{32}",
    "note": r"seen-[0-9a-f]{32}\.json",
    "scrap": f".*{re.escape(disk.SCRATCH_SUFFIX)}",
}
"""By name. A file or a row that has any other name is not ours to remove."""
_LEAVING = ".leaving"


def prune(logs: Logs | Project, before: datetime, drafts: Drafts, dry_run: bool) -> Json:
    """Of all that was last used `before` then, remove what is not needed. A log that cannot be read keeps it all."""
    cutoff = min(before.timestamp(), time.time() - YOUNG_SECONDS)
    if isinstance(logs, Project):
        return {"pruned": [_in_tree(logs, cutoff, drafts, dry_run)], "skipped": []}
    pruned, skipped = [], []
    if isinstance(logs, InTrees):
        for project in logs.every():
            try:
                pruned.append(_in_tree(project, cutoff, drafts, dry_run))
            except Error as error:
                skipped.append({"tree": project.root, "why": str(error)})
    else:
        before = datetime.fromtimestamp(cutoff, UTC)
        for log in logs.server.logs_with_old_blobs(before):
            try:
                pruned.append(_on_server(DistantLog(logs.server, log), before, drafts, dry_run))
            except UnreachableError:
                raise
            except Error as error:
                skipped.append({"log": log, "why": str(error)})
    return {"pruned": pruned, "skipped": skipped}


def _on_server(log: DistantLog, before: datetime, drafts: Drafts, dry_run: bool) -> Json:
    store, needed = log.journal.remote, _needed(log, log.state(), drafts)
    old = {name: size for name, size in store.old_blobs(before).items() if _kind(name) and name not in needed}
    removed = old if dry_run else store.remove_blobs(list(old), before)
    return {"log": log.id, "removed": _listed(removed.items())}


def _in_tree(project: Project, cutoff: float, drafts: Drafts, dry_run: bool) -> Json:
    home, state = project.home, project.state()
    if not state["log"]:  # with the log gone, nobody can tell what is needed
        return {"tree": project.root, "removed": []}
    folders = [os.path.join(home.folder, "blobs"), home.cache.folder, attachments.folder_of(home)]
    for path in _files(*folders):
        if path.endswith(_LEAVING) and not dry_run:  # an earlier run was killed
            _put_back(path.removesuffix(_LEAVING))
    needed = _needed(project, state, drafts) | _needed_by_notes(home, state)
    removed = []
    for path in _files(*folders):
        name = os.path.basename(path)
        if _kind(name) and name not in needed and (size := _remove(path, cutoff, dry_run)) is not None:
            removed.append((name, size))
    return {"tree": project.root, "removed": _listed(removed)}


def _needed(log: Log, state: State, drafts: Drafts) -> set[str]:
    """Whatever looks like an id in the state, or in any round of those sessions, so that no new key can be missed."""
    needed = _ids(encode([state, drafts(state["log"] or "")])) | set(attachments.keys_in(state))
    sessions, last = _sessions(state), state["head"]["seq"]
    after = min(sessions.values(), default=last + 1) - 1
    for line in journal.read(log.journal.store, state, after, last, STATELESS):
        if (event := parse(line))["session"] in sessions:
            needed |= {*_ids(line), attachments.key_of(event)}
    return needed


def _needed_by_notes(home: Home, state: State) -> set[str]:
    """The notes of calls in progress and of what a reviewer was shown, and whatever they name."""
    shown = [
        path
        for path in _files(home.cache.folder)
        if _kind(name := os.path.basename(path)) == "note" and _is_live(home.cache.get(name), state)
    ]
    needed = set()
    for path in [*shown, *_files(home.local.path("calls"))]:
        needed |= {os.path.basename(path), *_ids((disk.read(path) or b"").decode(errors="replace"))}
    return needed


def _is_live(seen: object, state: State) -> bool:
    """Of a note of what a reviewer was shown. One that names no session may be of any."""
    session = seen.get("session") if isinstance(seen, dict) else None
    if isinstance(session, str):
        return session in _sessions(state)
    return bool(state["session"] or state["shelf"])


def _sessions(state: State) -> dict[str, int]:
    """Where each begins that is open, may be opened again, or has just ended."""
    sessions = [state["session"], state["previous"], *(each["session"] for each in state["shelf"].values())]
    return {each["id"]: each["seq"] for each in sessions if each}


def _ids(text: str) -> set[str]:
    return set(re.findall(rf"\b{_ID}\b", text))


def _kind(name: str) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name)), None)


def _listed(sizes: Iterable[tuple[str, int]]) -> list[Json]:
    return [{"name": name, "kind": _kind(name), "bytes": size} for name, size in sorted(sizes)]


def _files(*folders: str) -> Iterator[str]:
    for folder in filter(os.path.isdir, folders):
        yield from [each.path for each in os.scandir(folder) if each.is_file(follow_symlinks=False)]


def _remove(path: str, cutoff: float, dry_run: bool) -> int | None:
    """Its size, if it is old. It moves before the last look, so whoever keeps it meanwhile is seen or writes anew."""
    with suppress(FileNotFoundError):
        if (status := os.stat(path)).st_mtime >= cutoff:
            return None
        if not dry_run:
            os.rename(path, path + _LEAVING)
            if os.stat(path + _LEAVING).st_mtime >= cutoff:
                _put_back(path)
                return None
            os.remove(path + _LEAVING)
        return status.st_size
    return None


def _put_back(path: str) -> None:
    """As a young one, in case it takes the place of one that has been written meanwhile."""
    with suppress(FileNotFoundError):
        os.utime(path + _LEAVING)
        disk.replace(path + _LEAVING, path)
