"""Code as HTML: escaped and coloured, and a change to it line by line, with the words that differ marked."""

from __future__ import annotations

import functools
import html
import posixpath
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

from markupsafe import Markup
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from phasegate.statemachine.git.diffs import FileDiff, Line
from phasegate.statemachine.text import INVISIBLE

MOST_COLOURED = 60_000
LONGEST_COLOURED = 500
"""Characters, of a text and of a line. Past them it is shown plain."""
_CLASSES = (
    (token.Comment, "remark"),
    (token.String, "string"),
    (token.Number, "literal"),
    (token.Keyword, "keyword"),
    (token.Name.Function, "name"),
    (token.Name.Class, "name"),
    (token.Name.Tag, "name"),
    (token.Generic.Heading, "name"),
)
_HIDDEN = re.compile(INVISIBLE)
_TAB = ("\t", '<span class="tab">\t</span>')  # or it would look like the spaces that replace it

Piece = tuple[str | None, str]
"""A class, and the text that has it."""
Span = tuple[int, int]


def escaped(text: str, but: str = "") -> str:
    """With its invisible characters spelled out, `but` for these."""
    return _HIDDEN.sub(
        lambda match: match[0] if match[0] in but else f"<mark>U+{ord(match[0]):04X}</mark>",
        html.escape(text),
    )


def coloured(texts: Sequence[str], lexer: Lexer | None) -> list[list[Piece]]:
    """The pieces of each line."""
    plain: list[list[Piece]] = [[(None, text)] for text in texts]
    whole = "\n".join(texts) + "\n"
    if not (lexer and texts) or len(whole) > MOST_COLOURED or max(map(len, texts)) > LONGEST_COLOURED:
        return plain
    tokens = [(kind, value) for _, kind, value in lexer.get_tokens_unprocessed(whole)]
    if "".join(value for _, value in tokens) != whole:  # colour must never cost a character
        return plain
    lines: list[list[Piece]] = [[]]
    for kind, value in tokens:
        for number, piece in enumerate(value.split("\n")):
            if number:
                lines.append([])
            if piece:
                lines[-1].append((_class_of(kind), piece))
    return lines[:-1]


def _line_html(pieces: list[Piece], changed: Sequence[Span] = (), tag: str = "") -> str:
    """A line, with its `changed` stretches in `tag`."""
    if not changed:
        return "".join(
            f'<span class="{name}">{escaped(text)}</span>' if name else escaped(text) for name, text in pieces
        )
    cuts = [0, *(cut for span in changed for cut in span), sum(len(text) for _, text in pieces)]
    parts = (_line_html(_between(pieces, *span)) for span in pairwise(cuts))
    return "".join(
        f"<{tag}>{part.replace(*_TAB)}</{tag}>" if number % 2 else part for number, part in enumerate(parts)
    )


def _between(pieces: list[Piece], start: int, end: int) -> list[Piece]:
    found, at = [], 0
    for name, text in pieces:
        if part := text[max(0, start - at) : max(0, end - at)]:
            found.append((name, part))
        at += len(text)
    return found


def lexer_of(path: str) -> Lexer | None:
    suffix = posixpath.splitext(path)[1].lower()
    return _lexer_of("a.prolog" if suffix == ".lp" else f"a{suffix}" if suffix else posixpath.basename(path))


def lexer_named(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language) if language else None
    except ClassNotFound:
        return None


