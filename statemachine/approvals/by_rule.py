"""Measuring all that a branch changes, for `approve_if`. The submission, the push gate and CI each do it anew."""

from __future__ import annotations

import posixpath
import re

from phasegate.statemachine.approvals.ledger import Ledger
from phasegate.statemachine.approvals.limits import INSTRUCTIONS, is_met, rules_of
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import diffs, head
from phasegate.statemachine.git.history import Span
from phasegate.statemachine.modes import EXECUTABLE, bare, tag_of
from phasegate.statemachine.patterns import (
    ATTRIBUTES,
    RECORDS,
    REVOCATION,
    WORKFLOW_FILE,
    has_judged_gate,
    own_files,
    pattern,
    under,
)
from phasegate.statemachine.shapes import Manifest, State, Workflow
from phasegate.statemachine.state import from_before, marked
from phasegate.statemachine.submissions import testing

_MOST_FILES = 1000
_LONGEST_LINE = 1000
"""A longer one counts as several."""


def in_tree(checkout: Checkout, state: State, name: str) -> dict[str, int] | None:
    """As the files stand. None on a trunk too, as a rule passes no push to one."""
    tree, branch = checkout.tree.with_modes(True), head.branch_name(checkout.home.root)
    if not (tree.top and tree.head) or (tree.remote and tree.is_trunk(branch)):
        return None
    if from_before(state, name) or marked(state):  # the human's own, which they may not want pushed
        return None
    base = tree.start(state["origin"])
    files = tree.changes(base, state["workflow"], [[pattern("**")]])
    committed = {path: new for path, (_, new) in tree.between(base, tree.head).items()}
    files = {path: blob for path, blob in files.items() if path not in state["left_out"] or path in committed}
    works = checkout.ledgers.of_logs().about(files).works.values()
    rejected = (each for work in works for each in work["rejected"])
    if any(bare(files.get(path) or "") == blob for path, blob in rejected if path in files):
        return None
    own = tree.digests([WORKFLOW_FILE, *tree.walk(RECORDS)])
    there = tree.files_at(base, own)
    files |= {path: blob for path, blob in own.items() if blob != there.get(path)}
    return _measured(
        Span(tree, base, tree.head, files), state["workflow"], name, checkout.tree.ledger() or Ledger()
    )


def checkpoints_met(span: Span, workflow: Workflow, ledger: Ledger) -> set[str]:
    """Those whose rule these commits meet."""
    names = [name for name in workflow["checkpoints"] if rules_of(workflow, name)]
    if not (names and span.base and span.tip):
        return set()
    tree = span.tree.with_modes(True)
    span = Span(
        tree, span.base, span.tip, {path: new for path, (_, new) in tree.between(span.base, span.tip).items()}
    )
    return {name for name in names if is_met(workflow, name, _measured(span, workflow, name, ledger) or {})}


def _measured(span: Span, workflow: Workflow, name: str, ledger: Ledger) -> dict[str, int] | None:
    """By path, the lines that are added and removed. None if lines do not tell the whole of the change."""
    if any(path.startswith(f"{RECORDS}/{REVOCATION}") for path in span.final):
        return None
    plans = [
        own_files(workflow, each)
        for each in workflow["checkpoints"][name]["before"]
        if not has_judged_gate(workflow, each)
    ]

    def counts(path: str) -> bool:
        return not (under(path, RECORDS) or path == ATTRIBUTES or any(is_plan(path) for is_plan in plans))

    after = {path: blob for path, blob in span.final.items() if counts(path)}
    before = {path: span.start[path] for path in after}
    if len(after) > _MOST_FILES or not all(_is_plain(before[path], after[path]) for path in after):
        return None
    if _was_revoked(ledger, before, after) or span.history(counts) or _steers_an_agent(span, after):
        return None
    blobs = [(path, blob) for side in (before, after) for path, blob in side.items() if blob]
    found = span.contents([(path, bare(blob)) for path, blob in blobs], diffs.MOST_BYTES)
    texts = {blob: found[bare(blob)] for _, blob in blobs if bare(blob) in found}
    if any(blob not in texts or not diffs.is_text(texts[blob]) for _, blob in blobs):
        return None  # binary, huge, or a submodule
    is_gone = any(testing.is_test(path) and not blob for path, blob in after.items())  # if only moved
    if is_gone or any(testing.flags(workflow, lambda _: texts, before, after)):
        return None
    sides = [[diffs.lines_of(texts.get(side[path] or "", b"")) for side in (before, after)] for path in after]
    lines = {}
    for path, (old, new), edits in zip(
        after, sides, diffs.edits([(old, new) for old, new in sides]), strict=True
    ):
        touched = [
            line
            for each in edits
            for line in (*map(old.__getitem__, each.old), *map(new.__getitem__, each.new))
        ]
        lines[path] = max(1, sum(1 + len(line) // _LONGEST_LINE for line in touched))
    return lines


def _is_plain(old: str | None, new: str | None) -> bool:
    """It is no link, and gains or loses no mode."""
    return {tag_of(old), tag_of(new)} <= {"", EXECUTABLE} and (not new or tag_of(old) == tag_of(new))


def _was_revoked(ledger: Ledger, before: Manifest, after: Manifest) -> bool:
    """Whether an approval was taken back of a change to one of these files, from or to the same version."""
    revoked = (each for each in ledger.about(after).approvals() if ledger.revocation(each))
    return any(
        bare(old or "") == bare(before[path] or "") or bare(new or "") == bare(after[path] or "")
        for each in revoked
        for path, (old, new) in each["files"].items()
        if path in after
    )


def _steers_an_agent(span: Span, paths: Manifest) -> bool:
    """Whether an agent's instructions take one of these in, by an `@` or by being a link to it."""
    found = {path: blob for path, blob in span.tree.at(span.base).items() if re.search(INSTRUCTIONS, path)}
    texts = span.contents((path, bare(blob)) for path, blob in found.items())
    for place, blob in found.items():
        text = texts.get(bare(blob), b"").decode(errors="replace")
        for word in (text.strip(), *re.findall(r"@(\S*\w)", text)):
            if posixpath.normpath(posixpath.join(posixpath.dirname(place), word)) in paths:
                return True
    return False
