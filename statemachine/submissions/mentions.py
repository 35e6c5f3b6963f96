"""Which files and folders a plan names, however it spells them. That informs a review, and opens no gate."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from phasegate.statemachine.patterns import pattern, rule, under
from phasegate.statemachine.shapes import Pattern

_MOST_LINES, _MOST_LINE, _MOST_GLOBS = 10_000, 2000, 200
_PIECE = (
    r"`([^`]+)`"
    r"|\]\(<?([^()<>]+?)>?(?: \"[^\"]*\")?\)"
    r"|((?:[^\s`|\"'“”<>,;()\[\]{}]|\{[^\s{}]*\}|[(\[][\w.]+[)\]](?=[/.]\w|/))+)"
)
"""A code span, a link's target, or a bare word, which may hold `{a,b}`, `[id]` or `(group)`."""
_BRANCH = r"^([\s│|]*)((?:[├└╰]─+|[|+`\\]--+) *)?"
_EXCLUDING = (
    r"(?i)out.of.scope|non.goals?|not in scope|unchanged|no changes?\b"
    r"|\bnot (?:to )?(?:be )?(?:touch|chang|modif)"
)
_FORBIDDING = (
    r"(?i)\b(?:do not|don't|never|won't|(?:will|must|should) not|without) (?:touch|chang|modif|edit)\w*"
    r"(?:[^.;,]|\.\S|, (?=(?:and |or )?(?:`|\w+[./]\w)))*"
    r"|`[^`]+`[ |:(—–-]*(?:(?:is|stays|remains) unchanged|no changes?\b)"
)
_ONLY_CITING = (
    r"(?i)\b(?:see|like|similar to|as in|same as|based on|follow\w*|refer\w*|mirror\w*|defined in"
    r"|from|uses?|using|reuse|existing)\b"
)
_CHANGING = r"(?i)\b(?:new|modif|updat|chang|add|creat|edit|(?:re)?writ|document|describ|mention|fix)"
_CITING_SECTION = r"(?i)context|background|reference|current|verif|prerequisite|research|see also|related"


class _Word(NamedTuple):
    text: str
    is_marked: bool  # as a path: by a code span, a link or a tree
    is_cited: bool  # it stands where a plan speaks of files that it leaves as they are
    is_barred: bool = False  # the plan says that it will not change


class Mentions:
    """`known` are the project's files, before and after the change."""

    def __init__(self, known: Collection[str]) -> None:
        self.files: set[str] = set()
        self.meant: set[str] = set()  # those of them that it seems about to change
        self.folders: set[str] = set()
        self.globs: list[Pattern] = []
        self.barred: set[str] = set()  # files and folders
        self._known = set(known)
        self._folders = {path[:at] for path in known for at, sign in enumerate(path) if sign == "/"}
        self._by_name: dict[str, list[str]] = {}
        for path in (*self._known, *self._folders):
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)

    def __bool__(self) -> bool:
        return bool(self.files or self.folders or self.globs)

    def bars(self, path: str) -> bool:
        """The plan's word on a file beats that on a folder."""
        within = any(under(path, each) for each in self.barred)
        return within and path not in self.meant

    def read(self, place: str, text: str) -> None:
        """One plan, which lies at `place`."""
        for word in _words(text):
            for spelled in _spellings(word):
                self._take(spelled, word, place)

    def takes_in(self, path: str) -> bool:
        """It names the file, a folder above it, or a file beside it. The root is too wide to count as a folder."""
        folder = posixpath.dirname(path)
        return bool(
            path in self.files
            or any(path.startswith(f"{each}/") for each in self.folders)
            or (folder and any(folder == posixpath.dirname(each) for each in self.files))
            or rule(self.globs, path)
        )

    def _take(self, spelled: str, word: _Word, place: str) -> None:
        if "*" in spelled:
            if re.search(r"\w/|\*\.\w", spelled) and len(self.globs) < _MOST_GLOBS and not word.is_barred:
                with suppress(ValueError):
                    self.globs.append(pattern(spelled.removeprefix("./")))
            return
        if spelled.startswith("../"):
            spelled = posixpath.join(posixpath.dirname(place), spelled)
        path = posixpath.normpath(spelled).lstrip("/")
        looks_like_one = "/" in spelled or bool(re.search(r"\.\w", path)) or path.endswith("file")
        if not (word.is_marked or looks_like_one) or not (found := self._find(path, spelled)):
            return
        if word.is_barred:
            self.barred.add(found)
        elif found in self._folders:
            self.folders.add(found)
        elif found != place:
            self.files.add(found)
            if not word.is_cited:
                self.meant.add(found)

    def _find(self, path: str, spelled: str) -> str | None:
        if path in self._known or path in self._folders:
            return path
        alike = self._by_name.get(path.rpartition("/")[2], [])
        if "/" not in spelled:  # a word is no folder for having the name of one, somewhere
            alike = [each for each in alike if each in self._known and "." in path]
        if len(ending := [each for each in alike if each.endswith(f"/{path}")]) == 1:
            return ending[0]
        # It may start above the project, as an absolute path does, or a tree under the project's name.
        within = [each for each in alike if path.endswith(f"/{each}")]
        if within and path.partition("/")[0] not in self._folders:
            return max(within, key=len)
        is_to_come = (
            "/" in path and re.search(r"\.[A-Za-z]\w*$", path) and path.partition("/")[0] in self._folders
        )
        return path if is_to_come and not ending else None


