"""Following comments from one version of a file to another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from phasegate.statemachine.git import diffs
from phasegate.statemachine.shapes import Json, Manifest
from phasegate.statemachine.submissions import rounds
from phasegate.statemachine.submissions.comments import spelled_out
from phasegate.statemachine.submissions.rules import last_line

Fetch = Callable[[list[str]], dict[str, bytes]]
Pair = tuple[str | None, str | None]


@dataclass
class EarlierComment:
    comment: Json  # as it was made
    by: str
    time: str
    path: str  # as the file is now called
    outcome: str  # unchanged, nearby, changed, applied, removed, restored or unknown
    line: int = 0  # in the present text: its lines, or what took their place. 0 where there is none
    end_line: int = 0
    is_outdated: bool = False  # its lines are not in the present text
    was: list[str] = field(default_factory=list)  # its lines
    now: list[str] = field(default_factory=list)  # what stands for them
    hunks: list[list[diffs.Line]] = field(default_factory=list)  # what has changed there since the answer


@dataclass
class _Comparison:
    """From one text to another."""

    old: list[str]
    new: list[str]
    edits: list[diffs.Edit]

    def found(self, lines: range) -> range | None:
        """Where these very lines are now: untouched, or moved elsewhere as the only ones of their kind."""
        text, place = self.old[lines.start : lines.stop], self.place(lines)
        if len(text) != len(lines):
            return None
        if self.new[place.start : place.stop] == text:
            return place
        here, there = (_starts(side, text) for side in (self.old, self.new))
        is_alone = len(here) == len(there) == 1 and "".join(text).strip()
        return range(there[0], there[0] + len(lines)) if is_alone else None

    def place(self, lines: range) -> range:
        """What stands in their place."""
        start = self._image(lines.start).start
        return range(start, max(start, self._image(lines.stop - 1).stop))

    def _image(self, line: int) -> range:
        shift = 0
        for edit in self.edits:
            if line in edit.old and len(edit.old) != len(edit.new):
                return edit.new
            if edit.old.stop <= line:
                shift = edit.new.stop - edit.old.stop
        return range(line + shift, line + shift + 1)

    def hunks_at(self, lines: range) -> list[list[diffs.Line]]:
        hunks = diffs.hunks_of(self.old, self.new, self.edits)
        return [hunk for hunk in hunks if any(each.old and each.old - 1 in lines for each in hunk)]


def follow(fetch: Fetch, drafted: Sequence[tuple[Json, str | None, str | None]]) -> list[Json | None]:
    """Each comment comes with its blob and a newer one, and is given at its lines in that. None if it is outdated."""
    compared = _compare(fetch, [(old, new) for _, old, new in drafted if old != new])
    return [
        comment if old == new or not comment["line"] else _moved(comment, compared.get((old, new)))
        for comment, old, new in drafted
    ]


def of_last_round(
    fetch: Fetch, last: rounds.Round, present: Manifest, renames: dict[str, str]
) -> list[EarlierComment]:
    """A file that is not `present` has left the change, and so is as it was before."""
    new_names, placed = {old: new for new, old in renames.items()}, []
    for answer in last.answers:
        for stored in answer["data"].get("comments", []):
            comment = spelled_out(stored, fetch([stored["quoted"]] if "quoted" in stored else []))
            path, is_on_old_side = str(comment["path"]), comment.get("side") == "old"
            name, before = new_names.get(path, path), last.before.get(path)
            submitted = last.manifest.get(path, before)
            # The blob that was commented on, the one that was answered, and the present one.
            on = comment.get("blob") or (before if is_on_old_side else submitted)
            then, now = submitted if is_on_old_side else on, present.get(name, before)
            each = EarlierComment(comment, answer["actor"]["name"], answer["time"], name, "unknown")
            placed.append((each, on, then, now))
    pairs = [pair for _, on, then, now in placed for pair in ((on, now), (on, then), (then, now))]
    compared = _compare(fetch, pairs)
    for each, on, then, now in placed:
        if not each.comment["line"]:
            each.outcome = "unchanged" if then == now else "changed" if now else "removed"
        elif on and {(on, now), (on, then), (then, now)} <= compared.keys():
            _place(each, compared[on, now], compared[on, then], compared[then, now])
        else:
            each.is_outdated = True
    return [each for each, *_ in placed]


def _place(each: EarlierComment, whole: _Comparison, answered: _Comparison, since: _Comparison) -> None:
    """They lead from the text that was commented on to the present, to what was answered, and on from there."""
    lines = _lines(each.comment)
    same = whole.found(lines)
    place, then = same or whole.place(lines), answered.place(lines)
    each.was, each.now = whole.old[lines.start : lines.stop], whole.new[place.start : place.stop]
    each.line = min(place.start + bool(place), len(whole.new)) or min(1, len(whole.new))
    each.end_line, each.is_outdated = max(each.line, min(place.stop, len(whole.new))), not same
    each.hunks = since.hunks_at(then or range(then.start - 1, then.start + 1))
    stood, suggestion = answered.new[then.start : then.stop], each.comment.get("suggestion")
    if not each.was:
        each.outcome = "unknown"
    elif suggestion is not None and _is_applied(suggestion, whole, lines, place):
        each.outcome = "applied"
    elif each.now == stood:
        each.outcome = "nearby" if each.hunks else "unchanged"
    else:
        each.outcome = "restored" if same else "changed" if each.now else "removed"


def _is_applied(suggestion: str, comparison: _Comparison, lines: range, place: range) -> bool:
    """It may keep the lines and add to them, so it is looked for all around their place."""
    if not suggestion:
        return not place
    text = suggestion.replace("\r\n", "\n").split("\n")

    def is_at(side: list[str], where: range) -> bool:
        return any(where.start - len(text) < at < where.stop for at in _starts(side, text))

    is_all = comparison.new[place.start : place.stop] == text
    return is_all or (is_at(comparison.new, place) and not is_at(comparison.old, lines))


def _moved(comment: Json, comparison: _Comparison | None) -> Json | None:
    if not (comparison and (lines := comparison.found(_lines(comment)))):
        return None
    return {**comment, "line": lines.start + 1} | ({"end_line": lines.stop} if "end_line" in comment else {})


def _lines(comment: Json) -> range:
    return range(comment["line"] - 1, last_line(comment))


def _starts(lines: list[str], wanted: list[str]) -> list[int]:
    return [
        at for at, line in enumerate(lines) if line == wanted[0] and lines[at : at + len(wanted)] == wanted
    ]


def _compare(fetch: Fetch, pairs: list[Pair]) -> dict[Pair, _Comparison]:
    """For those whose texts can be had."""
    contents = fetch([blob for pair in pairs for blob in pair if blob])
    texts: dict[str | None, list[str]] = {None: []}
    texts |= {blob: diffs.lines_of(content) for blob, content in contents.items() if diffs.is_text(content)}
    known = {pair: (texts[pair[0]], texts[pair[1]]) for pair in pairs if set(pair) <= texts.keys()}
    edits = diffs.edits(list(known.values()))
    return {pair: _Comparison(*known[pair], each) for pair, each in zip(known, edits, strict=True)}
