"""What a reviewer should know before reading a change: the note, the evidence, the plan, and what stands out."""

from __future__ import annotations

import fnmatch
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from phasegate.review.comments import Fetch
from phasegate.statemachine.breaches.messages import marks_for_reviewer
from phasegate.statemachine.evidence.rules import standing, summaries
from phasegate.statemachine.git import diffs
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import MARKDOWN, has_judged_gate
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.sessions.plans import boxes
from phasegate.statemachine.shapes import Json, Manifest, State
from phasegate.statemachine.state import approved_manifest, marked
from phasegate.statemachine.store import attachments
from phasegate.statemachine.submissions import covered, rounds
from phasegate.statemachine.submissions.messages import (
    gate_name,
    in_history,
    of_files,
    retried_in,
    skipped_in,
    unticked,
)

MOST_PLANS = 5
_TEST = (
    r"(?i:(?:^|/)(?:tests?|__tests__|spec|e2e)/|(?:^|/)(?:test_[^/]*|conftest\.py|tests?\.\w+)$"
    r"|[._-](?:tests?|spec)\.\w+$)|[a-z](?:Tests?|Spec)\.\w+$"
)
_SKIP = re.compile(
    rb"(?m)^.*(?:\bmark\.(?:skip|xfail)|\bpytest\.(?:skip|xfail|importorskip)\(|\bskipTest\("
    rb"|@(?:unittest\.)?(?:skip|expectedFailure)|\b(?:it|test|describe|context)\.(?:skip|only|fixme)\b"
    rb"|\bx(?:it|test|describe)[ (]['\"`]|\bt\.Skip|#\[ignore|@(?:Disabled|Ignore)\b|\[Ignore\b"
    rb"|\bmarkTestSkipped\(|\bGTEST_SKIP\(|\bXCTSkip).*"
)


class Note(NamedTuple):
    text: str
    is_last_message: bool  # of the agent's turn, and not written for the submission


class Plan(NamedTuple):
    """An approved document that later work is to follow."""

    checkpoint: str
    path: str
    text: str  # as approved, with the ticks of now where those are known
    unticked: list[tuple[int, str]]  # each open step's line and words, where ticks are known


class Point(NamedTuple):
    kind: str  # history, tests_deleted, tests_changed, tests_skipped, runs_skipped, runs_retried, outside and so on
    text: str
    paths: list[str]


class Context(NamedTuple):
    note: Note | None
    evidence: Json
    opens: list[str]
    plans: list[Plan]
    points: list[Point]


def context_of(
    log: Log, fetch: Fetch, state: State, name: str, before: Manifest, after: Manifest, undone: list[str]
) -> Context:
    """It is of the whole change, whatever an earlier round has shown. `undone` have lines only in the history."""
    evidence, plans = evidence_of(log, state, name), _plans(log, fetch, state, name)
    points = [Point("history", in_history(undone), undone)] if undone else []
    points += _about_tests(fetch, before, after)
    for key, run in evidence.items():
        if skipped := (run["counts"] or {}).get("skipped"):
            points.append(Point("runs_skipped", skipped_in(key, skipped), []))
        if retried := (run["counts"] or {}).get("retried"):
            points.append(Point("runs_retried", retried_in(key, retried), []))
    points += _about_outside_changes(state, after)
    if _is_the_work(state, name):
        points += _about_plans(plans, after)
    return Context(_note(log, state, name), evidence, _opened_by(state, name), plans, points)


def evidence_of(log: Log, state: State, name: str) -> Json:
    """As `status` has it, and with each run's `output`: its failing or last lines, where those were kept."""
    checkpoint = state["checkpoints"][name]
    runs = {key: standing(each, checkpoint["content"]) for key, each in checkpoint["runs"].items()}
    keys = {key: attachments.key_of(run) for key, run in runs.items() if run}
    texts, summary = _attached(log, list(keys.values())), summaries(state, name)
    return {key: {**summary[key], "output": texts.get(keys[key])} for key in keys}


def _opened_by(state: State, name: str) -> list[str]:
    workflow = state["workflow"]
    gates = [gate_name(gate) for gate in workflow["gates"] if gate["needs"] == name]
    return gates + [
        f"work on {later}" for later, each in workflow["checkpoints"].items() if name in each["after"]
    ]


def _note(log: Log, state: State, name: str) -> Note | None:
    if not (fixed := state["checkpoints"][name]["submission"]):
        return None
    if given := rounds.note_of(log.journal.store, fixed):
        return Note(given, is_last_message=False)
    return next((Note(text, True) for text in _attached(log, [attachments.key_of(fixed)]).values()), None)


def _attached(log: Log, keys: list[str]) -> dict[str, str]:
    found = attachments.read(log.home if isinstance(log, Project) else None, log.journal.remote, keys)
    return {key: content.decode(errors="replace") for key, content in found.items()}


