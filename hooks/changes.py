"""A change to one file that a tool call is about to make."""

from __future__ import annotations

import json
import os
import re

from phasegate.statemachine import disk

Edit = tuple[str | None, str, bool]
"""Old text (None for the whole file), new text, and whether every occurrence is replaced."""

_MOST_FILES = 20_000
"""How many files of a folder are judged beforehand. Breach detection sees to the rest."""


class Change:
    def __init__(
        self,
        path: str,
        deletes: bool = False,
        follows: bool = True,
        edits: list[Edit] | None = None,
        copy_of: str | None = None,
    ) -> None:
        self.path = path  # absolute, but as spelled
        self.deletes = deletes
        self.follows = follows and not deletes  # whether a link at `path` is written through
        # What the file will hold, where one of these tells:
        self.edits = edits
        self.copy_of = copy_of
        self.executable: bool | None = None  # set by a `chmod` alone

    def spellings(self, resolved_folders: dict[str, str]) -> set[str]:
        """The path as spelled, and with links resolved."""
        folder, name = os.path.split(self.path)
        if folder not in resolved_folders:
            resolved_folders[folder] = os.path.realpath(folder)
        beside = os.path.normpath(os.path.join(resolved_folders[folder], name))
        through = os.path.realpath(beside) if self.follows and os.path.islink(beside) else beside
        return {os.path.normpath(self.path), beside, through}

    def content(self) -> bytes | None:
        """What the file will hold, or None if that is not known."""
        if self.copy_of:
            return disk.read(self.copy_of) if os.path.isfile(self.copy_of) else None
        if self.edits is None:
            return None
        content = disk.read(self.path) or b""
        for old, new, everywhere in self.edits:
            text = new.encode("utf-8", "surrogateescape")
            if not old:
                content = text
                continue
            found = old.encode("utf-8", "surrogateescape")
            if found not in content and b"\r\n" in content:  # hosts match whatever the line ends
                found, text = found.replace(b"\n", b"\r\n"), text.replace(b"\n", b"\r\n")
            if found not in content:  # the host may still find it, by looser rules than ours
                return None
            content = content.replace(found, text, -1 if everywhere else 1)
        return content


def files_in(folder: str) -> list[str]:
    """The files below a folder, shallowest first, but for git's own and for caches."""
    found: list[str] = []
    folders = [folder]
    for each in folders:
        try:
            with os.scandir(each) as entries:
                for entry in entries:
                    if entry.name not in (".git", *disk.CACHE_FOLDERS):
                        (folders if entry.is_dir(follow_symlinks=False) else found).append(entry.path)
        except OSError:
            continue
        if len(found) + len(folders) > _MOST_FILES:
            break
    return found[:_MOST_FILES]


def removals(path: str, with_contents: bool = True) -> list[Change]:
    """What removing a path removes."""
    if os.path.isdir(path) and not os.path.islink(path):
        return [Change(each, deletes=True) for each in files_in(path)] if with_contents else []
    return [Change(path, deletes=True)] if os.path.lexists(path) else []


class CellEdit(Change):
    """One cell of a Jupyter notebook is replaced, inserted or deleted.

    `cell` is an id, or `cell-N` for the Nth. A new cell goes after it or, with none, first.
    """

    def __init__(self, path: str, mode: str, cell: str, source: str, kind: str) -> None:
        super().__init__(path)
        self._mode, self._cell, self._source, self._kind = mode, cell, source, kind

    def content(self) -> bytes | None:
        try:
            notebook = json.loads(disk.read(self.path) or b"")
            self._apply(notebook["cells"], has_ids=notebook.get("nbformat_minor", 0) >= 5)
            return json.dumps(notebook, indent=1, ensure_ascii=False).encode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None  # the host refuses it, or knows better

    def _apply(self, cells: list[dict[str, object]], has_ids: bool) -> None:
        ids, numbered = [each.get("id") for each in cells], re.fullmatch(r"cell-(\d+)", self._cell)
        if self._mode == "insert" and not self._cell:
            at = -1
        else:
            at = int(numbered[1]) if numbered and self._cell not in ids else ids.index(self._cell)
        if self._mode == "delete":
            del cells[at]
            return
        if self._mode == "insert":
            at += 1
            cells.insert(at, {"cell_type": "code", **({"id": "new-cell"} if has_ids else {}), "metadata": {}})
        cells[at] |= {"source": self._source, "cell_type": self._kind or cells[at]["cell_type"]}
        if cells[at]["cell_type"] == "code":
            cells[at] |= {"execution_count": None, "outputs": []}
