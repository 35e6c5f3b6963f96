"""How far the work has come while nothing waits for review, and the breaches that hold it up."""

from __future__ import annotations

from typing import NamedTuple

from phasegate.events.event import fingerprint
from phasegate.review.context import evidence_of
from phasegate.statemachine import facts
from phasegate.statemachine.breaches.messages import breach_cause
from phasegate.statemachine.breaches.undo import breached_files, files_to_undo
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.evidence.messages import objections
from phasegate.statemachine.git.blobs import named_in
from phasegate.statemachine.git.diffs import FileDiff, of_manifest
from phasegate.statemachine.next_step import next_step, unmet
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.refresh import refresh
from phasegate.statemachine.shapes import Json, Manifest, Review, State, Undoing
from phasegate.statemachine.state import (
    APPROVED,
    IN_PROGRESS,
    NOT_STARTED,
    PENDING,
    awaited,
    breached,
    covers_files,
    declined,
    is_auto,
    is_returnable,
    obstacle,
    open_rejection,
    waiting,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.text import counted, listed, one_line
from phasegate.views.status import word_for


class Step(NamedTuple):
    name: str
    word: str  # a status, or stale, skipped, borrowed or kept
    missing: list[str]  # what stands between it and a review
    changed: list[str] | None  # its files so far, where it is in progress and they can be seen
    evidence: Json
    rejection: Review | None  # that it is being reworked for


class OpenBreach(NamedTuple):
    path: str
    after: str | None  # the id of what is shown. An answer names it
    diff: FileDiff
    cause: str
    kept: str | None  # where a copy is
    is_new: bool
    can_be_put_back: bool
    is_asked_back: bool


class Progress(NamedTuple):
    state: State
    headline: str
    steps: list[Step]
    breaches: list[OpenBreach]
    next: Json


def progress_of(log: Log) -> Progress:
    def work(tx: Transaction, checkout: Checkout | None) -> tuple[State, dict[str, Manifest]]:
        state = refresh(tx, checkout)
        if not checkout:
            return state, {}
        checkout.blobs.keep_files(breached(state))
        begun = [name for name, each in state["checkpoints"].items() if each["status"] == IN_PROGRESS]
        return state, {name: facts.submission_facts(checkout, tx.state, name)["manifest"] for name in begun}

    state, so_far = log.transact(work)
    steps = [
        Step(
            name,
            "kept" if awaited(state, name) and not each["drift"] else word_for(state, name),
            missing(state, name, so_far.get(name)),
            list(so_far[name]) if name in so_far else None,
            evidence_of(log, state, name),
            open_rejection(state, name),
        )
        for name, each in state["checkpoints"].items()
    ]
    return Progress(state, headline(state), steps, _breaches(log, state), next_step(state))


def to_undo(project: Project, named: list[str] | None) -> tuple[list[Undoing], list[FileDiff]]:
    """The files that `undo` would put back, and what that does to them."""

    def work(tx: Transaction, checkout: Checkout) -> tuple[list[Undoing], list[FileDiff]]:
        files = files_to_undo(checkout, refresh(tx, checkout), named)
        now = {each["path"]: each["after"] for each in files}
        then = {each["path"]: each["before"] for each in files}
        checkout.blobs.keep_files(now)
        texts = checkout.blobs.fetch(named_in({"manifest": then, "before": now}))
        return files, of_manifest(then, now, texts)

    return project.transact(work)


def _breaches(log: Log, state: State) -> list[OpenBreach]:
    if not (after := breached(state)):
        return []
    before = {path: each["before"] for path, each in state["breaches"].items()}
    files = of_manifest(after, before, log.fetch(named_in({"manifest": after, "before": before})))
    kept, asked = {each["path"]: each["kept"] for each in breached_files(state)}, declined(state)
    return [
        OpenBreach(
            path=path,
            after=after[path],
            diff=file,
            cause=breach_cause(state["breaches"][path]),
            kept=kept[path],
            is_new=not before[path],
            can_be_put_back=is_returnable(state, path),
            is_asked_back=path in asked,
        )
        for path, file in zip(after, files, strict=True)
    ]


def headline(state: State) -> str:
    """Where the work stands, for a human who finds nothing to review."""
    if state["breaches"]:
        return f"The work is blocked: {counted(len(state['breaches']), 'file')} changed behind a shut gate."
    if not state["session"] and (last := state["previous"]):
        return f"No work is under way. {one_line(last['target'])} was {last['outcome']}."
    if not state["session"]:
        return "No work is under way."
    if names := waiting(state):
        return f"Waiting for review: {listed(names)}."
    if not (name := obstacle(state, list(state["checkpoints"]))):
        return "Every checkpoint is approved."
    checkpoint = state["checkpoints"][name]
    if checkpoint["status"] == APPROVED:
        return unmet(state, [name]) or ""
    if checkpoint["status"] == NOT_STARTED:
        return f"Work on {name} has not started."
    if checkpoint["reworking"]:
        return f"{name} is being reworked after a rejection."
    return f"{name} is in progress."


def missing(state: State, name: str, so_far: Manifest | None) -> list[str]:
    """What keeps a checkpoint from its review. `so_far` is what a submission would now hold, if that is known."""
    checkpoint, before = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["before"]
    status = checkpoint["status"]
    if not state["session"]:
        return []
    if names := awaited(state, name):
        return [f"The change to {listed(names)} must be approved first."]
    if earlier := unmet(state, before):
        return [earlier]
    if status == APPROVED and not checkpoint["drift"]:
        return []
    said = [f"{listed(state['breaches'])} must be kept or put back."] if state["breaches"] else []
    if status == APPROVED:
        said.append(f"{unmet(state, [name])} Either that is undone, or it is reviewed again.")
    elif status == PENDING and checkpoint["drift"]:
        said.append(f"{listed(checkpoint['drift'])} changed since it was submitted.")
    elif status == NOT_STARTED:
        return [*said, "The agent has not started it."]
    elif so_far == {} and covers_files(state["workflow"], name):
        return [*said, "None of its files has changed yet."]
    elif so_far and fingerprint(so_far) == checkpoint["rejected"]:
        said.append("Nothing has changed since the rejection.")
    said += objections(state, name)
    if status == IN_PROGRESS and not said:
        return ["The agent has yet to end its turn." if is_auto(state) else "The agent has yet to submit it."]
    return said
