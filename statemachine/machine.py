"""The state machine of one checkpoint: its table, and the conditions that the table names.

A request fires a trigger here. The fold only looks the table up, as it has no facts to test a condition on.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import transitions

from phasegate.statemachine.approvals.limits import is_met
from phasegate.statemachine.checks.rules import lacking
from phasegate.statemachine.evidence.rules import objections
from phasegate.statemachine.reviewers.rules import is_an_approver, is_another_approver, may_decide_alone
from phasegate.statemachine.shapes import Facts, Request, State
from phasegate.statemachine.state import (
    APPROVED,
    IN_PROGRESS,
    NOT_STARTED,
    PENDING,
    STATES,
    SYSTEM,
    Refusal,
    former_of,
    is_auto,
    is_skippable,
    lendable,
    need_reason,
    obstacle,
)
from phasegate.statemachine.submissions.rules import (
    can_be_amended,
    can_leave_out,
    listed_earlier_work,
    omissible,
)

Condition = Callable[[State, Request, Facts], None]
"""It raises its refusal unless it holds. The first paragraph of its docstring stands in the manual's table."""


def earlier_hold(state: State, request: Request, facts: Facts) -> None:
    """The checkpoints before it hold."""
    if obstacle(state, state["workflow"]["checkpoints"][request["checkpoint"]]["before"]):
        raise Refusal("out_of_order")


def has_reason(state: State, request: Request, facts: Facts) -> None:
    """A reason is given."""
    need_reason(request)


def same_submission(state: State, request: Request, facts: Facts) -> None:
    """The submission is the one that the reviewer saw."""
    waiting = state["checkpoints"][request["checkpoint"]]["submission"]
    if request.get("submission") not in (None, waiting and waiting["hash"]):
        raise Refusal("resubmitted")


def as_submitted(state: State, request: Request, facts: Facts) -> None:
    """Its files are as submitted."""
    if drift := state["checkpoints"][request["checkpoint"]]["drift"]:
        raise Refusal("changed", drift)


def no_breach(state: State, request: Request, facts: Facts) -> None:
    """No breach is open."""
    if state["breaches"]:
        raise Refusal("breach")


def evidence_passes(state: State, request: Request, facts: Facts) -> None:
    """Its evidence passes, or fails as expected, and is fresh."""
    if objections(state, request["checkpoint"]):
        raise Refusal("evidence")


def checks_pass(state: State, request: Request, facts: Facts) -> None:
    """The changed files pass their checks.

    Each file of the manifest needs its verdicts. Other changed files are known only by theirs.
    """
    verdicts = facts.get("checks", {})
    paths = {path for path, blob in facts["manifest"].items() if blob}.union(*verdicts.values())
    if found := lacking(state["workflow"], paths, verdicts):
        raise Refusal("check", sorted(set().union(*found.values())))


def covers_a_file(state: State, request: Request, facts: Facts) -> None:
    """Under `steps: auto`, its `covers` match a file, present or just deleted."""
    if is_auto(state):
        found = listed_earlier_work(state["workflow"], request["checkpoint"], facts)
        if found.patterns and found.count == 0 and not (found.deleted or found.retouched):
            raise Refusal("no_file")


def may_be_skipped(state: State, request: Request, facts: Facts) -> None:
    """It has `skip: human`."""
    if not is_skippable(state["workflow"], request["checkpoint"]):
        raise Refusal("not_skippable")


def may_be_omitted(state: State, request: Request, facts: Facts) -> None:
    """It has `skip: untouched`, is not being amended or reviewed, and phasegate itself asks."""
    if request["actor"] != SYSTEM or request["checkpoint"] not in omissible(state):
        raise Refusal("not_omissible")


def is_untouched(state: State, request: Request, facts: Facts) -> None:
    """Its manifest is empty."""
    if facts["manifest"]:
        raise Refusal("touched", list(facts["manifest"]))


def meets_a_rule(state: State, request: Request, facts: Facts) -> None:
    """All that the branch changes meets a rule of its `approve_if`, no
    human has found fault with it in this session, and phasegate itself asks.
    """
    name, checkpoint = request["checkpoint"], state["checkpoints"][request["checkpoint"]]
    is_disputed = checkpoint["rejections"] or checkpoint.get("taken_back")
    if request["actor"] != SYSTEM or is_disputed or not is_met(state["workflow"], name, facts["lines"]):
        raise Refusal("no_rule")


def may_be_amended(state: State, request: Request, facts: Facts) -> None:
    """The workflow has `amendments: keep-later`, a later checkpoint has started, and no later submission is for
    approvers or a quorum.
    """
    if not can_be_amended(state, request["checkpoint"]):
        raise Refusal("nothing_to_keep")


def has_changed(state: State, request: Request, facts: Facts) -> None:
    """Its files have changed."""
    if not state["checkpoints"][request["checkpoint"]]["drift"]:
        raise Refusal("unchanged")


def is_amended(state: State, request: Request, facts: Facts) -> None:
    """It was amended, and has not been approved since."""
    if not state["checkpoints"][request["checkpoint"]]["amendment"]:
        raise Refusal("not_amended")


