"""Files' changes as a reviewer sees them: lines, renames, and the files that may be folded away.

git compares the texts, all of them in one process, in no repository, and under nobody's settings.
"""

from __future__ import annotations

import contextlib
import difflib
import os
import re
import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from phasegate.statemachine.git.history import is_binary, lines_in, plain_lines
from phasegate.statemachine.git.run import Git, split
from phasegate.statemachine.modes import EXECUTABLE, LINK, bare, tag_of
from phasegate.statemachine.patterns import under
from phasegate.statemachine.shapes import History, Manifest

IN_HISTORY, RENAMED = "history", "renamed"
CONTEXT = 3
MOST_BYTES = 2 * 2**20
MOST_CHANGED_LINES = 10_000
_MOST_RENAME_CANDIDATES = 1000
_HEADERS = re.compile(rb"(?m)^(?:diff --git a/a/(\d+) |@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)")
_DIFF = ("diff", "--no-index", "--no-ext-diff", "--no-textconv", "--no-color")


class Edit(NamedTuple):
    """These lines became those. Both count from 0, and either may be empty."""

    old: range
    new: range


class Line(NamedTuple):
    sign: str  # "+", "-" or " "
    old: int | None
    new: int | None
    text: str


@dataclass
class FileDiff:
    path: str
    kind: str  # added, changed, deleted, renamed, or only in the history
    summary: str | None = None  # in place of lines that cannot be shown, or beside them
    hunks: list[list[Line]] = field(default_factory=list)
    text: str | None = None  # all that it now holds
    is_complete: bool = False  # nothing of the change is left to the summary
    mode: str | None = None  # how its mode changes
    old_text: str | None = None  # all that it held
    old_path: str | None = None  # if it was renamed
    is_binary: bool = False
    added: int = 0  # lines, even where they are too many to show
    removed: int = 0
    history: list[str] = field(default_factory=list)  # the lines that only the commits between hold


class Change(NamedTuple):
    """Between two ids of a manifest."""

    path: str
    kind: str
    old: str | None
    new: str | None
    is_whole: bool = False  # it is shown with every line that has not changed too
    old_path: str | None = None
    between: Sequence[str] = ()  # the versions on the way


class _Texts(NamedTuple):
    """None stands for content that cannot be had."""

    path: str
    kind: str
    old: bytes | None
    new: bytes | None
    is_whole: bool = False


def kind_of(old: str | None, new: str | None) -> str:
    return "deleted" if not new else "changed" if old else "added"


def of_manifest(
    manifest: Manifest, before: Manifest, contents: dict[str, bytes], history: History | None = None
) -> list[FileDiff]:
    changes = []
    for path, new in manifest.items():
        old, between = before.get(path), list((history or {}).get(path, ()))
        kind = IN_HISTORY if between and old == new else kind_of(old, new)
        changes.append(Change(path, kind, old, new, between=between))
    return of_changes(changes, contents)


def of_changes(changes: Sequence[Change], contents: Mapping[str, bytes]) -> list[FileDiff]:
    def content(blob: str | None) -> bytes | None:
        return contents.get(blob) if blob else b""

    texts = [
        _Texts(each.path, each.kind, content(each.old), content(each.new), each.is_whole) for each in changes
    ]
    files = map(_with_mode_and_name, changes, _compared(texts))
    return [_with_history(each, file, contents) for each, file in zip(changes, files, strict=True)]


def mode_change(old: str | None, new: str | None) -> str | None:
    was, now = tag_of(old), tag_of(new)
    if not new or was == now:
        return None
    if was == LINK:
        return f"was a link, now {'an executable' if now else 'a'} file"
    if now == LINK:
        return "was a file, now a link" if old else "a link"
    return "no longer executable" if now != EXECUTABLE else "now executable" if old else "executable"


def lines_of(content: bytes) -> list[str]:
    text = content.decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def is_text(content: bytes) -> bool:
    """Whether it can be shown as lines."""
    return not is_binary(content) and len(content) <= MOST_BYTES


def edits(pairs: Sequence[tuple[list[str], list[str]]]) -> list[list[Edit]]:
    """For each pair of texts, as lines, the stretches that differ."""
    found = [[Edit(range(len(old)), range(len(new)))] * (old != new) for old, new in pairs]
    hard = {at: (old, new) for at, (old, new) in enumerate(pairs) if old and new and old != new}
    if hard and not shutil.which("git"):  # a project outside git needs none
        return [_without_git(*pair) for pair in pairs]
    files = {
        f"{side}/{at}": "\n".join([*lines, ""]).encode()
        for at, pair in hard.items()
        for side, lines in zip("ab", pair, strict=True)
    }
    current: list[Edit] = []
    for header in _HEADERS.finditer(_diff(files, "--text", "--no-renames", "-U0") if hard else b""):
        if header[1]:
            current = found[int(header[1])] = []
        else:
            current.append(Edit(_stretch(header[2], header[3]), _stretch(header[4], header[5])))
    return found


