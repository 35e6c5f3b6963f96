"""Earlier work as plain text of bounded length, for where there is no review screen."""

from __future__ import annotations

from collections.abc import Iterator

from statemachine.model.earlier import Earlier
from statemachine.model.shapes import Manifest
from statemachine.wording.reviews import earlier_text
from statemachine.wording.text import counted, one_line, visible

MOST_LINES = 60
MOST_CHARACTERS = 3000


def excerpt(earlier: Earlier, contents: dict[str, bytes], is_waiting: bool) -> str:
    lines = list(_lines(earlier.files, contents))
    kept, room = [], MOST_CHARACTERS
    for line in lines[:MOST_LINES]:
        if room > 0:
            kept.append(line if len(line) <= room else f"{line[:room]}…")
            room -= len(line)
    if kept != lines:
        where = (
            f"Run `phasegate approve {earlier.name}` to see the rest"
            if is_waiting
            else "The rest is in the files"
        )
        kept.append(f"Cut short, of {counted(len(lines), 'line')}. {where}.")
    return "\n".join([earlier_text(earlier), *kept])


def _lines(files: Manifest, contents: dict[str, bytes]) -> Iterator[str]:
    """Each line of a file has a bar before it, so that none can pass for our own words."""
    for path, blob in files.items():
        data = contents.get(blob or "")
        if data is None or b"\0" in data[:8000]:
            yield f"── {one_line(path)} (cannot be shown as text)"
            continue
        yield f"── {one_line(path)}{'' if data else ' (empty)'}"
        text = data.decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n").removesuffix("\n")
        yield from (f"│ {line}" for line in visible(text).split("\n") if data)
