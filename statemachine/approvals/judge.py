"""The judge: whether each file of a change is approved. The gates, CI and the review all ask here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from phasegate.statemachine.approvals.ledger import Approval
from phasegate.statemachine.approvals.terms import REVOKED, Objection, Terms
from phasegate.statemachine.modes import bare, tag_of
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.shapes import Json

APPROVED, CARRIED, MISSING = "approved", "carried", "missing"
BY_RULE = "rule"
"""CI's verdict on a file of a change that meets an `approve_if`, and has no record of that."""
SPENT, OVERTAKEN = "spent", "overtaken"

Ends = tuple[str | None, str | None]
"""A file's blob before a change, and after."""


class Link(NamedTuple):
    """A way from one version of a file to another, and the approvals that it takes."""

    before: str | None
    after: str | None
    ids: tuple[str, ...]
    is_carried: bool = False


class Change:
    """What is to be judged, with what git could tell of it."""

    def __init__(self, files: dict[str, Ends], has_modes: bool) -> None:
        self.files, self.has_modes = files, has_modes
        self.proven: dict[str, list[Link]] = {}  # approved changes as they are on another version
        self.spent: set[tuple[str, str]] = set()  # path and approval, where the trunk has taken that
        self.used: set[str] = set()  # the statements that the trunk's records hold
        self.workflow: Json | None = None  # what the workflow file becomes


class Verdict(NamedTuple):
    how: str  # APPROVED, CARRIED, REVOKED or MISSING
    # Those that pass it, or that would have. Of a missing one, those that go part of the way.
    approvals: list[Approval]
    objection: Objection | None = None

    @property
    def passes(self) -> bool:
        return self.how in (APPROVED, CARRIED, BY_RULE)


def judge(
    change: Change,
    terms: Terms,
    asked: Iterable[tuple[str, str | None]],
    offered: dict[str, list[Approval]] | None = None,
) -> dict[tuple[str, str | None], Verdict]:
    """For each path, and the checkpoint that it needs. With None, only a `quick` will do.

    A file is approved if approvals lead from what it was to what it is, one after another.
    Those are all of the ledger's, unless some are `offered`, by path.
    """
    offered = by_path(terms.ledger.approvals()) if offered is None else offered
    return {
        (path, needs): _verdict(change, terms, path, needs, offered.get(path, [])) for path, needs in asked
    }


def by_path(approvals: Iterable[Approval]) -> dict[str, list[Approval]]:
    found: dict[str, list[Approval]] = {}
    for each in approvals:
        for path in each["files"]:
            found.setdefault(path, []).append(each)
    return found


def links(change: Change, path: str, approvals: list[Approval]) -> list[Link]:
    """Each of these approvals by itself, a checkpoint's before a `quick`.

    One that was given without modes is of no change to a mode.
    """
    found = []
    for each in sorted(approvals, key=lambda each: bool(each["checkpoint"]))[::-1]:
        tag = tag_of(change.files[path][0]) if change.has_modes else ""
        is_exact = change.has_modes and (each["has_modes"] or any(map(tag_of, each["files"][path])))
        before, after = (blob if is_exact or not blob else tag + bare(blob) for blob in each["files"][path])
        found.append(Link(before, after, (each["id"],)))
    return found


def reached(start: str | None, ways: list[Link]) -> dict[str | None, Link]:
    """Every version that these lead to, each by its shortest way. No approval serves twice."""
    found, waiting = {start: Link(start, start, ())}, [start]
    leaving: dict[str | None, list[Link]] = {}
    for step in ways:
        leaving.setdefault(step.before, []).append(step)
    for version in waiting:
        far = found[version]
        for step in leaving.get(version, ()):
            if step.after not in found and set(step.ids).isdisjoint(far.ids):
                found[step.after] = Link(
                    start, step.after, far.ids + step.ids, far.is_carried or step.is_carried
                )
                waiting.append(step.after)
    return found


def _verdict(change: Change, terms: Terms, path: str, needs: str | None, offered: list[Approval]) -> Verdict:
    (before, after), known = change.files[path], {each["id"]: each for each in offered}
    ways = [*links(change, path, offered), *change.proven.get(path, ())]

    def objection(id: str) -> Objection | None:
        if found := terms.objection(known[id], needs):
            return found
        if path == WORKFLOW_FILE and (found := terms.to_adoption(known[id], change.workflow, change.used)):
            return found
        return Objection(SPENT) if (path, id) in change.spent else None

    def by(counts: Callable[[str], object]) -> dict[str | None, Link]:
        return reached(before, [way for way in ways if all(map(counts, way.ids))])

    def is_for_it(id: str) -> bool:
        return id in known and known[id]["checkpoint"] in (needs, None) and terms.shows(known[id], path)

    def stands(id: str) -> bool:
        return is_for_it(id) and not objection(id)

    standing = by(stands)
    if way := standing.get(after):
        return Verdict(CARRIED if way.is_carried else APPROVED, [known[id] for id in way.ids])
    for id in way.ids if (way := by(is_for_it).get(after)) else ():
        if why := objection(id):
            return Verdict(REVOKED if why.why == REVOKED else MISSING, [known[id]], why)
    is_overtaken = any(way.after == after and all(map(stands, way.ids)) for way in ways)
    furthest = [known[id] for id in [*standing.values()][-1].ids]
    return Verdict(MISSING, furthest, Objection(OVERTAKEN) if is_overtaken else None)