def hunks_of(old: list[str], new: list[str], edits: list[Edit], context: int = CONTEXT) -> list[list[Line]]:
    def same(first: int, end: int, shift: int) -> list[Line]:
        return [Line(" ", at - shift + 1, at + 1, new[at]) for at in range(first, end)]

    hunks: list[list[Line]] = []
    shown = 0
    for edit, following in zip(edits, [*edits[1:], None], strict=False):
        first = max(shown, edit.new.start - context)
        if first > shown or not hunks:
            hunks.append([])
        shown = min(edit.new.stop + context, following.new.start if following else len(new))
        hunks[-1] += same(first, edit.new.start, edit.new.start - edit.old.start)
        hunks[-1] += [Line("-", at + 1, None, old[at]) for at in edit.old]
        hunks[-1] += [Line("+", None, at + 1, new[at]) for at in edit.new]
        hunks[-1] += same(edit.new.stop, shown, edit.new.stop - edit.old.stop)
    return hunks


def renames_among(
    paths: Collection[str], before: Manifest, after: Manifest, fetch: Callable[[list[str]], dict[str, bytes]]
) -> dict[str, str]:
    """The renames, as the old path by the new one. An empty file is like any other, and a link like no file."""
    gone = {path: old for path in paths if (old := before.get(path)) and not after[path]}
    added = {path: new for path in paths if (new := after[path]) and not before.get(path)}
    contents = fetch([*gone.values(), *added.values()]) if gone and added else {}
    sides = [
        {path: contents[blob] for path, blob in side.items() if contents.get(blob) and tag_of(blob) != LINK}
        for side in (gone, added)
    ]
    return _similar(*sides)


def with_both_names(
    words: Collection[str], before: Manifest, after: Manifest, fetch: Callable[[list[str]], dict[str, bytes]]
) -> list[str]:
    """These files and folders, and the other name of each renamed file among them. One alone is another change."""

    def is_named(path: str) -> bool:
        return any(under(path, word) for word in words)

    pairs = renames_among(after, before, after, fetch).items() if words else ()
    return [
        *words,
        *(path for pair in pairs if any(map(is_named, pair)) for path in pair if not is_named(path)),
    ]


def _with_mode_and_name(change: Change, file: FileDiff) -> FileDiff:
    old, new = change.old, change.new
    file.mode, file.old_path = mode_change(old, new), change.old_path
    if (file.mode or file.old_path) and old and new and bare(old) == bare(new):
        file.summary = "Its bytes are the same."
    if file.mode:
        file.summary = f"{file.mode.capitalize()}. {file.summary or ''}".strip()
    return file


def _with_history(change: Change, file: FileDiff, contents: Mapping[str, bytes]) -> FileDiff:
    if not change.between:
        return file
    if change.kind == IN_HISTORY:
        file = FileDiff(
            file.path, IN_HISTORY, "The commits leave no change to it in the end.", text="", is_complete=True
        )
    ends = (lines_in(blob, contents.get(blob)) for blob in (change.old, change.new) if blob)
    known = {b""}.union(*ends)
    for content in map(contents.get, change.between):
        if content is None or not is_text(content):
            file.history.append("(a version that is binary, huge or not stored)")
            continue
        for plain, line in zip(plain_lines(content), lines_of(content), strict=False):
            if plain not in known:
                known.add(plain)
                file.history.append(line)
    if (more := len(file.history) - MOST_CHANGED_LINES) > 0:
        file.history[MOST_CHANGED_LINES:], file.is_complete = [f"(and {more:,} more lines)"], False
    return file


def _compared(files: list[_Texts]) -> list[FileDiff]:
    summaries = list(map(_summarised, files))
    pairs = [
        ([], []) if summary else (lines_of(file.old or b""), lines_of(file.new or b""))
        for file, summary in zip(files, summaries, strict=True)
    ]
    return [
        summary or _in_lines(file, *pair, edits)
        for file, summary, pair, edits in zip(files, summaries, pairs, edits(pairs), strict=True)
    ]


def _summarised(texts: _Texts) -> FileDiff | None:
    path, kind, old, new = texts.path, texts.kind, texts.old or b"", texts.new
    if new is None:
        why = "it is huge, filtered by git, or was not stored"
        return FileDiff(path, kind, f"Its content cannot be shown: {why}.")
    sizes = f"{len(old):,} → {len(new):,} bytes"
    if is_binary(old) or is_binary(new):
        return FileDiff(path, kind, f"Binary file, {sizes}.", is_binary=True)
    return None if is_text(old) and is_text(new) else FileDiff(path, kind, f"Too large to show, {sizes}.")


