"""The fold: the state after an event. It never changes the state that it is given."""

from __future__ import annotations

from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import Event, Head
from phasegate.statemachine import events, legacy
from phasegate.statemachine.breaches.rules import take_baselines
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import OF_ASKS, RULES, STATELESS, place_of, update_checkpoint


def evolve(state: State, event: Event, head: Head) -> State:
    """The state after `event`, whose own seq and hash are `head`."""
    if event["rules"] == RULES:
        return _folded(state, event, head)
    if event["rules"] > RULES:
        raise NewerLogError(
            f"Event {event['seq']} was decided under rules {event['rules']}, from a newer version of"
            " phasegate. Upgrade phasegate."
        )
    legacy.check_version(event)
    if event["type"] in STATELESS:
        return _folded(state, event, head)
    return legacy.under(_folded(legacy.under(state, event["rules"]), event, head), RULES)


MALFORMED = (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError)
"""What stored data of the wrong shape leads to."""


def malformed(error: Exception) -> InvalidEventError:
    return InvalidEventError(f"its data is malformed ({type(error).__name__}: {error})")


def _folded(state: State, event: Event, head: Head) -> State:
    kind, data = event["type"], event["data"]
    if state["log"] not in (None, event["log"]):
        raise InvalidEventError("it belongs to another log")
    session, chain = place_of(state, kind, data)
    if state["log"] and kind != "session.begun" and event["session"] != session:
        raise InvalidEventError("it does not name the session that is open")
    state = state.copy()
    state["head"] = head
    if kind in STATELESS:
        return state
    if kind not in OF_ASKS:
        if state["log"] and data.get("follows") != chain:
            raise InvalidEventError(
                "it does not follow the session's last change: one was dropped or altered"
            )
        state["chain"] = chain and head["hash"]
    try:
        _take_facts(state, data)
        if not (fold := events.fold_of(kind, data)):
            raise InvalidEventError(f"there is no event type {kind!r}")
        fold(state, event)
        if "baselines" in data:
            take_baselines(state, event)
    except MALFORMED as error:
        raise malformed(error) from error
    state["log"] = event["log"]
    return state


def _take_facts(state: State, data: Json) -> None:
    """What was seen of the files as the event was decided."""
    facts = data.get("facts", {})
    for name, paths in facts.get("drift", {}).items():
        if not all(isinstance(path, str) for path in paths):
            raise TypeError("a path is not text")
        update_checkpoint(state, name, drift=list(paths))
    if facts.get("content"):
        update_checkpoint(state, data["checkpoint"], content=facts["content"])