@functools.cache
def _lexer_of(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return None


@functools.cache
def _class_of(kind: tuple[str, ...]) -> str | None:
    return next((name for family, name in _CLASSES if kind[: len(family)] == family), None)


# Which words differ between removed lines and the lines that took their place.

WORD = re.compile(r"\w+|\s+|.", re.S)
MOST_WORDS = 2000
LOOK_AHEAD = 8
"""Matching takes quadratic time, so a longer text is not compared, and a counterpart is sought only so far."""


def counterparts(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The places of the texts that are much alike, in order."""
    olds, news = ([set(re.findall(r"\w+", text) or text) for text in texts] for texts in (old, new))
    i = j = 0
    while i < len(old) and j < len(new):
        near = [(at, j) for at in range(i, min(len(old), i + LOOK_AHEAD))]
        near += [(i, at) for at in range(j + 1, min(len(new), j + LOOK_AHEAD))]
        scores = [2 * len(olds[a] & news[b]) / (len(olds[a]) + len(news[b]) or 1) for a, b in near]
        if max(scores) >= 0.45:
            i, j = near[scores.index(max(scores))]
            yield i, j
        i, j = i + 1, j + 1


def differences(old: Sequence[str], new: Sequence[str]) -> list[tuple[Span, Span]]:
    """The stretches of words that differ. A lone space does not part two of them."""
    if max(len(old), len(new)) > MOST_WORDS:
        return [((0, len(old)), (0, len(new)))]
    found: list[tuple[Span, Span]] = []
    for tag, i1, i2, j1, j2 in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            if found and "".join(old[found[-1][0][1] : i1]).isspace():
                (i1, _), (j1, _) = found.pop()
            found.append(((i1, i2), (j1, j2)))
    return found


def _changed_spans(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """The stretches of characters that differ, in each line."""
    before, after = WORD.findall(old), WORD.findall(new)
    found = differences(before, after)
    return _characters(before, [each for each, _ in found]), _characters(after, [each for _, each in found])


def _characters(words: list[str], spans: list[Span]) -> list[Span]:
    return [(len("".join(words[:start])), len("".join(words[:end]))) for start, end in spans if start < end]


# A change line by line: hunks, the gaps between them, and as much of each gap as was asked for.

_KINDS = {"+": "added", "-": "removed", " ": "same"}


class Gap(NamedTuple):
    """Unchanged lines that are not shown, by their new numbers."""

    first: int
    last: int
    is_end: bool


def stretches(file: FileDiff, lexer: Lexer | None, opened: Sequence[Span] = ()) -> list[Gap | Markup]:
    """`opened` are the first and last lines of the context that is wanted."""
    if file.text is None:
        return [_drawn(hunk, lexer, []) for hunk in file.hunks]
    texts = file.text.split("\n") if file.text else []
    parts = list(_parts(file.hunks, texts, opened))
    last = max((line.new or 0 for part in parts if isinstance(part, list) for line in part), default=0)
    # From the top, as a hunk may begin inside a string or a comment.
    top = texts[:last] if sum(map(len, texts[:last])) + last < MOST_COLOURED else []
    whole = coloured(top, lexer)
    return [part if isinstance(part, Gap) else _drawn(part, lexer, whole) for part in parts]


def _parts(hunks: list[list[Line]], texts: list[str], opened: Sequence[Span]) -> Iterator[Gap | list[Line]]:
    def between(first: int, last: int, shift: int) -> Iterator[Gap | list[Line]]:
        numbers = range(first, last + 1)
        for is_open, group in groupby(numbers, lambda at: any(a <= at <= b for a, b in opened)):
            run = list(group)
            if is_open:
                yield [Line(" ", at + shift, at, texts[at - 1]) for at in run]
            else:
                yield Gap(run[0], run[-1], run[-1] == len(texts))

    done, shift = 0, 0
    for hunk in hunks:
        numbers = [line.new for line in hunk if line.new]
        yield from between(done + 1, numbers[0] - 1 if numbers else 0, shift)
        yield hunk
        done = numbers[-1] if numbers else done
        shift += sum(line.sign == "-" for line in hunk) - sum(line.sign == "+" for line in hunk)
    if hunks:
        yield from between(done + 1, len(texts), shift)


def _drawn(hunk: list[Line], lexer: Lexer | None, whole: list[list[Piece]]) -> Markup:
    pieces = _pieces(hunk, lexer, whole)
    drawn = []
    for is_same, group in groupby(hunk, lambda line: line.sign == " "):
        run = list(group)
        rows = "".join(_row(line, pieces[line], *each) for line, each in _arranged(run).items())
        drawn.append(f'<div class="run{"" if is_same else " change"}">{rows}</div>')
    return Markup("".join(drawn))


def _pieces(hunk: list[Line], lexer: Lexer | None, whole: list[list[Piece]]) -> dict[Line, list[Piece]]:
    def alone(side: list[Line]) -> dict[Line, list[Piece]]:
        return dict(zip(side, coloured([line.text for line in side], lexer), strict=True))

    old = [line for line in hunk if line.old] if any(line.sign == "-" for line in hunk) else []
    new = [line for line in hunk if line.new]
    known = {line: whole[line.new - 1] for line in new if line.new and line.new <= len(whole)}
    is_known = len(known) == len(new) and all("".join(t for _, t in known[line]) == line.text for line in new)
    return alone(old) | (known if is_known else alone(new))


def _arranged(run: list[Line]) -> dict[Line, tuple[int, list[Span]]]:
    """For each line, its row when the sides stand side by side, and its changed words."""
    old, new = [line for line in run if line.sign == "-"], [line for line in run if line.sign != "-"]
    found: dict[Line, tuple[int, list[Span]]] = {}
    row = i = j = 0
    pairs = counterparts([line.text for line in old], [line.text for line in new]) if old else []
    for a, b in [*pairs, (len(old), len(new))]:
        for side in (old[i:a], new[j:b]):
            found |= {line: (row + at, []) for at, line in enumerate(side)}
        row += max(a - i, b - j)
        if a < len(old):
            removed, added = _changed_spans(old[a].text, new[b].text)
            found |= {old[a]: (row, removed), new[b]: (row, added)}
        row, i, j = row + 1, a + 1, b + 1
    return {line: found[line] for line in run}


def _row(line: Line, pieces: list[Piece], row: int, changed: list[Span]) -> str:
    numbers = "".join(f' data-{side}="{at}"' for side, at in (("old", line.old), ("new", line.new)) if at)
    name = f"line {line.new}" if line.new else f"removed line {line.old}"
    code = _line_html(pieces, changed, "ins" if line.new else "del")
    return (
        f'<div class="line {_KINDS[line.sign]}" data-row="{row}">'
        f'<button type="button" class="number" tabindex="-1"{numbers} aria-label="Comment on {name}"></button>'
        f'<div class="code">{code}</div></div>'
    )