def _in_lines(texts: _Texts, old: list[str], new: list[str], edits: list[Edit]) -> FileDiff:
    file = FileDiff(texts.path, texts.kind)
    file.added, file.removed = sum(len(edit.new) for edit in edits), sum(len(edit.old) for edit in edits)
    if file.added + file.removed > MOST_CHANGED_LINES:
        file.summary = f"Too large to show, {len(old):,} → {len(new):,} lines."
        return file
    if texts.is_whole and len(new) > MOST_CHANGED_LINES:
        file.summary, file.hunks = f"Too large to show whole, {len(new):,} lines.", hunks_of(old, new, edits)
        return file
    file.text, file.is_complete = "\n".join(new), texts.old is not None
    file.old_text = "\n".join(old) if file.is_complete else None
    file.summary = " ".join(_invisible_changes(texts.old or b"", texts.new or b"", edits)) or None
    if texts.is_whole and new:
        file.hunks = hunks_of(old, new, edits or [Edit(range(0), range(0))], context=len(new))
        return file
    file.hunks = hunks_of(old, new, edits)
    if texts.old is None:
        file.summary = "Its earlier content cannot be had, so all of it is shown."
    elif not (edits or file.summary):
        file.summary = "Only its encoding differs." if texts.old != texts.new else "Empty."
    return file


def _invisible_changes(old: bytes, new: bytes, edits: Sequence[Edit]) -> Iterator[str]:
    """A sentence for each thing that a comparison of lines cannot show: their ends, and a byte order mark."""
    if not (old and new):
        return
    was, now = _style(old), _style(new)
    if was and now and was != now:
        yield f"Line ends change from {was} to {now}."
    elif was == now == "mixed":
        before, after = _kept(old, [each.old for each in edits]), _kept(new, [each.new for each in edits])
        if any(a != b for a, b in zip(before, after, strict=False)):
            yield "Some line ends change between LF and CRLF."
    if old.endswith(b"\n") != (is_ended := new.endswith(b"\n")):
        yield f"The newline at the end of the file is {_fate(is_ended)}."
    if old.startswith(BOM_UTF8) != new.startswith(BOM_UTF8):
        yield f"A byte order mark is {_fate(new.startswith(BOM_UTF8))}."


def _style(content: bytes) -> str | None:
    ends, long = content.count(b"\n"), content.count(b"\r\n")
    return None if not ends else "LF" if not long else "CRLF" if long == ends else "mixed"


def _kept(content: bytes, edited: list[range]) -> list[bool]:
    """For each line that is not edited, whether it ends in CRLF."""
    skipped = {at for lines in edited for at in lines}
    return [line.endswith(b"\r") for at, line in enumerate(content.split(b"\n")[:-1]) if at not in skipped]


def _fate(is_there: bool) -> str:
    return "added" if is_there else "removed"


def _similar(gone: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, str]:
    """For those new files that are mostly one that is gone, its path."""
    if not (gone and new and shutil.which("git")):
        return {}
    # Among equals git goes by the file's name, so that is kept, as far as any file system takes it.
    sides = {"a": gone, "b": new}
    paths = {
        f"{side}/{side}{at}/{re.sub(r'[^0-9A-Za-z]', '_', path.rpartition('/')[2])[-60:]}": (path, content)
        for side, files in sides.items()
        for at, (path, content) in enumerate(files.items())
    }
    options = ("-M", f"-l{_MOST_RENAME_CANDIDATES}", "--diff-filter=R", "--name-status", "-z")
    fields = split(_diff({name: content for name, (_, content) in paths.items()}, *options))
    return {paths[to][0]: paths[source][0] for source, to in zip(fields[1::3], fields[2::3], strict=True)}


def _diff(files: Mapping[str, bytes], *options: str) -> bytes:
    with git_over(files) as git:
        return git.run(*_DIFF, *options, "a", "b", may_fail=True)  # it says no where they differ


@contextlib.contextmanager
def git_over(files: Mapping[str, bytes]) -> Iterator[Git]:
    with tempfile.TemporaryDirectory() as folder:
        for parent in {os.path.dirname(name) for name in files}:
            os.makedirs(os.path.join(folder, parent), exist_ok=True)
        for name, content in files.items():
            with open(os.path.join(folder, name), "wb") as file:
                file.write(content)
        git = Git(folder)
        git.env = {key: value for key, value in git.env.items() if not key.startswith("GIT_")}
        git.env |= {"HOME": os.devnull, "XDG_CONFIG_HOME": os.devnull}
        git.env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        git.env["GIT_CEILING_DIRECTORIES"] = os.path.dirname(os.path.realpath(folder))
        yield git


def _stretch(start: bytes, count: bytes | None) -> range:
    """git names an empty stretch by the line before it."""
    length = int(count or 1)
    first = int(start) - bool(length)
    return range(first, first + length)


def _without_git(old: list[str], new: list[str]) -> list[Edit]:
    operations = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return [Edit(range(a, b), range(c, d)) for tag, a, b, c, d in operations if tag != "equal"]