def _about_outside_changes(state: State, manifest: Manifest) -> Iterator[Point]:
    """The marked files come in groups of which the same is to be said."""
    groups: dict[tuple[bool, bool], list[str]] = {}
    for path, mark in marked(state).items():
        groups.setdefault((mark["background"], path in manifest), []).append(path)
    for paths in groups.values():
        only: State = {**state, "left_out": {}, "outside": {path: state["outside"][path] for path in paths}}
        yield from (Point("outside", said, paths) for said in marks_for_reviewer(only, manifest))


def _about_tests(fetch: Fetch, before: Manifest, after: Manifest) -> list[Point]:
    """The test files that were deleted, those that were changed, and those that skip more than they did."""
    tests = [path for path in after if _is_test(path)]
    moved = diffs.renames_among(tests, before, after, fetch)
    old = {path: before.get(moved.get(path, path)) for path in tests}
    edited = {path: new for path in tests if (new := after[path]) and bare(new) != bare(old[path] or "")}
    texts = fetch([blob for path in edited for blob in (old[path], edited[path]) if blob])

    def skips(blob: str | None) -> Counter[bytes]:
        return Counter(line.strip() for line in _SKIP.findall(texts.get(blob or "", b"")))

    found = {
        "tests_deleted": [
            path for path in tests if old[path] and not after[path] and path not in moved.values()
        ],
        "tests_changed": [path for path in edited if old[path]],
        "tests_skipped": [path for path in edited if skips(edited[path]) - skips(old[path])],
    }
    return [Point(kind, of_files(kind, paths), paths) for kind, paths in found.items() if paths]


def _is_test(path: str) -> bool:
    return bool(re.search(_TEST, path)) and not path.lower().endswith((".md", ".rst"))


def _is_the_work(state: State, name: str) -> bool:
    """A second document is not held against the first."""
    workflow = state["workflow"]
    is_carried = has_judged_gate(workflow, name)
    return is_carried or not any(name in each["before"] for each in workflow["checkpoints"].values())


def _about_plans(plans: list[Plan], manifest: Manifest) -> Iterator[Point]:
    for plan in plans:
        if plan.unticked:
            yield Point("unticked", unticked(plan.path, [step for _, step in plan.unticked]), [plan.path])
    if paths := not_named(plans, manifest):
        yield Point("unplanned", of_files("unplanned", paths), paths)


def _plans(log: Log, fetch: Fetch, state: State, name: str) -> list[Plan]:
    documents = [
        (before, path, blob)
        for before in state["workflow"]["checkpoints"][name]["before"]
        for path, blob in approved_manifest(state, before).items()
        if blob and path.lower().endswith(MARKDOWN)
    ][-MOST_PLANS:]
    contents, plans = fetch([blob for *_, blob in documents]), []
    for before, path, blob in documents:
        may_be_ticked = (
            covered.ignores_ticks(state, before, path) and not state["checkpoints"][before]["drift"]
        )
        ticked = Tree(log.root).content(path) if may_be_ticked and isinstance(log, Project) else None
        if (content := ticked or contents.get(blob)) and diffs.is_text(content):
            text = "\n".join(diffs.lines_of(content))
            steps = [(box.line, box.words) for box in boxes(text) if box.mark == " "] if ticked else []
            plans.append(Plan(before, path, text, steps))
    return plans


def not_named(plans: list[Plan], paths: Collection[str]) -> list[str]:
    """Those of these files that no plan names, by path, name, folder or pattern. None, if no plan names any."""
    text = re.sub(r"\w+://\S+", " ", "\n".join(plan.text for plan in plans)).replace("**", "*")
    words = {word.rstrip(".").removeprefix("./").lstrip("/") for word in re.findall(r"[\w@*./+-]+", text)}
    patterns = [word for word in words if re.search(r"/.*\*|^\*\.\w+$", word) and word.count("*") < 5]
    words |= {word.strip("*") for word in words}

    def is_named(path: str) -> bool:
        parts = path.split("/")
        ends = ["/".join(parts[at:]) for at in range(len(parts))]
        folders = ["/".join(parts[:at]) for at in range(1, len(parts))]
        names = [end for end in ends if not (end.isalpha() and end.islower())]  # that may be any word
        names += [*(f"{folder}/" for folder in folders), *folders[1:]]
        return not words.isdisjoint(names) or any(fnmatch.fnmatchcase(path, each) for each in patterns)

    own = {plan.path for plan in plans}
    others = [path for path in paths if path not in own]
    left = [path for path in others if not is_named(path)]
    names_files = len(left) < len(others) or any(
        re.fullmatch(r"[^/]+/.*\.[A-Za-z]\w*", word) for word in words - own
    )
    return left if names_files else []
