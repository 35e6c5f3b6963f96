"""Markdown as HTML, in units that a reviewer can comment on, and marked where it differs from an earlier text."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from phasegate.review import code
from phasegate.review.code import WORD

MOST_RENDERED = 200_000
LEAST_FOLDED = 4
"""So many unchanged blocks in a row are folded, and so many removed units."""
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("image")
_UNIT_TOKENS = ("paragraph_open", "heading_open", "tr_open", "fence", "code_block", "hr")
_FRONT_MATTER = re.compile(r"\A---\n(\w+:.*?\n)---(?=\n|\Z)", re.S)
_TASK = re.compile(r"\[([ xX])] ")
_ALERT = re.compile(r"\[!(NOTE|TIP|IMPORTANT|WARNING|CAUTION)]")
_LETTERS = re.compile(r"[^\W_]+")
_MARKERS = re.compile(r"^(?:[ \t>*+-]|\d+[.)](?!\S))+", re.M)  # of lists and quotations
_DIRECTION_MARKS = "\u200e\u200f"  # prose needs those two


class Atom(NamedTuple):
    """A word, or a tag. `text` is what it says, and a tag that says nothing has none."""

    text: str
    html: str
    is_tag: bool = False


@dataclass
class Unit:
    tag: str  # p, h1 to h6, pre, figure, hr or tr
    first: int
    last: int
    source: str
    cells: list[list[Atom]] = field(default_factory=list)  # one, but for a table's row
    cell_tags: list[tuple[str, str]] = field(default_factory=list)
    anchor: str = ""
    classes: str = ""
    is_nested: bool = False


Block = list[Unit | str]
"""What stands at the top level: its units, and the tags around them."""


def rendered(text: str, prefix: str, earlier: str | None = None, opened: Sequence[code.Span] = ()) -> Markup:
    """The lines that are `opened` are not folded, changed or not."""
    if len(text) > MOST_RENDERED:
        return Markup(f"<pre>{code.escaped(text)}</pre>")
    new = _blocks(text, prefix)
    changes = _changes(_units(_blocks(earlier, prefix)), _units(new)) if earlier else _Changes()
    drawn = [_block(block, changes) for block in new]
    if earlier:
        drawn = _folded(new, drawn, changes, opened)
    return Markup(_gone(changes.gone_after.get(0, [])) + "".join(drawn))


# Taking a text apart.


def _blocks(text: str, prefix: str) -> list[Block]:
    """Whatever rendering would hide follows as source. `prefix` begins the id of each heading."""
    lines = text.split("\n")
    # To Markdown a lone carriage return ends a line, and to git it does not.
    tokens = _MARKDOWN.parse(_FRONT_MATTER.sub(r"```yaml\n\1```", text).replace("\r", "\u240d"))
    found: list[Block] = []
    slugs, done = _slugs(tokens), 0
    headings = {slug: prefix + slug for slug in slugs.values()}
    unit: Unit | None = None
    for at, token in enumerate(tokens):
        if token.level == 0 and token.nesting >= 0:
            start = token.map[0] if token.map else done
            found += [[each] for each in _unrendered(lines, done, start)]
            found.append([])
            done = start
        if token.map and token.type in _UNIT_TOKENS:
            first, last = token.map
            found[-1] += _unrendered(lines, done, first)
            unit = Unit(token.tag, first + 1, last, "\n".join(lines[first:last]), is_nested=token.level > 0)
            unit.classes = "item" if at and tokens[at - 1].type == "list_item_open" else ""
            found[-1].append(unit)
            done = last
            if token.tag == "code":
                _fill_with_code(unit, token)
        elif unit and token.type == "inline":
            unit.cells.append(list(_atoms(token, unit, headings)))
            unit.anchor = prefix + slugs[at] if at in slugs else ""
        elif unit and token.type in ("th_open", "td_open"):
            unit.cell_tags.append((token.tag, str(token.attrs.get("style", "")).partition(":")[2]))
        elif token.type.rpartition("_")[0] not in ("paragraph", "heading", "tr", "th", "td"):
            found[-1].append(_container(token))
    found += [[each] for each in _unrendered(lines, done, len(lines))]
    for each in _units(found):
        _show_the_rest(each)
    return found


def _units(found: list[Block]) -> list[Unit]:
    return [each for block in found for each in block if isinstance(each, Unit)]


def _slugs(tokens: list[Token]) -> dict[int, str]:
    """What a link calls each heading, by the place of the token that holds its words."""
    found, seen = {}, Counter[str]()
    for at, token in enumerate(tokens, 1):
        if token.type == "heading_open":
            words = "".join(each.content for each in tokens[at].children or ())
            slug = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            found[at] = slug + (f"-{seen[slug]}" if seen[slug] else "")
            seen[slug] += 1
    return found


def _container(token: Token) -> str:
    if token.nesting < 0:
        return f"</{token.tag}>" + "</div>" * (token.tag == "table")
    start = f' start="{int(token.attrs["start"])}"' if "start" in token.attrs else ""
    if token.tag == "table":
        return '<div class="scroll" tabindex="0"><table>'
    return f"<{token.tag}{start}>"


def _words(text: str, name: str | None = None) -> list[Atom]:
    before, after = (f'<span class="{name}">', "</span>") if name else ("", "")
    return [Atom(word, before + code.escaped(word, _DIRECTION_MARKS) + after) for word in WORD.findall(text)]


def _line_start(number: int) -> str:
    return f'<i data-at="{number}"></i>'


def _atoms(inline: Token, unit: Unit, headings: Mapping[str, str]) -> Iterator[Atom]:
    line, closing, children = unit.first, list[Atom](), inline.children or []
    for at, token in enumerate(children):
        if token.type == "text" and not at and unit.is_nested and (alert := _ALERT.fullmatch(token.content)):
            yield Atom(alert[0], f'<strong class="alert {alert[1].lower()}">{alert[1].title()}</strong>')
        elif token.type == "text":
            task = _TASK.match(token.content) if not at and unit.classes == "item" else None
            if task:
                unit.classes = "item task" + " done" * (task[1] != " ")
                yield Atom(task[0], "", is_tag=True)
            yield from _words(token.content[task.end() if task else 0 :])
        elif token.type == "code_inline":
            yield from (Atom("", "<code>", True), *_words(token.content), Atom("", "</code>", True))
        elif token.type in ("softbreak", "hardbreak"):
            line += 1
            yield Atom(" ", ("<br>" if token.type == "hardbreak" else " ") + _line_start(line))
        elif token.type == "link_open":
            opening, *closing = _link(str(token.attrs["href"]), children[at + 1].content, headings)
            yield opening
        elif token.type == "link_close":
            yield from closing
        else:
            yield Atom("", f"<{'/' * (token.nesting < 0)}{token.tag}>", True)


def _link(address: str, label: str, headings: Mapping[str, str]) -> list[Atom]:
    """Its opening, and all that closes it. Only the web and the document's own headings can be gone to.

    An address can hold any words, so it is spelled out, unless a heading or the label already says it.
    """
    said, end = unquote(address), Atom("", "</a>", True)
    if said.startswith("#") and (anchor := headings.get(said[1:].lower())):
        return [Atom(f"({said}) ", f'<a href="#{html.escape(anchor)}">', True), end]
    spelled = [] if unquote(label) == said else _words(f" ({said})", "muted")
    if re.match(r"https?://", address):
        opening = f'<a href="{html.escape(address)}" rel="noreferrer" target="_blank">'
        return [Atom("" if spelled else f"({said}) ", opening, True), end, *spelled]
    return [Atom("" if spelled else f"({said}) ", "", True), *spelled]


def _fill_with_code(unit: Unit, token: Token) -> None:
    language = token.info.strip().partition(" ")[0].lower()
    unit.tag, first = "figure" if language == "mermaid" else "pre", unit.first + (token.type == "fence")
    atoms = [Atom(language, "", True)]
    texts = token.content.removesuffix("\n").split("\n")
    for at, pieces in enumerate(code.coloured(texts, code.lexer_named(language))):
        atoms.append(Atom("\n", "\n" * bool(at) + _line_start(first + at), not at))
        atoms += [atom for name, text in pieces for atom in _words(text, name)]
    unit.cells = [atoms]


def _unrendered(lines: list[str], start: int, end: int) -> Iterator[Unit]:
    """Lines that Markdown makes nothing of, such as the definition of a link."""
    for at in range(start, end):
        if _LETTERS.search(_MARKERS.sub("", lines[at])):
            yield Unit("p", at + 1, at + 1, lines[at], [_words(lines[at])], classes="raw")


def _show_the_rest(unit: Unit) -> None:
    """A link's title, a cell too many or a fence's heading would be read by the agent, and not by the reviewer."""
    shown = "".join(atom.text for cell in unit.cells for atom in cell).lower()
    written = Counter(_LETTERS.findall(html.unescape(unquote(_MARKERS.sub("", unit.source))).lower()))
    if not unit.cells or unit.tag == "hr" or unit.classes == "raw":
        return
    literal = unit.source.lower()
    if hidden := [
        word for word, times in written.items() if shown.count(word) < min(times, literal.count(word))
    ]:
        lines = unit.source.split("\n")
        said = "\n".join(line for line in lines if any(word in line.lower() for word in hidden))
        unit.cells[-1].append(Atom(said, f'<span class="raw">{code.escaped(said)}</span>'))


# Comparing two texts, and drawing the newer.


@dataclass
class _Changes:
    """By the first line of a unit of the new text."""

    added: set[int] = field(default_factory=set)
    was: dict[int, Unit] = field(default_factory=dict)
    gone_after: dict[int, list[Unit]] = field(default_factory=dict)  # 0 is the top

    def touch(self, block: Block) -> bool:
        lines = {unit.first for unit in _units([block])}
        return any(not lines.isdisjoint(each) for each in (self.added, self.was, self.gone_after))


def _changes(old: list[Unit], new: list[Unit]) -> _Changes:
    found = _Changes()
    olds, news = [unit.source.rstrip() for unit in old], [unit.source.rstrip() for unit in new]
    for tag, i1, i2, j1, j2 in SequenceMatcher(None, olds, news).get_opcodes():
        if tag == "equal":
            continue
        pairs = [(i1 + i, j1 + j) for i, j in code.counterparts(olds[i1:i2], news[j1:j2])]
        pairs = [
            (i, j) for i, j in pairs if (old[i].tag, len(old[i].cells)) == (new[j].tag, len(new[j].cells))
        ]
        for i, j in [*pairs, (i2, j2)]:
            if i1 < i:
                found.gone_after.setdefault(new[j1 - 1].first if j1 else 0, []).extend(old[i1:i])
            found.added.update(unit.first for unit in new[j1:j])
            if i < i2:
                found.was[new[j].first] = old[i]
            i1, j1 = i + 1, j + 1
    return found


def _folded(new: list[Block], drawn: list[str], changes: _Changes, opened: Sequence[code.Span]) -> list[str]:
    """What changed stays in view, with its heading and its neighbours."""
    kept, asked, heading = set[int](), set[int](), 0
    for at, block in enumerate(new):
        heading = at if isinstance(block[0], Unit) and block[0].anchor else heading
        kept |= {heading, at - 1, at, at + 1} if changes.touch(block) else set()
        if any(
            first <= unit.last and unit.first <= last for unit in _units([block]) for first, last in opened
        ):
            asked |= {heading, at}
    found = []
    for is_kept, group in groupby(range(len(new)), lambda at: not kept or at in kept or at in asked):
        run = list(group)
        inside, within = "".join(drawn[at] for at in run), _units([new[at] for at in run])
        if is_kept or len(run) < LEAST_FOLDED or not within:
            found.append(inside)
        else:
            said = f"Unchanged: lines {within[0].first} to {within[-1].last}"
            found.append(f'<details class="unchanged"><summary>{said}</summary>{inside}</details>')
    return found


def _block(block: Block, changes: _Changes) -> str:
    drawn, later = [], list[Unit]()
    last = _units([block])[-1:]
    for each in block:
        if isinstance(each, str):
            drawn.append(each)
            continue
        was = changes.was.get(each.first)
        state = "changed" if was else "added" if each.first in changes.added else ""
        drawn.append(_unit(each, state, was))
        gone = changes.gone_after.get(each.first, [])
        if each.tag == "tr":  # only a row can stand in a table
            drawn += [_unit(unit, "gone") for unit in gone if unit.tag == "tr"]
            later += [unit for unit in gone if unit.tag != "tr"]
        elif [each] == last and not all(unit.is_nested for unit in gone):
            later += gone
        else:
            drawn.append(_gone(gone))
    return "".join(drawn) + _gone(later)


def _gone(gone: list[Unit]) -> str:
    drawn = "".join(
        f'<p class="gone {unit.classes}"><del>{_text(unit)}</del></p>' if unit.cells else '<hr class="gone">'
        for unit in gone
    )
    if len(gone) < LEAST_FOLDED:
        return drawn
    said = f"Removed: lines {gone[0].first} to {gone[-1].last} of the earlier text"
    return f'<details class="gone"><summary>{said}</summary>{drawn}</details>'


def _text(unit: Unit) -> str:
    cells = ("".join(atom.text for atom in cell if not atom.is_tag) for cell in unit.cells)
    return code.escaped(" | ".join(cells))


def _unit(unit: Unit, state: str, was: Unit | None = None) -> str:
    cells = [_cell(cell, was.cells[at] if was else None) for at, cell in enumerate(unit.cells)]
    attributes = f' class="{" ".join(filter(None, ["unit" * (state != "gone"), state, unit.classes]))}"'
    if state != "gone":
        attributes += f' data-at="{unit.first}" data-last="{unit.last}" tabindex="-1"'
    if unit.anchor:
        attributes += f' id="{html.escape(unit.anchor)}"'
    if unit.tag == "tr":
        row = (
            f'<{tag} class="{side}{" long" * (sum(len(atom.text) for atom in atoms) > 16)}" dir="auto">{cell}</{tag}>'
            for (tag, side), atoms, cell in zip(unit.cell_tags, unit.cells, cells, strict=True)
        )
        return f"<tr{attributes}>{''.join(row)}</tr>"
    if unit.tag == "hr":
        return f"<hr{attributes}>"
    if unit.tag == "figure":
        source = html.escape("".join(atom.text for atom in unit.cells[0] if not atom.is_tag))
        return (
            f'<figure{attributes} data-diagram="{source}"><details open>'
            f"<summary>The diagram's source</summary><pre>{cells[0]}</pre></details></figure>"
        )
    box = ""
    if "task" in unit.classes:
        box = f'<span class="box" role="img" aria-label="{"Done" if "done" in unit.classes else "To do"}"></span>'
    return (
        f'<{unit.tag}{attributes} dir="{"ltr" if unit.tag == "pre" else "auto"}">{box}{cells[0]}</{unit.tag}>'
    )


def _cell(new: Sequence[Atom], old: Sequence[Atom] | None) -> str:
    drawn, done = [], 0
    keys = [[atom.text or atom.html for atom in atoms] for atoms in (old or (), new)]
    for (i1, i2), (j1, j2) in code.differences(*keys) if old is not None and keys[0] != keys[1] else []:
        removed = "".join(atom.text for atom in (old or ())[i1:i2])
        drawn += [atom.html for atom in new[done:j1]]
        drawn += [f"<del>{code.escaped(removed)}</del>"] if removed.strip() else []
        drawn += map(_inserted, new[j1:j2])
        done = j2
    return "".join([*drawn, *(atom.html for atom in new[done:])]).replace("</ins><ins>", "")


def _inserted(atom: Atom) -> str:
    if not atom.is_tag:
        return f"<ins>{atom.html}</ins>"
    said = f'<ins class="unseen">{code.escaped(atom.text)}</ins>' if atom.text.strip() else ""
    return said + atom.html  # a changed address or tick would otherwise look the same