def _spellings(word: _Word) -> Iterator[str]:
    text = re.sub(r"\\(?=[_*\[\]])", "", word.text).replace("\\", "/")
    text = re.sub(r"^(\*{1,2}|_)(?=[\w.][^*]*\1[.:!?]*$)(.*)\1", r"\2", text) if not word.is_marked else text
    if ("*" in text and "/" not in text.replace("*.", "/")) or re.match(r"\*\*\w|[^*]*\w\*\*\W*$", text):
        text = text.replace("*", "")  # emphasis that goes on past this word
    text = re.sub(r"(::.*|#.*|:[\w,:–-]*(\(\))?)$", "", text.rstrip(".:!?")).removeprefix("@")
    if not text or "//" in text or text in (".", "/", "./"):
        return
    if choices := re.fullmatch(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)", text):
        yield from (f"{choices[1]}{each.strip()}{choices[3]}" for each in choices[2].split(","))
    else:
        yield text
    if word.is_marked and re.fullmatch(r"\w+(\.\w+)+", text):  # a module, by its dotted name
        yield f"{text.replace('.', '/')}.py"


def _words(plan: str) -> Iterator[_Word]:
    lines = [line[:_MOST_LINE].expandtabs(4) for line in plan.splitlines()[:_MOST_LINES]]
    block: list[str] | None = None
    drawn: list[str] = []  # a tree that stands in no fence
    excluded, citing = 0, 0  # the level of the heading that began such a section
    for line in [*lines, "```"]:
        if re.match(r"\s*(```|~~~)", line):
            yield from (
                each._replace(is_barred=bool(excluded)) for each in _in_block(block or [], bool(citing))
            )
            block = [] if block is None else None
        elif block is not None:
            block.append(line)
        elif re.search("[├└]─", line):
            drawn.append(line)
        else:
            if heading := re.match(r"(#{1,6}) |\*\*[^*]+\*\*:?\s*$", line):
                level = len(heading[1] or "#######")
                excluded = excluded if 0 < excluded < level else level * bool(re.search(_EXCLUDING, line))
                citing = citing if 1 < citing < level else level * bool(re.search(_CITING_SECTION, line))
            barring = line if excluded else " ".join(re.findall(_FORBIDDING, line))
            yield from (each._replace(is_barred=True) for each in _in_line(barring, True))
            yield from _in_line(re.sub(_FORBIDDING, "", line), citing > 1) if not excluded else ()
    yield from _leaves(drawn, False)


def _in_line(line: str, is_cited: bool) -> Iterator[_Word]:
    line, end = re.sub(r"\w+://\S+", " ", line), 0
    for found in re.finditer(_PIECE, line):
        span, link, bare = found.groups()
        lead = line[max(end, found.start() - 40) : found.start()]
        # A sentence names a document mostly as its source, so there it takes a word of change.
        is_source = ".md" in found[0] and re.search(r"\w{3}", lead) and not re.search(_CHANGING, line)
        cited = is_cited or bool(is_source or re.search(_ONLY_CITING, lead))
        if span:
            yield _Word(span.strip(), True, cited)
            yield from _in_line(span, True) if re.search(r"[\s(]", span.strip()) else ()
        else:
            yield _Word(unquote(link) if link else bare, bool(link), cited)
        end = found.end() if span or link or "/" in bare else end


def _in_block(lines: list[str], is_cited: bool) -> Iterator[_Word]:
    """A tree names its leaves: a folder with entries under it is only the way to them. Code only cites."""
    rows = [re.sub(_BRANCH, "", line).split() for line in lines]
    is_a_tree = any(re.search(r"[├└╰]─|[|+`]-- ", line) for line in lines) or (
        any(row[0].endswith("/") for row in rows if row)
        and all(re.search(r"[/.]", row[0]) for row in rows if row)
    )
    if is_a_tree:
        yield from _leaves(lines, is_cited)
    else:
        yield from (each._replace(is_marked=False) for line in lines for each in _in_line(line, True))


def _leaves(lines: list[str], is_cited: bool) -> Iterator[_Word]:
    rows = []
    for line in lines:
        start = re.match(_BRANCH, line)
        depth = start.end() if start else 0
        if (words := line[depth:].split()) and not words[0].startswith(("#", "...", "…")):
            rows.append((depth, words[0].strip("`*"), " ".join(words[1:])))
    has_marks = any(re.search(_CHANGING, note) for *_, note in rows)
    above: list[tuple[int, str]] = []
    for (depth, name, note), (next_depth, *_) in zip(rows, [*rows[1:], (0, "", "")], strict=False):
        above = [each for each in above if each[0] < depth]
        if next_depth > depth:
            above.append((depth, name.rstrip("/")))
        else:
            is_marked = re.search(_CHANGING, note) and not re.search(r"(?i)unchanged|\bnot\b", note)
            yield _Word(
                "/".join([*(each for _, each in above), name]),
                True,
                is_cited or (has_marks and not is_marked),
            )
