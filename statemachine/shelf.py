"""Under `sessions: per-branch`: the sessions that are not open, but can be again. They are parked, or finished."""

from __future__ import annotations

from phasegate.statemachine.shapes import Shelved, State
from phasegate.statemachine.workflow.rules import fitted, under_name


def parked(state: State) -> dict[str, Shelved]:
    return {name: each for name, each in state["shelf"].items() if not each["finished"]}


def of_branch(state: State, branch: str | None, finished: bool) -> str | None:
    """The id of the branch's latest such session."""
    fitting = (
        name
        for name, each in reversed(state["shelf"].items())
        if each["session"]["branch"] == branch and each["finished"] == finished
    )
    return next(fitting, None)


def as_if_open(state: State, name: str) -> State:
    """The state with this session open, under the workflow that is now in force."""
    each = state["shelf"][name]
    return {
        **state,
        "session": each["session"],
        "workflow": under_name(state["workflow"], each["session"].get("name")),
        "file_modes": each["file_modes"],
        "checkpoints": fitted(each["checkpoints"], each["asked"], state["workflow"]),
        "baselines": each["baselines"],
    }


def open_and_parked(state: State) -> list[State]:
    """The state, then each parked session as if it were open. The approvals of all are good for a push."""
    return [state, *(as_if_open(state, name) for name in parked(state))]
