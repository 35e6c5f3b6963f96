"""The files of the submission on screen: their list, and each one's body when it is wanted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from markupsafe import Markup

from phasegate.events.errors import Error
from phasegate.events.event import fingerprint
from phasegate.review import answers, drafts
from phasegate.review.code import Span
from phasegate.review.markup import data_url, file_html, file_id, is_document, is_picture
from phasegate.review.sheet import ReviewSheet
from phasegate.statemachine.git.diffs import FileDiff, lines_of
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.text import one_line

DRAWN_FILES = 8
DRAWN_LINES = 100
"""So much is in the page as it opens, and the first file however long. The others load as they come near."""
_SCRIPTED = ("id", "path", "label", "kind", "old", "new", "version")


class Display(NamedTuple):
    """How a file is to be shown."""

    form: str = ""  # rendered or source, if not as is usual for it
    opened: Sequence[Span] = ()


class Row(NamedTuple):
    """What heads a file, whether or not its body is drawn."""

    id: str
    path: str
    label: str
    kind: str
    old: str | None
    new: str | None
    version: str  # a viewed mark lasts as long as this
    renamed_from: str | None
    mode: str | None
    folded_as: str | None
    is_outside: bool
    is_viewed: bool
    has_forms: bool
    can_leave_out: bool


class Files:
    """A file is asked for by its id, never by a path."""

    def __init__(self, sheet: ReviewSheet, reviewer: str) -> None:
        self.sheet, self._reviewer = sheet, reviewer
        self.scope = drafts.scope_of(sheet.log, sheet.state, sheet.name)
        self.paths = {file_id(path): path for path in sheet.listing}

    @cached_property
    def drafts(self) -> Json:
        return drafts.peek(self.scope)

    @cached_property
    def places(self) -> Json:
        return answers.places(self.sheet, {key: each["value"] for key, each in self.drafts.items()})

    @cached_property
    def rows(self) -> list[Row]:
        return [self._row(id, path) for id, path in self.paths.items()]

    def is_left_out(self, id: str) -> bool:
        return bool(self.drafts.get(f"leave:{id}", {}).get("value"))

    @property
    def without_a_box(self) -> dict[str, str]:
        """By id, the files that may have been ticked in another view or round. That tick must go with the answer."""
        boxed = {row.path for row in self.rows if row.can_leave_out}
        others = {file_id(path): one_line(path) for path in self.sheet.manifest if path not in boxed}
        return {id: label for id, label in others.items() if self.sheet.can_leave_out or self.is_left_out(id)}

    def for_the_script(self) -> list[Json]:
        return [{name: getattr(row, name) for name in _SCRIPTED} for row in self.rows]

    def first(self, everything: bool) -> dict[str, Markup]:
        """The bodies that are in the page as it opens, by id."""
        if everything:
            return self.bodies(dict.fromkeys(self.paths, Display()))
        unfolded = (row.path for row in self.rows if not (row.is_viewed or row.folded_as))
        drawn, room = dict[str, Markup](), DRAWN_LINES
        for file in self.sheet.diffs_of(islice(unfolded, DRAWN_FILES)):
            room -= sum(map(len, file.hunks)) + len(file.history)
            if drawn and (room < 0 or is_picture(file.path)):
                break
            drawn[file_id(file.path)] = self._body(file, Display())
        return drawn

    def bodies(self, wanted: Mapping[str, Display]) -> dict[str, Markup]:
        files = self.sheet.diffs_of(map(self._path, wanted))
        return {
            id: self._body(file, display) for (id, display), file in zip(wanted.items(), files, strict=True)
        }

    def totals(self) -> Json:
        return {file_id(file.path): [file.added, file.removed] for file in self.sheet.files}

    def source(self, id: str, first: int, last: int) -> str:
        """Lines of the new text just as they are, to begin a suggestion from."""
        return "\n".join(lines_of(self.sheet.content(self._path(id), "new") or b"")[first - 1 : last])

    def _row(self, id: str, path: str) -> Row:
        sheet = self.sheet
        blobs = [sheet.base[path], sheet.after[path], *sheet.between(path)]
        version = fingerprint([self._reviewer, *blobs])[:16]
        return Row(
            id=id,
            path=path,
            label=one_line(path),
            kind=sheet.kind(path),
            old=sheet.blob(path, "old"),
            new=sheet.blob(path, "new"),
            version=version,
            renamed_from=sheet.renames.get(path),
            mode=sheet.mode(path),
            folded_as=sheet.folded.get(path),
            is_outside=sheet.is_outside(path),
            is_viewed=self.drafts.get(f"viewed:{id}", {}).get("value") == version,
            has_forms=is_document(path) and bool(sheet.after[path]),
            can_leave_out=sheet.can_leave_out and path in sheet.manifest,
        )

    def _path(self, id: str) -> str:
        if id not in self.paths:
            raise Error("This file is not, or no longer, part of what you are reviewing.")
        return self.paths[id]

    def _body(self, file: FileDiff, display: Display) -> Markup:
        sheet, path = self.sheet, file.path
        usual = "rendered" if self._is_all_documents or file.kind == "added" else "source"
        sides = (("Before", "old"), ("After", "new")) if is_picture(path) else ()
        images = {
            name: data_url(path, content) for name, side in sides if (content := sheet.content(path, side))
        }
        opened = [*display.opened, *self._commented.get(path, ())]
        return file_html(file, (display.form or usual) == "rendered", sheet.receipt(path), opened, images)

    @cached_property
    def _is_all_documents(self) -> bool:
        return all(map(is_document, self.sheet.after))

    @cached_property
    def _commented(self) -> dict[str, list[Span]]:
        """The lines that have a comment are shown, changed or not."""
        spans = [(each.path, each.line, each.end_line) for each in self.sheet.earlier_comments]
        placed = (each for each in self.places.values() if each.get("side") == "new")
        spans += [(each["path"], each["line"], each["end_line"]) for each in placed]
        found: dict[str, list[Span]] = {}
        for path, first, last in spans:
            if first:
                found.setdefault(path, []).append((first - 2, last + 2))
        return found


def parse_displays(given: Any) -> dict[str, Display]:
    try:
        return {
            str(each["id"]): Display(
                str(each["form"]), [(int(first), int(last)) for first, last in each["opened"]]
            )
            for each in given
        }
    except (TypeError, KeyError, ValueError, OverflowError) as error:
        raise Error("This names no files.") from error
