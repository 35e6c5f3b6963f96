"""Earlier work as plain text of bounded length, for where there is no review screen."""

from __future__ import annotations

from collections.abc import Iterator

from events.errors import Error
from statemachine.facts import content, earlier
from statemachine.journal.journal import Project
from statemachine.journal.transaction import Turn
from statemachine.model.shapes import Manifest, State
from statemachine.wording.text import counted, one_line, visible
from statemachine.worktree import blobs

MOST_LINES = 60
MOST_CHARACTERS = 3000


def excerpt(project: Project, state: State, name: str) -> str | None:
    """What to say of a submission that has nothing new, with the files that it rests on."""
    found = earlier.recorded(state, name)
    try:
        if not found or found.count is None:
            found = _unrecorded(Turn(project, state), name) or found
        lines = list(_lines(project, found.files)) if found else []
    except (Error, OSError):  # the news must get through, with or without the text
        lines = []
    if not found:
        return None
    kept, room = [], MOST_CHARACTERS
    for line in lines[:MOST_LINES]:
        if room > 0:
            kept.append(line if len(line) <= room else f"{line[:room]}…")
            room -= len(line)
    if kept != lines:
        is_waiting = state["checkpoints"][name]["status"] == "pending_review"
        where = (
            f"Run `phasegate approve {name}` to see the rest" if is_waiting else "The rest is in the files"
        )
        kept.append(f"Cut short, of {counted(len(lines), 'line')}. {where}.")
    return "\n".join([str(found), *kept])


def _unrecorded(turn: Turn, name: str) -> earlier.Earlier | None:
    """An older version listed no unchanged files. Those in the tree stand in, unless edited since."""
    fixed = turn.state["checkpoints"][name]["submission"]
    found = content.earlier_work(turn, name, fixed["manifest"], fixed["before"]) if fixed else None
    return None if found and turn.project.has_files and content.drift(turn, name) else found


def _lines(project: Project, files: Manifest) -> Iterator[str]:
    """Each line of a file has a bar before it, so that none can pass for our own words."""
    contents = blobs.fetch(project, [blob for blob in files.values() if blob])
    for path, blob in files.items():
        data = contents.get(blob or "")
        if data is None or b"\0" in data[:8000]:
            yield f"── {one_line(path)} (cannot be shown as text)"
            continue
        yield f"── {one_line(path)}{'' if data else ' (empty)'}"
        text = data.decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n").removesuffix("\n")
        yield from (f"│ {line}" for line in visible(text).split("\n") if data)
