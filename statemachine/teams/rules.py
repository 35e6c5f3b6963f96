"""`set_aside`: a log goes on without the events that break its rules. The audit checks that they do."""

from __future__ import annotations

from phasegate.events.event import Event
from phasegate.statemachine.shapes import Decided, Facts, Request, State
from phasegate.statemachine.state import Refusal, extend_record, need_reason


def decide_set_aside(state: State, request: Request, facts: Facts) -> Decided:
    need_reason(request)
    if not facts["events"]:
        raise Refusal("nothing_to_set_aside")
    return [("set_aside", {"reason": request["reason"], "events": facts["events"]})]


def fold_set_aside(state: State, event: Event) -> None:
    named = [[int(each["seq"])] * 2 for each in event["data"]["events"]]
    spans: list[list[int]] = []
    for first, last in sorted([*state.get("set_aside", ()), *named]):
        if spans and first == spans[-1][1] + 1:
            spans[-1][1] = last
        else:
            spans.append([first, last])
    state["set_aside"] = spans
    # A record with no chain of its own holds every event, and is whole only with this one.
    session = state["session"]
    if session and not state["chain"] and session["id"] in state["records"]:
        extend_record(state, session["id"], session["seq"])
