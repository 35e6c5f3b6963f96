"""The look-first list: where a change leaves its plan, and where else it carries risk. It blocks nothing."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping

from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.gate import sensitive
from phasegate.statemachine.git.generated import LOCK, generated_among
from phasegate.statemachine.patterns import MARKDOWN, composed, has_judged_gate
from phasegate.statemachine.sessions.plans import OPEN, TICKED, boxes, text_of
from phasegate.statemachine.shapes import Facts, Flag, Manifest, State, Workflow
from phasegate.statemachine.state import approved_files, marked
from phasegate.statemachine.submissions import dependencies, testing
from phasegate.statemachine.submissions.mentions import Mentions
from phasegate.statemachine.submissions.messages import NO_PATHS
from phasegate.statemachine.submissions.testing import Fetch

MOST_PLANS = 5
_MOST_FLAGS = 5000
_AFFIXES = r"(?i)^test_|[._-]?(?:tests?|spec)$"


def flags(
    workflow: Workflow,
    fetch: Fetch,
    before: Manifest,
    after: Manifest,
    plans: Mapping[str, str],
    known: Collection[str],
    history: Collection[str] = (),
    outside: Collection[str] = (),
) -> list[Flag]:
    """The gravest come first. `plans` are the approved texts by their paths, and `known` the project's other files."""
    changed = {path: blob for path, blob in after.items() if blob != before.get(path)}
    found = _each("sensitive", [path for path, _, _ in sensitive(workflow, changed)])
    found += testing.flags(workflow, fetch, before, changed)
    manifests = {path: blob for path, blob in changed.items() if blob and dependencies.is_manifest(path)}
    texts = fetch([blob for path in manifests for blob in (before.get(path), changed[path]) if blob])
    for path, blob in manifests.items():
        if flag := dependencies.flag(path, texts.get(before.get(path) or ""), texts.get(blob, b"\xff")):
            found.append(flag)
    work = [path for path in changed if path not in plans]
    found += _against(plans, known, work) if any(plans.values()) else ()
    return [*found, *_each("history", history), *_each("outside_edit", outside)][:_MOST_FLAGS]


def of_change(checkout: Checkout, state: State, name: str, facts: Facts) -> list[Flag]:
    """Of what a checkpoint is about to submit."""
    tree, manifest = checkout.tree, facts["manifest"]

    def fetch(ids: list[str]) -> dict[str, bytes]:
        wanted = set(ids)
        checkout.blobs.keep_files({path: blob for path, blob in manifest.items() if blob in wanted})
        return checkout.blobs.fetch(ids)

    plans = {
        path: text_of(tree, path) for path in plan_files(state, name)
    }  # as approved, but for their ticks
    outside = [path for path in marked(state) if path in manifest]
    known = tree.at(tree.head) if plans and tree.top else {}
    return flags(
        state["workflow"], fetch, facts["before"], manifest, plans, known, facts.get("history", {}), outside
    )


def plan_files(state: State, name: str) -> list[str]:
    """The approved documents that a checkpoint's work is to follow. A second document is not held against the first."""
    workflow = state["workflow"]
    is_followed = any(name in each["before"] for each in workflow["checkpoints"].values())
    if is_followed and not has_judged_gate(workflow, name):
        return []
    earlier = (
        each for each in workflow["checkpoints"][name]["before"] if not has_judged_gate(workflow, each)
    )
    paths = (path for each in earlier for path in approved_files(state, each))
    return [path for path in paths if path.lower().endswith(MARKDOWN)][-MOST_PLANS:]


def _each(kind: str, paths: Collection[str]) -> list[Flag]:
    return [{"kind": kind, "path": path} for path in dict.fromkeys(paths)]


def _against(plans: Mapping[str, str], known: Collection[str], changed: list[str]) -> Iterator[Flag]:
    """A plan names a file however the accents of either are written."""
    stored = {composed(path): path for path in (*known, *plans, *changed)}
    texts = {composed(place): composed(text) for place, text in plans.items()}
    for flag in _compared(texts, stored, list(map(composed, changed))):
        yield {**flag, "path": stored.get(flag["path"], flag["path"])}


def _compared(plans: Mapping[str, str], known: Collection[str], changed: list[str]) -> Iterator[Flag]:
    named = Mentions({*known, *changed})
    for place, text in plans.items():
        named.read(place, text)
    named.files -= plans.keys()
    if not named:
        yield from _each("outside_plan", list(filter(named.bars, changed)))
        yield from _each(NO_PATHS, list(plans)[-1:] if changed else [])
        return
    inside = set(filter(named.takes_in, changed))
    tested = {_stem(path) for path in (*named.files, *inside)} - {""}
    manifests = {posixpath.dirname(path) for path in inside if dependencies.is_manifest(path)}
    locks = [path for path, what in generated_among(changed, None, None).items() if what == LOCK]
    inside |= {path for path in changed if testing.is_test(path) and _stem(path) in tested}
    inside |= {path for path in locks if posixpath.dirname(path) in manifests}
    yield from _each("outside_plan", [path for path in changed if path not in inside or named.bars(path)])
    marks = {box.mark for text in plans.values() if "[x]" in text.lower() for box in boxes(text)}
    if marks.isdisjoint(TICKED) or marks.isdisjoint(OPEN):  # or else their turn may be still to come
        yield from _each("untouched", sorted(named.meant.difference(changed, plans)))


def _stem(path: str) -> str:
    """What a file and its test have in common."""
    return re.sub(_AFFIXES, "", posixpath.basename(path).rpartition(".")[0]).lower()
