"""The gate: whether an action on some paths may go ahead."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from phasegate.events.event import fingerprint
from phasegate.statemachine.checks.rules import failed
from phasegate.statemachine.patterns import JUDGED, has_judged_gate, is_own, rule
from phasegate.statemachine.state import (
    ask_id,
    asks_of,
    at_the_forge,
    carries_merges,
    holds,
    is_left_over,
    is_watching,
    opens,
    resolving,
    sent_back,
)

if TYPE_CHECKING:
    from phasegate.statemachine.legacy import Grants
    from phasegate.statemachine.shapes import Attempt, Facts, GateDecision, RunGate, State, Workflow

UNANSWERED = ("unasked", "waiting", "rejected")
"""Why a gate with `ask` may refuse."""
FOR_REVIEW = "for_review"
"""The verdict on a file that goes to the forge as it was submitted."""
MOST_PATHS = 100
"""How many paths a denial lists."""


class _Answer:
    def __init__(self, path: str, pattern: str | None, needs: str | None, why: str) -> None:
        self.path, self.pattern, self.needs, self.why = path, pattern, needs, why


def matches(workflow: Workflow, action: str, paths: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """Path, pattern and needed checkpoint, for each gate that a path falls under."""
    for path in paths:
        for each in workflow["gates"]:
            pattern = each["action"] == action and rule(each["patterns"], path, workflow)
            if pattern and not is_own(workflow, path):
                yield path, pattern["text"], each["needs"]


def gate(
    state: State, action: str, paths: list[str], facts: Facts, grants: Grants | None = None
) -> GateDecision | None:
    """The answer to a write, a commit, a push or a run, or None where it touches nothing gated.

    `grants` take the judge's place for an event of an earlier release.
    """
    if action == "run":
        return _run(state, facts)
    passed: list[_Answer] = []
    stopped = [_Answer(path, None, None, why) for path, why in _objections(state, action, paths, facts)]
    for path, pattern, needs in matches(state["workflow"], action, paths):
        if action in JUDGED:
            allowed, why = _commit_or_push(state, path, needs, facts, grants)
        else:
            allowed, why = _write(state, path, needs, facts)
        (passed if allowed else stopped).append(_Answer(path, pattern, needs, why))
    if action == "write" and not stopped:
        stopped = _unanswered(state, [each.path for each in passed if each.why == "approved"])
    if not (found := stopped[:MOST_PATHS] or passed):
        return None
    return {
        "allowed": not stopped,
        "action": action,
        "paths": list({each.path: None for each in found}),
        "rule": found[0].pattern,
        "needs": found[0].needs,
        "why": found[0].why,
    }


def sensitive(workflow: Workflow, paths: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """As `matches`, for the write gates that have `ask`."""
    asking = [each for each in workflow["gates"] if each.get("ask")]
    return matches({**workflow, "gates": asking}, "write", paths) if asking else iter(())


def write_mark(session: str, pattern: str) -> str:
    """Names the one ask about a pattern in a session."""
    return fingerprint(["write", session, pattern])


def run_gates(workflow: Workflow, run: Attempt) -> list[RunGate]:
    return [each for each in workflow.get("runs", ()) if set(each["entries"]).intersection(run["entries"])]


def unapproved_in(state: State, facts: Facts) -> dict[str, str]:
    """Of the files that were judged, those that may not pass, each with the checkpoint that it needs."""
    return {
        path: needs
        for needs, verdicts in facts["judged"].items()
        for path in verdicts
        if not _commit_or_push(state, path, needs, facts, None)[0]
    }


def yes_to(state: State, run: Attempt) -> str | None:
    """The ask whose approval lets this run. One that is for a single run is used first."""
    approved = [(name, each) for name, each in asks_of(state).items() if each["checkpoint"]["approval"]]
    for name, each in sorted(approved, key=lambda item: item[1]["always"]):
        is_it = (
            each["asked"]["mark"] == run["mark"] if each["always"] else each["asked"]["exact"] == run["exact"]
        )
        if is_it and run["now"] <= each["until"]:
            return name
    return None


def protection(why: str, paths: list[str]) -> GateDecision:
    """The answer, in every state, to an agent that would change the gate or act as the human."""
    return {
        "allowed": False,
        "action": "tamper",
        "paths": paths[:MOST_PATHS],
        "rule": None,
        "needs": None,
        "why": why,
    }


def is_watched(state: State, decision: GateDecision) -> bool:
    """Whether this is a denial that is only logged and reported."""
    return not decision["allowed"] and decision["action"] != "tamper" and is_watching(state["workflow"])


def _run(state: State, facts: Facts) -> GateDecision | None:
    run, workflow = facts["run"], state["workflow"]
    if not (gates := run_gates(workflow, run)):
        return None

    def answer(why: str, needs: str | None = None, paths: Iterable[str] = ()) -> GateDecision:
        return {
            "allowed": why == "approved",
            "action": "run",
            "paths": list(paths),
            "rule": run["entries"][0],
            "needs": needs,
            "why": why,
        }

    for needs in filter(None, (each["needs"] for each in gates)):
        if lacking := unapproved_in(state, facts):
            return answer("not_in_manifest", next(iter(lacking.values())), lacking)
        if not (has_judged_gate(workflow, needs) or holds(state, needs)):
            return answer("not_approved", needs)
        if facts.get("is_changed_first"):
            return answer("not_alone", needs)
    if not any(each["ask"] for each in gates) or yes_to(state, run):
        return answer("approved")
    return answer(_how_far(state, run["exact"]) or "unasked")  # an approval that is left has run out


def _unanswered(state: State, paths: list[str]) -> list[_Answer]:
    """Those under the first pattern that lacks its yes. One is asked about at a time."""
    found = [
        _Answer(path, pattern, needs, why)
        for path, pattern, needs in sensitive(state["workflow"], paths)
        if state["session"] and (why := _how_far(state, write_mark(state["session"]["id"], pattern)))
    ]
    return [each for each in found if each.pattern == found[0].pattern]


def _how_far(state: State, exact: str) -> str | None:
    """An ask has come, short of its approval."""
    ask = asks_of(state).get(ask_id(exact))
    if not ask or ask["asked"]["exact"] != exact:
        return "unasked"
    checkpoint = ask["checkpoint"]
    return None if checkpoint["approval"] else "rejected" if checkpoint["reworking"] else "waiting"


def _objections(state: State, action: str, paths: list[str], facts: Facts) -> Iterator[tuple[str, str]]:
    """The paths that may not go ahead whether or not a gate names them, each with its reason."""
    if action == "write" and "checks" in facts:
        yield from ((path, "check") for path in failed(state["workflow"], facts["checks"]))
    if action == "commit":
        yield from ((path, "breach") for path in paths if path in state["breaches"])
        yield from ((path, "left_out") for path in paths if path in state["left_out"])


def _commit_or_push(
    state: State, path: str, needs: str, facts: Facts, grants: Grants | None
) -> tuple[bool, str]:
    if grants:
        why = grants.why(state, path, needs, {**facts})
        return bool(why), why or "not_in_manifest"
    how = facts["judged"][needs][path][0]
    if how == FOR_REVIEW:
        fixed = (state["checkpoints"][name]["submission"] for name in at_the_forge(state))
        return any(each and path in each["manifest"] for each in fixed), how
    allowed = how == "approved" or (how == "carried" and carries_merges(state["workflow"]))
    return allowed, "not_in_manifest" if how == "missing" else how


def _write(state: State, path: str, needs: str, facts: Facts) -> tuple[bool, str]:
    if opens(state, needs, facts.get("drift")):
        return (False, "drafting") if facts.get("is_drafting") else (True, "approved")
    if path in sent_back(state) or (path in facts.get("unmerged", ()) and carries_merges(state["workflow"])):
        return True, "conflict"
    may_undo = state["rules"] < 3  # since then, only a human may
    if may_undo and path in state["breaches"] and path in facts.get("restored", ()):
        return True, "restored"
    if may_undo and path in facts.get("discarded", ()) and is_left_over(state, path):
        return True, "discarded"
    if not state["session"]:
        return False, "no_session"
    if resolving(state):
        return False, "resolving"
    return False, "stale" if state["checkpoints"][needs]["status"] == "approved" else "not_approved"
