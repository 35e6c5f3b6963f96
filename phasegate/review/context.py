"""What a reviewer should know before reading a change: the note, the evidence, the plan, and what stands out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from phasegate.review.comments import Fetch
from phasegate.statemachine.breaches.messages import marks_for_reviewer
from phasegate.statemachine.evidence.rules import standing, summaries
from phasegate.statemachine.git import diffs
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import MARKDOWN
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.sessions.plans import boxes, text_of
from phasegate.statemachine.shapes import Json, Manifest, State
from phasegate.statemachine.state import approved_manifest, marked
from phasegate.statemachine.store import attachments
from phasegate.statemachine.submissions import covered, look_first, rounds
from phasegate.statemachine.submissions.messages import (
    flag_texts,
    gate_name,
    in_history,
    retried_in,
    skipped_in,
    unticked,
)

_MOST_NAMED = 12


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
    kind: str  # one of the look-first list's, or runs_skipped, runs_retried or unticked
    text: str
    paths: list[str]
    lines: Mapping[str, int] = {}  # by path, where to look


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
    paths = look_first.plan_files(state, name)
    followed = {plan.path: plan.text for plan in plans if plan.path in paths}
    tree = Tree(log.root) if isinstance(log, Project) else None
    if tree:  # a borrowed plan is in no manifest here
        followed = {path: text_of(tree, path) for path in paths} | followed
    known = tree.at(tree.head) if tree and tree.top and followed else {}
    flags = look_first.flags(state["workflow"], fetch, before, after, followed, known)
    points = [
        Point(
            kind, said, [each["path"] for each in own], {e["path"]: e["line"] for e in own if e.get("line")}
        )
        for kind, said, own in flag_texts(flags, _MOST_NAMED)
    ]
    points += [Point("history", in_history(undone), undone)] if undone else []
    for key, run in evidence.items():
        if skipped := (run["counts"] or {}).get("skipped"):
            points.append(Point("runs_skipped", skipped_in(key, skipped), []))
        if retried := (run["counts"] or {}).get("retried"):
            points.append(Point("runs_retried", retried_in(key, retried), []))
    points += _about_outside_changes(state, after)
    for plan in (each for each in plans if each.unticked and each.path in followed):
        points.append(
            Point("unticked", unticked(plan.path, [step for _, step in plan.unticked]), [plan.path])
        )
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
        yield from (Point("outside_edit", said, paths) for said in marks_for_reviewer(only, manifest))


def _plans(log: Log, fetch: Fetch, state: State, name: str) -> list[Plan]:
    documents = [
        (before, path, blob)
        for before in state["workflow"]["checkpoints"][name]["before"]
        for path, blob in approved_manifest(state, before).items()
        if blob and path.lower().endswith(MARKDOWN)
    ][-look_first.MOST_PLANS :]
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
