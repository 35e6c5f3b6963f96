"""The `apply_patch` format, which several hosts share: the files that a patch changes, and what they become."""

from __future__ import annotations

import re
from collections.abc import Callable

from phasegate.hooks.changes import Change
from phasegate.statemachine import disk, system

# The `apply_patch` format, which several hosts share: the files that a patch changes, and what they become.

_HEADER = r"[\s\ufeff]*+\*\*\* (Add File|Update File|Delete File|Move to):[\s\ufeff]*+(.*[^\s\ufeff])"
_LOOSENINGS: tuple[Callable[[str], str], ...] = (str, str.rstrip, str.strip)


class Patched(Change):
    """A file as some hunks leave it. `base` is what they are applied to."""

    def __init__(self, path: str, base: Change, lines: list[str]) -> None:
        super().__init__(path)
        self._base, self._lines = base, lines

    def content(self) -> bytes | None:
        if (before := self._base.content()) is None:
            return None
        end = "\r\n" if b"\r\n" in before else "\n"
        text = before.decode("utf-8", "surrogateescape")
        lines = _applied(text.removesuffix(end).split(end) if text else [], self._lines)
        if lines is None:
            return None
        return "".join(line + end for line in lines).encode(errors="surrogateescape")


def changes_in(text: str, cwd: str) -> list[Change]:
    """Hosts differ in what they forgive, so whatever one of them might take for a file's header is one."""
    lines, finer = text.replace("\r\n", "\n").removesuffix("\n").split("\n"), text.splitlines()
    if lines == finer:
        return _changes(lines, cwd)
    # One host ends a line at a lone carriage return and another does not, so the contents cannot be told.
    paths = (change.path for each in (lines, finer) for change in _changes(each, cwd))
    return list(map(Change, dict.fromkeys(paths)))


def _changes(lines: list[str], cwd: str) -> list[Change]:
    found: dict[str, Change] = {}
    body: list[str] = []
    updated: tuple[str, Change] | None = None
    added: list[tuple[Change, list[str]]] = []
    for line in lines:
        header = "***" in line and re.match(_HEADER, line, re.S)
        if not header or "\0" in line or (updated and _is_context(line, body, updated[0])):
            body.append(line)
            continue
        verb, path = header[1], system.located(header[2], cwd)
        if verb == "Move to":
            if updated:
                found[updated[0]] = Change(updated[0], deletes=True)
            found[path] = Patched(path, updated[1], body) if updated else Change(path)
            continue
        body, updated = [], None
        if verb == "Update File":
            updated = path, found.get(path) or Change(path, copy_of=path)
            found[path] = Patched(path, updated[1], body)
        else:
            found[path] = Change(path, deletes=verb == "Delete File")
            if verb == "Add File":
                added.append((found[path], body))
    for change, own in added:
        change.edits = [(None, "".join(f"{line[1:]}\n" for line in own if line[:1] == "+"), False)]
    return list(found.values())


def _is_context(line: str, body: list[str], path: str) -> bool:
    """Whether it is in a hunk, and only quotes the file that is being updated, which tells of this format."""
    if not (body and body[-1].startswith(("@@", " ", "+", "-"))) or "*** End" in body[-1]:
        return False
    return line[0] == " " and line.strip().encode(errors="replace") in (disk.read(path) or b"")


def _applied(lines: list[str], body: list[str]) -> list[str] | None:
    """None if a hunk does not fit. The host may still place it, by looser rules than ours."""
    done: list[str] = []
    tail: list[str] = []
    at = searched = 0
    for anchor, hunk, is_last in _hunks(body):
        if anchor:
            if (line := _place(lines, [anchor], searched)) is None:
                return None
            searched = line + 1
        old, new = ([each[1:] for each in hunk if each[:1] != sign] for sign in "+-")
        if not old:
            tail += new
            continue
        start = _place(lines, old, max(searched, len(lines) - len(old)) if is_last else searched)
        if start is None:
            return None
        done += [*lines[at:start], *new]
        at = searched = start + len(old)
    return [*done, *lines[at:], *tail]


def _hunks(body: list[str]) -> list[tuple[str, list[str], bool]]:
    """Each has a line to look for first, its own lines, and whether it ends the file."""
    hunks: list[tuple[str, list[str], bool]] = [("", [], False)]
    for line in body:
        if line.startswith("@@"):
            hunks.append((line[2:].strip(), [], False))
        elif line.rstrip() == "*** End of File":
            hunks[-1] = *hunks[-1][:2], True
        elif line.strip() == "*** End Patch":
            break
        else:
            hunks[-1][1].append(line)
    for _, lines, _ in hunks:
        while lines[-1:] == [""]:
            lines.pop()
    return hunks


def _place(lines: list[str], wanted: list[str], start: int) -> int | None:
    for loosen in _LOOSENINGS:
        text = "".join(f"\n{loosen(line)}" for line in lines[start:])
        found = f"{text}\n".find("".join(f"\n{loosen(line)}" for line in wanted) + "\n")
        if found >= 0:
            return start + text.count("\n", 0, found)
    return None
