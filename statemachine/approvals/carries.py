"""`clean_merges: carry`: proving that a file is the clean merge of an approved change with another version."""

from __future__ import annotations

import math
import operator
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from phasegate.events.event import digest
from phasegate.statemachine import disk
from phasegate.statemachine.git import diffs
from phasegate.statemachine.git.blobs import MOST_FILE, is_content_of
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import LINK, bare, tag_of

_LABELS = ("approved", "before", "upstream")
_PROOFS = "carries.json"
_AT_ONCE, _PER_FILE = 4 * 2**20, 2**11
"""The bytes of text that are proven in one go, where each file counts as so many more."""
_PROOFS_KEPT = 100_000


class Carry(NamedTuple):
    """The claim that the change from `before` to `after`, made on `onto`, gives `result`.

    The proof needs only the id of `after`, which is all that CI has after a rebase or a squash.
    """

    path: str
    before: str
    after: str
    onto: str
    result: str

    @property
    def is_plausible(self) -> bool:
        before, after, onto, result = tags = [tag_of(blob) for blob in self[1:]]
        return LINK not in tags and result == (after if after != before else onto)


def proven(tree: Tree, claims: Iterable[Carry]) -> set[Carry]:
    """Those that hold. Each is remembered at once, so that a hook which runs out of time has less to do next."""
    keys = {each: digest(" ".join(map(bare, each[1:])))[:24] for each in claims if each.is_plausible}
    known: dict[str, bool] = (tree.memory.get(_PROOFS) if keys and tree.memory else None) or {}
    due = [each for each, key in keys.items() if key not in known]
    sizes = tree.objects.sizes(list(_texts_of(due))) if due else {}
    for batch in _batches(due, sizes):
        known |= {keys[each]: holds for each, holds in _decided(batch, _texts(tree, batch, sizes)).items()}
        if tree.memory:
            tree.memory.put(_PROOFS, dict([*known.items()][-_PROOFS_KEPT:]))
    return {each for each, key in keys.items() if known.get(key)}


def merged(sides: Sequence[tuple[bytes, bytes, bytes]], may_agree: bool = True) -> list[bytes | None]:
    """For ours, the base and theirs: the clean merge, if there is one. As in git, changes that touch conflict.

    Unless they `may_agree`, so does a change that both sides make.
    """
    texts = [[text.decode("latin-1").split("\n") for text in each] for each in sides]
    apart = [_spliced(ours, base, theirs) or _spliced(theirs, base, ours) for ours, base, theirs in texts]
    rest = iter(_by_diffs([each for each, lines in zip(texts, apart, strict=True) if not lines], may_agree))
    found = (lines or next(rest) for lines in apart)
    return [None if lines is None else "\n".join(lines).encode("latin-1") for lines in found]


def with_conflicts(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """git's merge, with its markers. No driver is used."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in zip(_LABELS, (ours, base, theirs), strict=True):
            disk.write(os.path.join(folder, name), text)
        git = Git(folder, {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder)})
        process = git.start("-c", "merge.conflictStyle=merge", "merge-file", "-p", "-q", *_LABELS)
        text = process.communicate()[0]
    return text if 0 <= process.returncode < 128 else None


def is_mergeable(text: bytes) -> bool:
    return b"\0" not in text[:8000] and len(text) <= MOST_FILE


def _spliced(upper: list[str], base: list[str], lower: list[str]) -> list[str] | None:
    """The merge, if one side's changes are all above a line that each text has once, and the other's all below.

    No diff puts a change past such a line, so this is what `_by_diffs` gives, with no files written for git.
    """
    start, stop = len(base) - _alike(reversed(upper), reversed(base)), _alike(lower, base)
    counts = Counter([*upper, *base, *lower] if start < stop else ())
    at = next((at for at in range(start, stop) if counts[base[at]] == 3), None)
    return None if at is None else upper[: at - len(base)] + lower[at:]


def _alike(first: Iterable[str], second: Iterable[str]) -> int:
    """How many lines they begin with that are the same."""
    return sum(takewhile(bool, map(operator.eq, first, second)))


def _by_diffs(texts: list[list[list[str]]], may_agree: bool) -> list[list[str] | None]:
    edits = diffs.edits([(base, side) for ours, base, theirs in texts for side in (ours, theirs)])
    found = []
    for (ours, base, theirs), *both in zip(texts, edits[::2], edits[1::2], strict=True):
        hunks = [
            (each.old.start, each.old.stop, tuple(side[each.new.start : each.new.stop]))
            for side, own in zip((ours, theirs), both, strict=True)
            for each in own
        ]
        lines, at, is_clean = list[str](), -1, True
        for start, stop, new in sorted(set(hunks) if may_agree else hunks):
            is_clean = is_clean and start > at
            lines += [*base[max(at, 0) : start], *new]
            at = stop
        found.append(lines + base[max(at, 0) :] if is_clean else None)
    return found


def _texts_of(claims: list[Carry]) -> set[str]:
    return {blob for each in claims for blob in (each.before, each.onto, each.result)}


def _batches(claims: list[Carry], sizes: dict[str, int]) -> list[list[Carry]]:
    found: dict[int, list[Carry]] = {}
    total = 0
    for each in claims:
        total += sum(sizes.get(blob, 0) + _PER_FILE for blob in (each.before, each.onto, each.result))
        found.setdefault(total // _AT_ONCE, []).append(each)
    return list(found.values())


def _decided(claims: list[Carry], texts: dict[str, bytes]) -> dict[Carry, bool]:
    """Those whose texts can be had. Taking the other version's change out must give what was approved."""
    at_hand = [each for each in claims if {each.before, each.onto, each.result} <= texts.keys()]
    found = dict.fromkeys(at_hand, False)
    mergeable = [
        c for c in at_hand if all(is_mergeable(texts[blob]) for blob in (c.before, c.onto, c.result))
    ]
    # A change that the result shares with `before` is no part of what was approved.
    undone = merged([(texts[c.result], texts[c.onto], texts[c.before]) for c in mergeable], may_agree=False)
    for each, text in zip(mergeable, undone, strict=True):
        found[each] = text is not None and is_content_of(each.after, text)
    # Or the approved version has the other's change already.
    same = [each for each in mergeable if not found[each] and bare(each.after) == bare(each.result)]
    again = merged([(texts[each.result], texts[each.before], texts[each.onto]) for each in same])
    for each, text in zip(same, again, strict=True):
        found[each] = text == texts[each.result]
    return found


def _texts(tree: Tree, claims: list[Carry], sizes: dict[str, int]) -> dict[str, bytes]:
    """From git or, where that lacks a result, from the working file."""
    found = tree.objects.contents(
        [blob for blob in _texts_of(claims) if sizes.get(blob, math.inf) <= MOST_FILE]
    )
    for each in (each for each in claims if each.result not in found):
        text = tree.content(each.path, MOST_FILE + 1)
        forms = (text, text.replace(b"\r\n", b"\n"))
        found.update((each.result, form) for form in forms if is_content_of(each.result, form))
    return found
