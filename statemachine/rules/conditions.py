"""The conditions that the lifecycle's table names. Each raises its refusal unless it holds."""

from __future__ import annotations

from collections.abc import Callable

from statemachine.model.shapes import Request, State
from statemachine.model.state import obstacle
from statemachine.rules import evidence
from statemachine.rules.refusal import Refusal, need_reason


def earlier_hold(state: State, request: Request) -> None:
    if obstacle(state, state["workflow"]["checkpoints"][request["checkpoint"]]["before"]):
        raise Refusal("out_of_order")


def has_reason(state: State, request: Request) -> None:
    need_reason(request)


def same_submission(state: State, request: Request) -> None:
    waiting = state["checkpoints"][request["checkpoint"]]["submission"]
    if request.get("submission") not in (None, waiting and waiting["hash"]):
        raise Refusal("resubmitted")


def as_submitted(state: State, request: Request) -> None:
    if drift := state["checkpoints"][request["checkpoint"]]["drift"]:
        raise Refusal("changed", drift)


def no_breach(state: State, request: Request) -> None:
    if state["breaches"]:
        raise Refusal("breach")


def evidence_passes(state: State, request: Request) -> None:
    if evidence.objections(state, request["checkpoint"]):
        raise Refusal("evidence")


def in_drop_in_mode(state: State, request: Request) -> None:
    if not state["drop_in"]:
        raise Refusal("system_only")


CONDITIONS: dict[str, Callable[[State, Request], None]] = {
    each.__name__: each
    for each in (
        *(
            earlier_hold,
            has_reason,
            same_submission,
            as_submitted,
            no_breach,
            evidence_passes,
            in_drop_in_mode,
        ),
    )
}