def has_moved_on(state: State, request: Request, facts: Facts) -> None:
    """It was amended, or went back into work only because its files changed, and has not been approved since."""
    if not state["checkpoints"][request["checkpoint"]].get("former"):
        is_amended(state, request, facts)


def as_last_approved(state: State, request: Request, facts: Facts) -> None:
    """Its files are as they were last approved."""
    if not former_of(state["checkpoints"][request["checkpoint"]]) or facts["amended"]:
        raise Refusal("not_as_approved")


def may_be_borrowed(state: State, request: Request, facts: Facts) -> None:
    """A write gate rests on it, and it holds in the tree that this worktree was made from.

    The second half is for the audit to check, in the record that the event carries.
    """
    if request["checkpoint"] not in lendable(state) or "branch" not in (state["session"] or ()):
        raise Refusal("system_only")


def in_drop_in_mode(state: State, request: Request, facts: Facts) -> None:
    """The project is in drop-in mode."""
    if not state["drop_in"]:
        raise Refusal("system_only")


class Row(NamedTuple):
    sources: list[str]
    to: str | None  # with None, the request says where to
    conditions: list[Condition]  # in the order in which they are asked


_UNAPPROVED = [NOT_STARTED, IN_PROGRESS, PENDING]
_AS_SEEN: list[Condition] = [earlier_hold, same_submission, as_submitted]
_READY: list[Condition] = [no_breach, evidence_passes]

# fmt: off
TABLE = {
    # trigger       from                                  to           only if
    "start":    Row([NOT_STARTED],                        IN_PROGRESS, [earlier_hold]),
    "submit":   Row([IN_PROGRESS],                        PENDING,     [earlier_hold, covers_a_file, *_READY,
                                                                        checks_pass]),
    "approve":  Row([PENDING],                            APPROVED,    [*_AS_SEEN, *_READY, is_another_approver]),
    "endorse":  Row([PENDING],                            PENDING,     [*_AS_SEEN, *_READY, is_another_approver]),
    "pass":     Row([PENDING],                            APPROVED,    [*_AS_SEEN, *_READY, meets_a_rule]),
    "narrow":   Row([PENDING],                            PENDING,     [*_AS_SEEN, can_leave_out, *_READY,
                                                                        is_an_approver]),
    "reject":   Row([PENDING],                            IN_PROGRESS, [has_reason, same_submission]),
    "reopen":   Row([PENDING, APPROVED],                  IN_PROGRESS, []),
    "amend":    Row([PENDING, APPROVED],                  IN_PROGRESS, [may_be_amended, has_changed]),
    "restore":  Row([IN_PROGRESS, PENDING],               APPROVED,    [has_moved_on, as_last_approved]),
    "withdraw": Row([IN_PROGRESS],                        IN_PROGRESS, [is_amended]),
    "reset":    Row([IN_PROGRESS, PENDING, APPROVED],     NOT_STARTED, []),
    "override": Row(_UNAPPROVED,                          APPROVED,    [may_decide_alone, has_reason]),
    "skip":     Row(_UNAPPROVED,                          APPROVED,    [may_be_skipped, has_reason, earlier_hold,
                                                                        no_breach, may_decide_alone]),
    "omit":     Row(_UNAPPROVED,                          APPROVED,    [may_be_omitted, earlier_hold, is_untouched]),
    "borrow":   Row([NOT_STARTED, IN_PROGRESS, APPROVED], APPROVED,    [may_be_borrowed]),
    "import":   Row(list(STATES),                         None,        [in_drop_in_mode]),
}
# fmt: on


def destination(trigger: str, status: str, wanted: str | None = None) -> str | None:
    """Where `trigger` leads from `status`, if anywhere, with no condition asked."""
    if trigger not in TABLE or status not in TABLE[trigger].sources:
        return None
    return TABLE[trigger].to or (wanted if wanted in STATES else None)


def fire(trigger: str, state: State, request: Request, facts: Facts) -> str:
    """The status that the request's checkpoint moves to. Raises the refusal of the first condition that fails."""
    attempt = _Attempt(state, request, facts)
    try:
        has_moved = _machine().events[trigger].trigger(attempt, attempt)
    except transitions.MachineError:
        has_moved = False
    if not has_moved:
        raise attempt.refusal
    return attempt.status


class _Attempt:
    """The machine's model: one checkpoint, for one request."""

    def __init__(self, state: State, request: Request, facts: Facts) -> None:
        self.given = state, request, facts
        self.status = state["checkpoints"][request["checkpoint"]]["status"]
        self.wanted = request.get("to")
        self.refusal = Refusal("wrong_status")

    def wants(self, status: str) -> bool:
        return self.wanted == status

    def meets(self, condition: Condition) -> bool:
        try:
            condition(*self.given)
        except Refusal as refusal:
            self.refusal = refusal
            return False
        return True


@cache
def _machine() -> transitions.Machine:
    """It holds no model, so that every request can share it."""
    machine = transitions.Machine(None, list(STATES), None, auto_transitions=False, model_attribute="status")
    for trigger, row in TABLE.items():
        conditions = [partial(_Attempt.meets, condition=each) for each in row.conditions]
        for to in [row.to] if row.to else STATES:
            choice = [] if row.to else [partial(_Attempt.wants, status=to)]
            machine.add_transition(trigger, [*row.sources], to, [*choice, *conditions])
    return machine
